"""The key that the spellings of one tag share, and the tags that say nothing of a book."""

import re
from functools import lru_cache

from shelfwise.books.text import words

# BISAC headings as Open Library writes them: "Fiction, fantasy, general" is "fantasy fiction".
_FICTION_HEADING = re.compile(r"fiction ?[,/] ?([^,/]+?)(?: ?[,/] ?general)?", re.I)
_PLURAL = re.compile(r"(?<=\w{3})(?:ies|(?<![sui])s)$")
_NOT_PLURAL = frozenset(
    {"series", "species", "news", "politics", "physics", "economics", "ethics", "aids", "blues"}
    | {"paris", "wales", "texas", "orleans", "customs", "arms", "goods", "mathematics"}
)
_SYNONYMS = {
    "science fiction": "sci fi, sf, sci fiction, science fiction fiction, fiction science fiction",
    "science fiction and fantasy": "sff, sci fi fantasy, fantasy sci fi, sci fi and fantasy"
    ", science fiction fantasy, fantasy science fiction, sf fantasy, fantasy and sci fi",
    "non fiction": "non fic, nf",
    "fiction": "general fiction, fiction general",
    "fantasy": "fantasy fiction, fantastic fiction",
    "horror": "horror fiction, horror tales, horror stories",
    "mystery": "mystery fiction, detective and mystery stories, mystery and detective stories"
    ", mystery and detective fiction",
    "thriller": "thrillers fiction",
    "suspense": "suspense fiction",
    "crime": "crime fiction",
    "romance": "romance fiction, love stories",
    "historical fiction": "hist fic, fiction historical",
    "dystopia": "dystopian, dystopian fiction",
    "humor": "humour",
    "biography": "bio",
    "young adult": "ya, ya books, young adult books, ya lit, young adult lit"
    ", young adult literature",
    "young adult fiction": "ya fiction, teen fiction",
    "childrens": "kids, kids books, kid lit, childrens books, childrens lit, childrens literature"
    ", juvenile, juvenile literature",
    "childrens fiction": "juvenile fiction, childrens stories",
    "picture books": "childrens picture books, kids picture books, picture books for children",
    "world war ii": "wwii, ww2, world war 2, second world war, world war 1939 1945",
    "world war i": "wwi, ww1, world war 1, first world war, world war 1914 1918",
    "lgbt": "lgbtq, lgbtqia, glbt, glbtq",
}
_CATALOGUE_NOTE = re.compile(
    r"[_=]|^nyt:|\b(?:specimens|large (?:type|print)|accessible book|protected daisy|in library"
    r"|lending library|overdrive|open library|new york times|reading level|translations?"
    r"|language (?:materials|books)|materiales en|works by one author|miniature books|adaptations"
    r"|1001|book ?club)\b"
    r"|^(?:fiction|ficci[oó]n|general|novel[as]?|romans?(?:, nouvelles)?|series)$"
)


def _spelling_key(tag: str) -> str:
    # goodbooks writes "children's" as "children-s".
    tokens = [token for token in words(tag) if token != "s"] or [tag]
    return "".join(token if token in _NOT_PLURAL else singular(token) for token in tokens)


def singular(word: str) -> str:
    """An S-stemmer. "Movie" and "movies" both give "movy"."""
    return re.sub("ie$", "y", _PLURAL.sub(lambda ending: "y" * (ending[0] == "ies"), word))


_PREFERRED = {
    _spelling_key(spelling): _spelling_key(name)
    for name, spellings in _SYNONYMS.items()
    for spelling in spellings.split(", ")
}


@lru_cache(maxsize=1 << 16)
def tag_key(tag: str) -> str:
    """Equal for "Sci-Fi", "scifi" and "science fiction", and for "vampire" and "Vampires"."""
    if (heading := _FICTION_HEADING.fullmatch(tag)) and heading[1].lower() != "general":
        tag = f"{heading[1]} fiction"
    key = _spelling_key(tag)
    return _PREFERRED.get(key, key)


def is_catalogue_note(tag: str) -> bool:
    """Whether a tag is vacuous, or about a copy or a list, as "large type books" is."""
    return bool(_CATALOGUE_NOTE.search(tag))
