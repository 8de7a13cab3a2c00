"""How builds combine the main sources, appended rows, the draft and the rating scale."""

import pytest

from running import build, command, site_client, write_rows
from shelfwise.errors import InputError, ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.pipeline.publish import roll_back
from shelfwise.store.snapshot import open_snapshot

EMMA = {
    "book_id": "emma",
    "title": "Emma",
    "authors": "Jane Austen",
    "isbn": "9780141439587",
    "year": 1850,
    "language": "en",
    "subjects": "romance; satire",
    "price": "8",
}
DUNE = {"book_id": "dune", "title": "Dune", "authors": "Frank Herbert", "price": "9"}
EBB = {"book_id": "ebb", "title": "Ebb", "authors": "Ada Quill"}


@pytest.fixture
def append(tmp_path):
    def append(settings, *rows, **options):
        source = write_rows(path := tmp_path / "more.csv", rows)
        try:
            return build(settings, [source], train=False, append=True, **options)
        finally:
            path.unlink()

    return append


def tables(settings):
    return Home(settings.home).current().catalogue()


def book_values(settings, column="title"):
    books = tables(settings).books
    return dict(books.loc[~books.removed, ["book_id", column]].to_numpy())


def events(settings):
    return sorted(tables(settings).events[["reader_id", "book_id", "rating"]].to_numpy().tolist())


def test_the_nightly_build_reads_the_main_source_and_keeps_what_was_appended(
    build_home, append, tmp_path
):
    settings = build_home([EMMA], [{"reader_id": "r1", "book_id": "emma", "rating": 4}])
    append(settings, EBB)
    append(settings, {"reader_id": "r2", "book_id": "ebb", "rating": 5})
    write_rows(tmp_path / "source/books.csv", [EMMA, DUNE])

    for sources in ((), [str(tmp_path / "source")]):
        build(settings, sources, train=False)
        assert book_values(settings).keys() == {"emma", "dune", "ebb"}
        assert events(settings) == [["r1", "emma", 4], ["r2", "ebb", 5]]

    assert command(settings, "build", "--no-train", "--drop-appended").exit_code == 0
    assert book_values(settings).keys() == {"emma", "dune"}


def test_other_sources_replace_what_was_appended(build_home, append, tmp_path, capsys):
    append(settings := build_home([EMMA]), EBB)
    build(settings, [write_rows(tmp_path / "new.csv", [DUNE])], train=False)
    assert book_values(settings).keys() == {"dune"}
    assert "replace what was appended" in capsys.readouterr().err


def test_an_appended_value_lasts_until_the_source_changes_it(build_home, append):
    settings = build_home([EMMA, DUNE])
    append(settings, {"book_id": "emma", "price": "5"}, {"book_id": "dune", "price": "6"})
    append(settings, EBB | {"price": "7"})

    build_home([EMMA | {"year": 1900}, DUNE | {"price": "12"}, EBB], train=False)
    assert book_values(settings, "price") == {"emma": "5", "dune": "12", "ebb": "7"}

    build_home([DUNE], train=False)
    assert book_values(settings, "price") == {"dune": "9"}


@pytest.mark.parametrize(
    "row",
    [
        {"book_id": "emma", "title": "Emma", "available": "no"},
        {"book_id": "emma", "available": "no"},
        {"isbn": "0-14-143958-0", "in stock": "0", "year": ""},
    ],
)
def test_an_update_changes_only_the_given_columns(build_home, append, row):
    before = tables(settings := build_home([EMMA, DUNE]))
    append(settings, row)
    for after in (tables(settings), build(settings, train=False).catalogue()):
        assert after.books.available.tolist() == [False, True]
        assert after.books.drop(columns="available").equals(before.books.drop(columns="available"))
        assert after.works.equals(before.works)


