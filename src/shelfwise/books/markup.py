"""A description as plain text, whether its source has HTML, escaped HTML or text."""

import html
import re
from html.parser import HTMLParser

from shelfwise.books.text import clean_text

_BLOCKS = "blockquote br dd div dl dt h1 h2 h3 h4 h5 h6 hr li ol p pre section table td th tr ul"
_HIDDEN = "script style title xml"
_INLINE = "a b body cite em font html i img small span strong sub sup u"
_NAMES = "|".join(f"{_BLOCKS} {_HIDDEN} {_INLINE}".split())
_TAG = re.compile(rf"(?i)</?(?:{_NAMES})(?:\s*/?>|\s+[\w-]+=)|<!--")
_ENTITY = re.compile(r"&#?\w{1,32};")
_CDATA = re.compile(r"<!\[CDATA\[|\]\]>")
_SPACES = re.compile(r"\s+")


def plain_text(text: str) -> str:
    """One paragraph a line. Text with no HTML tag keeps its angle brackets and its line breaks."""
    text = _CDATA.sub("", text)
    if not _TAG.search(text):  # The tags may be escaped, as in many XML feeds.
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if _TAG.search(text):
        parser = _TextExtractor()
        parser.feed(text)
        parser.close()
        text = "".join(parser.parts)
    lines = (" ".join(clean_text(line).split()) for line in text.splitlines())
    return "\n".join(filter(None, lines))


class _TextExtractor(HTMLParser):
    _blocks, _hidden = frozenset(_BLOCKS.split()), frozenset(_HIDDEN.split())

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._is_hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._is_hidden |= tag in self._hidden
        self.parts.append("\n" * (tag in self._blocks))

    def handle_endtag(self, tag: str) -> None:
        self._is_hidden &= tag not in self._hidden
        self.parts.append("\n" * (tag in self._blocks))

    def handle_data(self, data: str) -> None:
        if not self._is_hidden:
            self.parts.append(_SPACES.sub(" ", data))
