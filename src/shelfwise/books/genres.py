"""The audience and the broad genre that a tag, a label, a title or a publisher implies."""

import re
from enum import IntEnum

from shelfwise.books.text import words


class Audience(IntEnum):
    UNKNOWN = 0
    CHILDREN = 1
    YOUNG_ADULT = 2
    ADULT = 3


_OLDEST_CHILD, _OLDEST_TEENAGER = 11, 17
_AGE = re.compile(r"(?:ages? )?(\d\d?)\b.*")
_AUDIENCE_LABELS = {
    Audience.YOUNG_ADULT: r"young ?adults?|ya|teens?|teenage|adolescents?",
    Audience.CHILDREN: r"child(?:rens?)?|juvenile|kids?|junior|middle grades?|picture books?"
    r"|preschool|primary|pre adolescent|early readers?",
    Audience.ADULT: r"adults?|general|trade|college|professional|specialized",
}
# A tag such as "children" or "teenagers" may be a book's subject, and so is not here.
_AUDIENCE_TAGS = {
    Audience.YOUNG_ADULT: r"\b(?:young ?adult|ya|teen)\b",
    Audience.CHILDREN: r"\b(?:juvenile?|children ?s|kids|kid lit|middle grades?|picture ?books?"
    r"|board books?|chapter books?|pour la jeunesse|pour enfants|infantil|kinderbuch|bilderbuch"
    r"|stories in rhyme|children grades|kindergarten|preschool)\b",
    Audience.ADULT: r"^adult(?: fiction| non ?fiction)?$",
}
JUVENILE_HEADING = r"juvenil|jeunesse|children.s (?:fiction|stories|plays)"
"""A pattern for the tags that libraries give to children's and young adult books alike."""
TEENAGE_TAG = r"young adult|\bteen|high school|adolescen"
CHILDRENS_TITLE = (
    r"(?i)\b(?:board books?|picture ?(?:books?|backs?|puffins?)|little golden|golden look|look-look"
    r"|beginner books?|bright (?:and|&) early|i can read|step into reading|ready-to-read"
    r"|hello reader|easy-to-read|all aboard|let's-read|lift-the-flap|chapter books?|stepping stone"
    r"|first time books?|reading rainbow|caldecott|newbery|yearling|apple paperbacks?"
    r"|harper ?trophy|trophy (?:picture|chapter)|sandpiper|sesame street|young readers?)\b"
)
"""A pattern for the formats and publishers' lines that titles name."""
CHILDRENS_PUBLISHER = (
    r"(?i)\b(?:children|childrens|young (?:readers?|people)|kids|juv|juvenile|jeunesse|infantil"
    r"|scholastic|puffin|golden books|ladybird|usborne|candlewick|yearling|harper ?trophy|aladdin"
    r"|little simon|harperfestival|disney|egmont|cartwheel|skylark|minstrel|troll|oetinger"
    r"|ravensburger|ecole des loisirs)"
    r"\b"
)

_GENRES = {
    "comics": r"comics?|graphic novels?|manga|comic books.*",
    "poetry": r"poetry|poems",
    "plays": r"plays|theatre|theater",
    "cooking": r"cook(?:ing|books?|ery)|recipes",
    "science fiction": r"science fiction|sci ?fi|sf|dystopian?",
    "fantasy": r"fantasy|urban fantasy|paranormal",
    "horror": r"horror",
    "crime": r"myster(?:y|ies)|crime|thrillers?|suspense|(?:mystery and )?detective.*",
    "romance": r"romance|chick ?lit|love stories",
    "classics": r"classics?|classic literature",
    "biography": r"(?:auto)?biograph(?:y|ies)|memoirs?",
    "non-fiction": r"non ?fiction|self help|business|philosophy|science|psychology",
    "fiction": r"historical|literary|contemporary|psychological|domestic",
}
GENRES = tuple(_GENRES)
_GENRE_TAG = re.compile(
    rf"(?:fiction )?(?:{'|'.join(f'({tags})' for tags in _GENRES.values())})"
    r"(?: fiction| tales)?(?: general)?"
)


def audience_of_label(label: str) -> Audience:
    """From a value of the `audience` column, such as "Juvenile", "YA" or "Ages 4-8"."""
    text = " ".join(words(label))
    if age := _AGE.fullmatch(text):
        return Audience(1 + (int(age[1]) > _OLDEST_CHILD) + (int(age[1]) > _OLDEST_TEENAGER))
    found = (a for a, labels in _AUDIENCE_LABELS.items() if re.match(rf"(?:{labels})\b", text))
    return next(found, Audience.UNKNOWN)


def audience_of_tag(tag: str) -> Audience:
    text = " ".join(words(tag))
    return next(
        (a for a, tags in _AUDIENCE_TAGS.items() if re.search(tags, text)), Audience.UNKNOWN
    )


def genre_of_tag(tag: str) -> int | None:
    """The index in GENRES."""
    found = _GENRE_TAG.fullmatch(" ".join(words(tag)))
    return found.lastindex - 1 if found and found.lastindex else None