def test_an_update_with_no_title_adds_no_book_and_no_column(build_home, append):
    settings = build_home([EMMA])
    release = append(settings, {"book_id": "unknown", "available": "no"})
    assert "not in the catalogue" in (release.tables / "rejected.csv").read_text()
    with pytest.raises(InputError, match="only columns that the books have"):
        append(settings, {"Ausweis": "r1", "book_id": "emma", "rating": 5})
    assert book_values(settings).keys() == {"emma"}


def test_a_removed_book_that_is_appended_is_restored_with_all_its_columns(build_home, append):
    build_home([EMMA, DUNE])
    append(settings := build_home([DUNE], train=False), {"book_id": "emma", "title": "Emma"})
    build(settings, train=False)
    assert book_values(settings, "language") == {"dune": None, "emma": "en"}


def test_an_append_never_publishes_an_unrelated_draft(build_home, append, tmp_path):
    settings = build_home([EMMA])
    assert command(settings, "import", write_rows(tmp_path / "trial.csv", [DUNE])).exit_code == 0
    append(settings, EBB)
    assert book_values(settings).keys() == {"emma", "ebb"}


def test_staged_appends_add_up_and_only_materialize_publishes_them(build_home, tmp_path):
    settings = build_home([EMMA])
    for book in (DUNE, EBB):
        command(settings, "import", "--append", write_rows(tmp_path / "one.csv", [book]))
    command(settings, "features")
    assert command(settings, "materialize", "--current").exit_code == 0
    assert book_values(settings).keys() == {"emma"}
    command(settings, "materialize")
    assert book_values(settings).keys() == {"emma", "dune", "ebb"}


def test_an_append_after_a_refusal_starts_from_the_current_release(build_home, append):
    books = [{"book_id": f"b{n}", "title": f"Title {n}"} for n in range(150)]
    settings = build_home(books)
    with pytest.raises(ShelfwiseError, match="books fell"):
        build_home(books[:1], train=False, force=False)
    append(settings, EBB)
    assert len(book_values(settings)) == 151


TITLES = [{"book_id": f"b{n}", "title": f"Title {n}"} for n in range(20)]


def rating_rows(factor=1, readers=30):
    return [
        {"reader_id": f"r{r}", "book_id": f"b{b}", "rating": factor * (1 + (r + b) % 5)}
        for r in range(readers)
        for b in range(10)
    ]


def test_a_few_ratings_off_the_scale_do_not_change_it(build_home):
    build_home(TITLES, rating_rows())
    off_scale = [{"reader_id": f"r{r}", "book_id": "b19", "rating": 9} for r in range(6)]
    settings = build_home(TITLES, rating_rows() + off_scale, train=False, force=False)
    assert (tables(settings).rating_scale, tables(settings).events.rating.max()) == ((1, 5), 5)


def test_a_new_scale_is_refused_until_it_is_set_and_then_converts_and_retrains(build_home, append):
    def ratings_of(reader):
        with open_snapshot(settings) as snapshot:
            return snapshot.history(reader).ratings.tolist()

    settings = build_home(TITLES, rating_rows())
    append(settings, {"reader_id": "appended", "book_id": "b1", "rating": 3})
    with site_client(settings) as client:
        client.post(
            "/v1/feedback", json={"events": [{"reader_id": "live", "book_id": "b1", "rating": 4}]}
        )
    with pytest.raises(InputError, match=r"rating_scale = \[1, 10\]"):
        build_home(TITLES, rating_rows(2), train=False, force=False)

    build_home(TITLES, rating_rows(2), train=False, force=False, source={"rating_scale": (1, 10)})

    assert (ratings_of("live"), ratings_of("appended")) == ([8], [6])
    with site_client(settings) as client:
        response = client.post("/v1/ratings/predict", json={"books": [{"title": "New"}]}).json()
    assert response["predictions"][0]["predicted_rating"] > 5
    with pytest.raises(InputError, match=r"rating_scale = \[1, 5\]"):
        build_home(TITLES, rating_rows(), train=False)
    roll_back(settings)
    assert (ratings_of("live"), ratings_of("appended")) == ([4], [3])
