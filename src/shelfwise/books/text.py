"""Text normalisation: `clean_text` for display, and `words` for comparison."""

import html
import re
import unicodedata

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff\ud800-\udfff]")
_BREAKS = re.compile(r"\r\n|[\t-\r\xa0\u2028\u2029\u202f]")
_LATIN_ACCENTS = re.compile(r"(?<=[a-zα-ω])[\u0300-\u036f]+")
_LETTER_FOLDS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "ё": "е"}
    | dict.fromkeys("'’‘`ʼ", "")
    | {"&": " and "}
)
_ASCII_WORDS = re.compile(r"[a-z0-9]+")
_WORDS = re.compile(r"\w+")
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])")  # Thai, kana, Chinese
_NULL_MARKERS = frozenset(
    {"", "-", "--", "?", "\\n", "#n/a", "n/a", "na", "nan", "nat", "none", "null"}
)


def clean_text(text: str) -> str:
    """The text in NFC, on one line, without invisible characters or outer spaces."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _BREAKS.sub(" ", _INVISIBLE.sub("", text)))
    return text.strip()


def is_blank(text: str) -> bool:
    """Whether the text is empty or a null marker such as "N/A". Not for ids or titles."""
    return text.lower() in _NULL_MARKERS


def words(text: str, *, fold: bool = True, split_unspaced: bool = False) -> list[str]:
    """The words of a text, in lower case and without punctuation.

    `fold` removes apostrophes and the accents that typists leave out, and reads "&" as "and". It
    keeps the combining marks that make another letter, as in Japanese, Russian or Hindi. With
    `split_unspaced`, each character of a script that is written without spaces is a word.
    """
    if not fold:
        return _WORDS.findall(text.casefold())
    if "&" in text and ";" in text:
        text = html.unescape(text)
    if text.isascii():
        folded = text.lower().replace("'", "").replace("`", "").replace("&", " and ")
        return _ASCII_WORDS.findall(folded)
    folded = unicodedata.normalize("NFKC", text).casefold().translate(_LETTER_FOLDS)
    folded = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", folded)).translate(_LETTER_FOLDS)
    characters = (c if unicodedata.category(c)[0] in "LMN" else " " for c in folded.lower())
    text = unicodedata.normalize("NFC", "".join(characters))
    return (with_spaces(text) if split_unspaced else text).split()


def with_spaces(text: str) -> str:
    """With spaces around each character of a script that is written without them."""
    return text if text.isascii() else _UNSPACED.sub(r" \1 ", text)
