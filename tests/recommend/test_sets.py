"""What a set contains, from the many ways in which titles say it."""

import pandas as pd
import pytest

from shelfwise.catalogue.index import build_index
from shelfwise.importing.catalogue import import_catalogue
from shelfwise.recommend.data import TrainingData
from shelfwise.settings import RecordedSettings

VOLUMES = ["Ebb", "Flood", "Neap and Spring", "Surf"]
OTHERS = ["Gulls", "Salt, Sand", "Salt", "Oars: A Novel", "Rope and Tar", "Rope"]
SINGLES = [*(f"{t} (Tides, #{n})" for n, t in enumerate(VOLUMES, 1)), "Foam (Tides, #2.5)", *OTHERS]
ALL_TIDES = [*VOLUMES, "Foam"]


@pytest.fixture
def overlapping(tmp_path):
    def overlapping(title, *others, author="Ada Quill", series=None):
        """The main titles of the books that overlap the one with this title."""
        titles = [title, *others, *SINGLES]
        books = pd.DataFrame(
            {"book_id": range(len(titles)), "title": titles, "authors": "Ada Quill"}
        )
        books["work_id"], books["series"] = books.book_id, None
        books.loc[0, ["authors", "series"]] = author, series
        books.to_csv(tmp_path / "books.csv", index=False)
        settings = RecordedSettings()
        catalogue, _ = import_catalogue([str(tmp_path / "books.csv")], settings)
        items = TrainingData.of(catalogue, build_index(catalogue), settings.recommendations).items
        overlaps = items.overlaps.to_scipy()
        assert (overlaps != overlaps.T).nnz == 0
        return [items.titles[work] for work in sorted(items.overlaps.row_indices(0))]

    return overlapping


@pytest.mark.parametrize(
    ("title", "parts"),
    [
        ("High Water (Tides, #1-3)", VOLUMES[:3]),
        ("High Water, Vol. 2 (Tides #3-4)", VOLUMES[2:]),
        ("High Water (Tides  #1  #4)", ["Ebb", "Surf"]),
        ("High Water (Tides, #1-2 + 2.5)", ["Ebb", "Flood", "Foam"]),
        ("Tides: Books Three and Four", VOLUMES[2:]),
        ("The Tides Box (Books 1-2)", VOLUMES[:2]),
        ("Ada Quill Three and Four Two-Book Set", VOLUMES[2:]),
        ("The Great Tides Trilogy", VOLUMES[:3]),
        ("Tides 2-Book Collection", VOLUMES[:2]),
        ("Tides Boxed Set", ALL_TIDES),
        ("The Complete Tides", ALL_TIDES),
        ("The Ultimate Tides", ALL_TIDES),
        ("Tides (Tides Series)", ALL_TIDES),
        ("Ebb / Gulls", ["Ebb", "Gulls"]),
        ("Gulls/The Oars/Nets", ["Gulls", "Oars: A Novel"]),
        (
            "Three Novels: Flood, Neap and Spring, and Salt, Sand",
            ["Flood", VOLUMES[2], "Salt, Sand"],
        ),
        ("Sea Omnibus (Gulls; Nets)", ["Gulls"]),
        ("Gulls & Ebb", ["Ebb", "Gulls"]),
        ("Gulls and Other Stories", ["Gulls"]),
        ("The Complete Novels of Ada Quill", [*ALL_TIDES, *OTHERS]),
        ("Gulls and Terns", []),
        ("Gulls 1/2", []),
        ("Tides: The Complete Atlas", []),
        ("The Tides Trilogy: A Reader's Companion", []),
        ("Mist (The Tides Trilogy)", []),
        ("Mist (Mist, Gulls and Salt, #1)", []),
        ("Mist (Gulls / By Ada Quill, Pt. 1)", []),
        ("The Complete Works of Bo Reed", []),
    ],
)
def test_a_set_contains_the_books_that_its_title_names(overlapping, title, parts):
    assert overlapping(title) == parts


def test_a_series_column_may_give_the_range(overlapping):
    assert overlapping("High Water", series="Tides #2-3") == VOLUMES[1:3]


def test_a_title_lists_only_books_by_its_author(overlapping):
    assert overlapping("Ebb / Gulls", author="Bo Reed") == []


def test_a_box_contains_the_volumes_of_an_omnibus_in_it(overlapping):
    found = overlapping("Boxed Set: Gulls and High Water", "High Water (Tides, #1-2)")
    assert found == ["High Water", "Ebb", "Flood", "Gulls"]


def test_sets_overlap_by_a_volume_that_the_catalogue_lacks(overlapping):
    assert overlapping("Late (Tides, #7-8)", "Last (Tides, #8-9)", "Lost (Tides, #5-6)") == ["Last"]


def test_a_book_titled_as_its_authors_series_contains_it(overlapping):
    volumes = "Up (The Book of the Moon, #1)", "Down (The Book of the Moon, #2)"
    assert overlapping("The Book of the Moon (Film Cover)", *volumes) == ["Up", "Down"]
    assert overlapping("Moon (Film Cover)", "Moon: A Novel (Moon, #1)", "Down (Moon, #2)") == []


def test_one_volume_under_two_titles_overlaps_itself(overlapping):
    assert overlapping("Flood Tide 2 (Tides, No 2)") == ["Flood"]
    assert overlapping("Flood: The Graphic Novel (Tides, #2)") == []
    assert overlapping("Spume (Tides, #2)") == []


def test_a_numbered_series_is_boxed_without_its_companions(overlapping):
    assert overlapping("Tides Boxed Set", "Charts (Tides)") == ALL_TIDES
