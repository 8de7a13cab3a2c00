"""What a table holds and which column is which, told from the names in its header."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from shelfwise.books import TAG_KINDS
from shelfwise.books.names import Commas
from shelfwise.books.text import words
from shelfwise.errors import InputError
from shelfwise.settings.sections import SourceSettings

BookColumns = Collection[str] | None
"""The columns of the books table that an append may update. None if this is no append."""

# A field's own name is best. After it come these, in groups from likely to last resort.
_BOOK_ID = "item_id bib_id biblionumber record_id product_id edition_id book_no book_number | sku"
_READER_ID = (
    "user_id patron_id member_id customer_id borrower_id borrowernumber"
    " | reader user patron member customer borrower card_number username"
)
_ISBN = "isbn13 isbn10 isbns ean isbn_uid other_isbns"
_TAGS = {
    "subjects": "subject subject_headings | genres genre | categories category | tags keywords",
    "people": "subject_people characters",
    "places": "subject_places",
    "times": "subject_times",
}
_SPELLINGS: dict[str, dict[str, str]] = {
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
    "shelvings": {"goodreads_book_id": "", "tag_id": "", "count": ""},
    "shelves": {"tag_id": "", "tag_name": ""},
}
_FILE_NAMES = {
    "ratings": "ratings? loans? events checkouts interactions",
    "readers": "readers users patrons members customers borrowers",
    "books": "books catalog(ue)? titles",
}


def plain(name: str) -> str:
    """Equal for "Book-Title", "book_title" and " BOOK TITLE"."""
    return "".join(words(name))


_GROUPS = {
    kind: {
        name: [set(map(plain, group.split())) for group in [name, *others.split("|")]]
        for name, others in spellings.items()
    }
    for kind, spellings in _SPELLINGS.items()
}
_KNOWN = {
    spelling
    for fields in _GROUPS.values()
    for groups in fields.values()
    for group in groups
    for spelling in group
}


@dataclass(frozen=True)
class KnownDataSet:
    """The habits of a well-known data set, which its header gives away."""

    signature: frozenset[str] = frozenset()
    columns: Mapping[str, str] = field(default_factory=dict)
    author_commas: Commas = "either"
    escaped: bool = False
    """The semicolon-separated original has backslash escapes."""
    scraped: bool = False
    """Its text has HTML entities and UTF-8 that was read as Latin-1."""
    from_goodreads: bool = False
    """Its ids are Goodreads' own, and its authors have commas that nothing quotes."""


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
    names = set(map(plain, header))
    return next(
        (data_set for data_set in _KNOWN_DATA_SETS if data_set.signature <= names), KnownDataSet()
    )


def known_names(cells: Sequence[str], settings: SourceSettings) -> int:
    """How many of a row's cells are column names: the header is the row with the most."""
    mapped = {plain(name) for names in settings.columns.values() for name in names.values()}
    return len((_KNOWN | mapped).intersection(filter(None, map(plain, cells))))


def kind_by_name(name: str) -> str | None:
    """What a file or table is called after, as "BX-Book-Ratings.csv" is after ratings."""
    for kind, patterns in _FILE_NAMES.items():
        if any(re.fullmatch(patterns.replace(" ", "|"), word) for word in words(name)):
            return kind
    return None


def is_wish_list(name: str) -> bool:
    """Such a table has the columns of loans, but nobody has read its books."""
    return bool(re.search(r"\b(?:to ?read|wish ?lists?|holds)\b", " ".join(words(name))))


