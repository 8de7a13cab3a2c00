"""Schema detection from a header: which kind of table it is, and which column holds each field."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from shelfwise.books import TAG_KINDS
from shelfwise.books.names import CommaUse
from shelfwise.books.text import words
from shelfwise.errors import InputError
from shelfwise.settings.sections import SourceSettings

BookColumns = Collection[str] | None
"""The columns of the books table that an append may update. None if this is no append."""

# Aliases of each field. Its own name is tried first, then each |-separated group in turn.
_BOOK_ID = "item_id bib_id biblionumber record_id product_id edition_id book_no book_number | sku"
_READER_ID = (
    "user_id patron_id member_id customer_id borrower_id borrowernumber"
    " | reader user patron member customer borrower card_number username"
)
_ISBN = "isbn13 isbn10 isbns ean isbn_uid other_isbns"
_DESCRIPTION = (
    "book_description | long_description | synopsis | blurb | summary | annotation | abstract"
    " | short_description"
)
_TAGS = {
    "subjects": "subject subject_headings | genres genre | categories category | tags keywords",
    "people": "subject_people characters",
    "places": "subject_places",
    "times": "subject_times",
}
_ALIASES: dict[str, dict[str, str]] = {
    "books": {
        "book_id": f"{_BOOK_ID} | id | goodreads_book_id asin",
        "title": "book_title | book_name titel titre titulo | name",
        "authors": "author book_author author_name author_names | writer creator autor auteur",
        "isbn": _ISBN,
        "work_id": "work work_key",
        "publisher": "publisher_name | imprint verlag",
        "year": "publication_year year_of_publication year_published pub_year published_year"
        " | publication_date date_published publish_date published_date pub_date published"
        " | original_publication_year first_publish_year release_date",
        "pages": "num_pages number_of_pages page_count | extent",
        "language": "language_code lang",
        "series": "series_name series_title",
        "series_position": "series_number series_index series_no number_in_series",
        **_TAGS,
        "average_rating": "avg_rating mean_rating rating_average | rating",
        "ratings_count": "rating_count num_ratings number_of_ratings",
        "text_reviews_count": "reviews_count review_count num_reviews number_of_reviews",
        "format": "binding book_format",
        "audience": "target_audience age_group",
        "available": "is_available in_stock availability",
        "description": _DESCRIPTION,
    },
    "descriptions": {
        "book_id": f"{_BOOK_ID} | id | asin",
        "isbn": _ISBN,
        "description": _DESCRIPTION,
    },
    "ratings": {
        "reader_id": _READER_ID,
        "book_id": f"{_BOOK_ID} | book item asin",
        "isbn": _ISBN,
        "rating": "book_rating user_rating my_rating star_rating stars | score",
        "timestamp": "rated_at read_at date_read date_rated rating_date borrowed_at borrowed"
        " loan_date checkout_date checked_out date_borrowed issue_date purchased_at order_date"
        " event_time | date datetime | time created_at date_added | updated_at",
    },
    "readers": {
        "reader_id": f"{_READER_ID} | id",
        "age": "user_age reader_age",
        "location": "user_location | country | region | city",
    },
    "links": {"isbn": _ISBN, "work_key": "work work_id"},
    "linked_tags": {"work_key": "work work_id", **_TAGS},
    # goodbooks' book_tags.csv (how often a book was put on a shelf) and tags.csv (shelf names).
    "shelvings": {"goodreads_book_id": "", "tag_id": "", "count": ""},
    "shelves": {"tag_id": "", "tag_name": ""},
}
_DESCRIPTION_TABLE_WORDS = {"description", "descriptions", "blurbs", "summaries", "synopses"}
_NAME_PATTERNS = {
    "ratings": "ratings? loans? events checkouts interactions",
    "readers": "readers users patrons members customers borrowers",
    "books": "books catalog(ue)? titles",
}


def name_key(name: str) -> str:
    """Equal for "Book-Title", "book_title" and " BOOK TITLE"."""
    return "".join(words(name))


_ALIAS_KEYS = {
    kind: {
        name: [set(map(name_key, group.split())) for group in [name, *others.split("|")]]
        for name, others in fields.items()
    }
    for kind, fields in _ALIASES.items()
}
_KNOWN_KEYS = {
    key for fields in _ALIAS_KEYS.values() for groups in fields.values() for key in chain(*groups)
}


@dataclass(frozen=True)
class KnownDataSet:
    """Parsing options for a public data set, which is recognised by its `header_keys`."""

    header_keys: frozenset[str] = frozenset()
    columns: Mapping[str, str] = field(default_factory=dict)
    author_commas: CommaUse = "either"
    escaped: bool = False
    """The semicolon-separated original has backslash escapes."""
    scraped: bool = False
    """Its text has HTML entities and UTF-8 that was read as Latin-1."""
    from_goodreads: bool = False
    """Its ids are Goodreads' own, and its authors column has unquoted commas."""


