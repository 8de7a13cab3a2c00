import os
import shutil

import pytest

from route_calls import call, search
from shelfwise.home.release import Release, damaged_files
from shelfwise.search.answers import Searcher, SearchOptions

ROUTE = "/v1/search"


def test_an_available_edition_is_preferred_and_an_unavailable_work_is_still_found(shop):
    for query, expected in {"the road": ("road", True), "it": ("it", False)}.items():
        item = call("search", shop, q=query)["items"][0]
        assert (item["book_id"], item["available"]) == expected
    assert "it" not in search(shop, "it", only_available=True)


def test_filters_choose_works_and_editions(shop):
    assert search(shop, "dune", authors=["Brian Herbert"]) == ["atreides"]
    assert search(shop, "mccarthy", languages=["French"]) == ["road-fr"]
    assert search(shop, "mystery", tags=["Scotland"]) == ["glen"]
    assert search(shop, "0306406152", only_available=True) == ["road"]
    assert search(shop, "0306406152", exclude_work_ids=["road"]) == []
    assert search(shop, "dune", only_book_ids=[]) == []


def test_a_title_in_another_edition_finds_the_edition_that_passes_the_filters(shop):
    assert search(shop, "the road", languages=["fr"]) == ["road-fr"]


def test_a_filter_reaches_past_the_first_candidates(shop):
    assert search(shop, "t", n=1, only_book_ids=["garden"]) == ["garden"]


def test_a_query_string_repeats_a_parameter_for_a_list(client):
    def authors(*names):
        items = client.get(ROUTE, params={"q": "the", "n": 50, "authors": names}).json()["items"]
        return {item["authors"][0] for item in items}

    assert authors("Tolkien, J.R.R.") == {"J.R.R. Tolkien"}
    assert authors("J.R.R. Tolkien", "Agatha Christie") == {"J.R.R. Tolkien", "Agatha Christie"}


@pytest.mark.parametrize("query", ["q=a&q=b", "q=a&language=en", "q=a&min_year=soon"])
def test_a_bad_parameter_is_refused(client, query):
    assert client.get(f"{ROUTE}?{query}").json()["error"]["code"] == "invalid_input"


def test_a_reader_reorders_close_matches_but_not_an_exact_title(snapshot):
    readers = snapshot.index.readers.all()[:20]
    assert len({tuple(search(snapshot, "the", reader_id=reader)) for reader in readers}) > 10
    firsts = {search(snapshot, "dune", reader_id=reader)[0] for reader in readers}
    assert firsts == set(search(snapshot, "dune", n=1))
    assert call("search", snapshot, q="dune", reader_id=readers[0])["known_reader"]


def test_an_unknown_reader_gets_the_usual_order(snapshot):
    answer = call("search", snapshot, q="the", reader_id="nobody")
    assert answer == call("search", snapshot, q="the") | {"known_reader": False}


def test_a_release_on_a_read_only_mount_is_searched(shop, tmp_path, read_only):
    shutil.copytree(shop.settings.home, tmp_path / "home", symlinks=True)
    release = Release.open(read_only / "home" / "current")
    [hit] = Searcher(release).find("moneybal lewis", SearchOptions(), 1)
    assert release.index.books[hit.book] == "moneyball"
    assert release.author_spellings.nearest("Micheal Lewis") == "Michael Lewis"


def test_searching_changes_no_file_and_a_truncated_index_is_named(shop, tmp_path):
    search(shop, "dune")
    release = shutil.copytree(shop.release.path, tmp_path / "release")
    assert not list(release.rglob("*.lock")) and not damaged_files(release)
    [postings] = release.glob("models/search/works/*.idx")
    os.truncate(postings, 10)
    assert damaged_files(release) == [postings.relative_to(release).as_posix()]