def kind_of(
    name: str, header: Sequence[str], settings: SourceSettings, book_columns: BookColumns = None
) -> str | None:
    """Which table this is, or None. Its name settles only what its columns leave open."""
    found = {kind: set(fields_in(kind, header, settings)) for kind in _SPELLINGS}
    called = kind_by_name(name)
    books = found["books"]
    # Every table of a database has an id and a name.
    telling = len(books) > 2 or "title" in map(plain, header) or called == "books"
    lists_books = "title" in books and bool(books & {"book_id", "isbn"}) and telling
    if "reader_id" in found["ratings"] and found["ratings"] & {"book_id", "isbn"}:
        return "books" if lists_books and called == "books" else "ratings"
    about_readers = called == "readers"
    # Loans may give each book's title; "books_with_ratings" gives more about them.
    if lists_books and not about_readers and (called != "ratings" or "books" in words(name)):
        return "books"
    if called == "ratings":
        return None
    for kind in ("shelvings", "shelves", "links"):
        if found[kind] == set(_SPELLINGS[kind]) and called != "books":
            return kind
    if "work_key" in found["linked_tags"] and found["linked_tags"] & set(TAG_KINDS):
        return None if called == "books" else "linked_tags"
    described = len(found["readers"]) > 1 and "reader_id" in found["ratings"]
    if "reader_id" in found["readers"] and (about_readers or described):
        return "readers"
    return (
        "books" if book_columns and _updates_books(name, header, settings, book_columns) else None
    )


def _updates_books(
    name: str, header: Sequence[str], settings: SourceSettings, book_columns: Collection[str]
) -> bool:
    """Whether a table with no titles gives new values for columns of the books that there are.

    Every column must be a known one, or ratings with an unrecognised reader column would pass.
    """
    fields = fields_in("books", header, settings)
    used = {place for places in fields.values() for place in places}
    others = {plain(name) for place, name in enumerate(header) if name and place not in used}
    return (
        kind_by_name(name) in (None, "books")
        and bool(fields.keys() & {"book_id", "isbn"})
        and "title" not in fields
        and len(fields) + len(others) > 1
        and others <= set(map(plain, book_columns))
    )


def resolve(
    kind: str, name: str, header: Sequence[str], settings: SourceSettings, required: Sequence[str]
) -> dict[str, list[int]]:
    """The place of each field's column. Only ISBNs may have several, and can stand for an id."""
    own = _mapped(kind, settings)
    if strange := sorted(set(own) - set(_SPELLINGS[kind])):
        raise InputError(
            f"[source.columns.{kind}] maps {strange[0]!r}, which is no column of {kind}. "
            f"They are: {', '.join(_SPELLINGS[kind])}."
        )
    found = fields_in(kind, header, settings)
    for column, places in found.items():
        if len(places) > 1 and column != "isbn":
            rivals = " and ".join(repr(header[place]) for place in places)
            raise InputError(
                f"{name}: {rivals} could each be the {column}. Rename one, or choose in "
                f'shelfwise.toml: [source.columns.{kind}] {column} = "{header[places[0]]}".'
            )
    for column in required:
        if column not in found and not (column == "book_id" and "isbn" in found):
            raise InputError(
                f"{name} has no {column} column; it has {listing(header)}. Rename the right one, "
                f'or map it in shelfwise.toml: [source.columns.{kind}] {column} = "its name".'
            )
    return found


def missing_mapped(kind: str, header: Sequence[str], settings: SourceSettings) -> list[str]:
    """Names that the settings map and the header lacks."""
    names = set(map(plain, header))
    return [name for name in _mapped(kind, settings).values() if name and plain(name) not in names]


def listing(header: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in header[:40] if name) or "no columns"


def _mapped(kind: str, settings: SourceSettings) -> Mapping[str, str]:
    return next((names for table, names in settings.columns.items() if table == kind), {})


def fields_in(kind: str, header: Sequence[str], settings: SourceSettings) -> dict[str, list[int]]:
    names = list(map(plain, header))
    chosen = {**known_data_set(header).columns, **_mapped(kind, settings)}
    taken = set(map(plain, chosen.values()))
    found = {}
    for column, groups in _GROUPS[kind].items():
        if chosen.get(column) == "":
            continue
        groups = [set().union(*groups)] if column == "isbn" else groups
        own = {plain(chosen[column])} if column in chosen else set()
        for group in [own, *(group - taken for group in groups)]:
            if places := [place for place, name in enumerate(names) if name in group]:
                found[column] = places
                break
    return found