# Book-Crossing's books, ratings and users; then Goodreads; then goodbooks.
_KNOWN_DATA_SETS = (
    KnownDataSet(
        frozenset({"isbn", "booktitle", "bookauthor"}),
        author_commas="within names",
        escaped=True,
        scraped=True,
    ),
    KnownDataSet(frozenset({"userid", "isbn", "bookrating"}), escaped=True),
    KnownDataSet(frozenset({"userid", "location", "age"}), escaped=True),
    KnownDataSet(
        frozenset({"bookid", "isbn13", "languagecode", "numpages", "textreviewscount"}),
        author_commas="within names",
        from_goodreads=True,
    ),
    KnownDataSet(
        frozenset({"bestbookid", "workratingscount", "worktextreviewscount"}),
        {"ratings_count": "work_ratings_count", "text_reviews_count": "work_text_reviews_count"},
        author_commas="between names",
    ),
)


def known_data_set(header: Sequence[str]) -> KnownDataSet:
    names = set(map(name_key, header))
    return next((known for known in _KNOWN_DATA_SETS if known.header_keys <= names), KnownDataSet())


def count_known_names(cells: Sequence[str], settings: SourceSettings) -> int:
    """How many of a row's cells are column names: the header is the row with the most."""
    mapped = {name_key(name) for names in settings.columns.values() for name in names.values()}
    return len((_KNOWN_KEYS | mapped).intersection(filter(None, map(name_key, cells))))


def kind_by_name(name: str) -> str | None:
    """The kind that a file or table name suggests: "ratings" for "BX-Book-Ratings.csv"."""
    for kind, patterns in _NAME_PATTERNS.items():
        if any(re.fullmatch(patterns.replace(" ", "|"), word) for word in words(name)):
            return kind
    return None


def is_wish_list(name: str) -> bool:
    """A wish list has the same columns as loans, but its books have not been read."""
    return bool(re.search(r"\b(?:to ?read|wish ?lists?|holds)\b", " ".join(words(name))))


def detect_kind(
    name: str, header: Sequence[str], settings: SourceSettings, updatable: BookColumns
) -> str | None:
    """The kind of a table, or None. Its columns decide, and its name resolves ambiguity."""
    found = {kind: set(match_columns(kind, header, settings)) for kind in _ALIASES}
    named_kind = kind_by_name(name)
    books = found["books"]
    if named_kind is None and _holds_descriptions(name, header, found, settings, updatable):
        return "descriptions"
    # An id, a name and a description are not enough, since many database tables have them.
    is_specific = (
        len(books - {"description"}) > 2
        or "title" in map(name_key, header)
        or named_kind == "books"
    )
    has_book_columns = "title" in books and bool(books & {"book_id", "isbn"}) and is_specific
    if "reader_id" in found["ratings"] and found["ratings"] & {"book_id", "isbn"}:
        return "books" if has_book_columns and named_kind == "books" else "ratings"
    named_readers = named_kind == "readers"
    # A table named "loans" may have titles too, but "books_with_ratings" is a table of books.
    named_ratings = named_kind == "ratings" and "books" not in words(name)
    if has_book_columns and not named_readers and not named_ratings:
        return "books"
    if named_kind == "ratings":
        return None
    for kind in ("shelvings", "shelves", "links"):
        if found[kind] == set(_ALIASES[kind]) and named_kind != "books":
            return kind
    if "work_key" in found["linked_tags"] and found["linked_tags"] & set(TAG_KINDS):
        return None if named_kind == "books" else "linked_tags"
    has_reader_details = len(found["readers"]) > 1 and "reader_id" in found["ratings"]
    if "reader_id" in found["readers"] and (named_readers or has_reader_details):
        return "readers"
    return "books" if updatable and _updates_books(name, header, settings, updatable) else None


def _holds_descriptions(
    name: str,
    header: Sequence[str],
    found: Mapping[str, set[str]],
    settings: SourceSettings,
    updatable: BookColumns,
) -> bool:
    """Whether a table gives descriptions, and nothing else, for books that are listed elsewhere.

    Unless its name says so, it may have only a description and a key that is specific to books.
    """
    fields = match_columns("descriptions", header, settings)
    if "description" not in fields or len(fields) < 2 or "reader_id" in found["ratings"]:
        return False
    others = {name_key(header[position]) for position in unmatched_positions(header, fields)}
    if _DESCRIPTION_TABLE_WORDS.isdisjoint(words(name)):
        return not others and bool(found["ratings"] & {"book_id", "isbn"})
    updates_more = not others.isdisjoint(map(name_key, set(updatable or ()) - {"title"}))
    return found["books"] <= {"book_id", "isbn", "title", "description"} and not updates_more


def _updates_books(
    name: str, header: Sequence[str], settings: SourceSettings, updatable: Collection[str]
) -> bool:
    """Whether a table with no titles gives new values for columns of existing books.

    Every column must be a known one, or ratings with an unrecognised reader column would pass.
    """
    fields = match_columns("books", header, settings)
    extra = {name_key(header[position]) for position in unmatched_positions(header, fields)}
    return (
        kind_by_name(name) in (None, "books")
        and bool(fields.keys() & {"book_id", "isbn"})
        and "title" not in fields
        and len(fields) + len(extra) > 1
        and extra <= set(map(name_key, updatable))
    )


def resolve_columns(
    kind: str, name: str, header: Sequence[str], settings: SourceSettings, required: Sequence[str]
) -> dict[str, list[int]]:
    """`match_columns`, raising InputError if a field is ambiguous or a required one is missing.

    Only `isbn` may have several columns, and it can substitute for a required `book_id`.
    """
    mapping = _mapped(kind, settings)
    if unknown := sorted(set(mapping) - set(_ALIASES[kind])):
        raise InputError(
            f"[source.columns.{kind}] maps {unknown[0]!r}, which is no column of {kind}. "
            f"They are: {', '.join(_ALIASES[kind])}."
        )
    found = match_columns(kind, header, settings)
    for column, positions in found.items():
        if len(positions) > 1 and column != "isbn":
            ambiguous = " and ".join(repr(header[position]) for position in positions)
            raise InputError(
                f"{name}: {ambiguous} could each be the {column}. Rename one, or choose in "
                f'shelfwise.toml: [source.columns.{kind}] {column} = "{header[positions[0]]}".'
            )
    for column in required:
        if column not in found and not (column == "book_id" and "isbn" in found):
            raise InputError(
                f"{name} has no {column} column; it has {quote_names(header)}. Rename the right "
                f'one, or map it in shelfwise.toml: [source.columns.{kind}] {column} = "its name".'
            )
    return found


def require_mapped_columns(
    kind: str, name: str, header: Sequence[str], settings: SourceSettings
) -> None:
    keys = set(map(name_key, header))
    for column in _mapped(kind, settings).values():
        if column and name_key(column) not in keys:
            raise InputError(
                f"{name} has no column {column!r}, which [source.columns.{kind}] names; it has "
                f"{quote_names(header)}. Correct shelfwise.toml."
            )


def unmatched_positions(header: Sequence[str], matched: Mapping[str, list[int]]) -> list[int]:
    used = set(chain.from_iterable(matched.values()))
    return [position for position, name in enumerate(header) if name and position not in used]


def quote_names(header: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in header[:40] if name) or "no columns"


def _mapped(kind: str, settings: SourceSettings) -> Mapping[str, str]:
    return next((names for table, names in settings.columns.items() if table == kind), {})


def match_columns(
    kind: str, header: Sequence[str], settings: SourceSettings
) -> dict[str, list[int]]:
    """For each field found, the positions in `header` of its highest-priority alias group."""
    names = list(map(name_key, header))
    mapping = {**known_data_set(header).columns, **_mapped(kind, settings)}
    mapped_keys = set(map(name_key, mapping.values()))
    found = {}
    for column, groups in _ALIAS_KEYS[kind].items():
        if mapping.get(column) == "":
            continue
        groups = [set().union(*groups)] if column == "isbn" else groups
        preferred = {name_key(mapping[column])} if column in mapping else set()
        for group in [preferred, *(group - mapped_keys for group in groups)]:
            if positions := [position for position, name in enumerate(names) if name in group]:
                found[column] = positions
                break
    return found
