"""Search quality on the Goodreads set, and the time of a search against that of a top ten.

    python benchmarks/search.py quality HOME [--validation]
    python benchmarks/search.py speed HOME

The plot descriptions in queries/ are model-labelled: a language model wrote them from memory of
the books, before the search was written and without seeing the catalogue's descriptions.
Settings are chosen with --validation, which uses other titles, typing errors and plots.
"""

import argparse
import csv
import random
import re
import statistics
import string
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from shelfwise.recommend import answers
from shelfwise.recommend.options import ListOptions
from shelfwise.search.answers import SearchOptions, search_books, warm_up
from shelfwise.settings import Settings
from shelfwise.store.snapshot import Snapshot, open_snapshot

QUERIES = Path(__file__).resolve().parent / "queries"
TITLES = 500

type Cases = list[tuple[str, str | None]]
"""Queries, each with the id of the work that it means."""


def well_known(snapshot: Snapshot, start: int = 0) -> pd.DataFrame:
    """The most read edition of each of the most read works, its title without brackets."""
    catalogue = snapshot.release.catalogue()
    books = catalogue.books.assign(
        readers=catalogue.books.book_id.map(catalogue.events.book_id.value_counts())
    )
    books = books[books.authors.map(bool)].sort_values(
        ["ratings_count", "readers"], ascending=False, kind="stable"
    )
    books = books.drop_duplicates("work_id").iloc[start : start + TITLES]
    return books.assign(title=books.title.str.replace(r"\s+\(.*", "", regex=True))


def mistyped(title: str, rng: random.Random) -> str:
    """With one letter dropped, swapped with the next, or changed. "1776" stays as it is."""
    letters = [found.start() for found in re.finditer(r"[^\W\d_]", title)]
    while letters:
        at = rng.choice(letters)
        before, letter, after = title[:at], title[at], title[at + 1 :]
        swapped = before + after[:1] + letter + after[1:] if at + 1 in letters else title
        changed = before + rng.choice(string.ascii_lowercase) + after
        if (typed := rng.choice([before + after, swapped, changed])).lower() != title.lower():
            return typed
    return title


def plots(snapshot: Snapshot, name: str) -> Cases:
    with (QUERIES / name).open() as file:
        rows = list(csv.DictReader(file))
    index = snapshot.index
    works = index.works_of([row["book_id"] for row in rows])
    return list(zip([row["query"] for row in rows], index.works.take(works), strict=True))


def title_cases(books: pd.DataFrame, rng: random.Random) -> dict[str, Cases]:
    queries = {
        "exact title": books.title,
        "one typing error": [mistyped(title, rng) for title in books.title],
        "title by author": books.title + " by " + books.authors.str[0],
        "title and surname": books.title + " " + books.authors.str[0].str.split().str[-1],
        "first 12 characters": books.title.str[:12],
    }
    return {name: list(zip(q, books.work_id, strict=True)) for name, q in queries.items()}


def gibberish(rng: random.Random) -> list[str]:
    def word() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(5, 9)))

    return [" ".join(word() for _ in range(rng.randint(1, 4))) for _ in range(TITLES)]


def found(snapshot: Snapshot, query: str) -> list[str]:
    return [item["work_id"] for item in search_books(snapshot, query, SearchOptions())["items"]]


def quality(snapshot: Snapshot, validation: bool) -> Iterator[dict[str, Any]]:
    rng = random.Random(int(validation))
    cases = title_cases(well_known(snapshot, TITLES * validation), rng)
    cases["plot"] = plots(snapshot, "plots_validation.csv" if validation else "plots.csv")
    for name, queries in cases.items():
        lists = [(work, found(snapshot, query)) for query, work in queries]
        shares = {
            f"top {k}": statistics.mean(work in works[:k] for work, works in lists)
            for k in (1, 3, 10)
        }
        yield {"query": name, "queries": len(queries), **shares}
    nonsense = gibberish(rng)
    share = statistics.mean(not found(snapshot, query) for query in nonsense)
    yield {"query": "random letters", "queries": len(nonsense), "nothing found": share}


def speed(snapshot: Snapshot, _: bool) -> Iterator[dict[str, Any]]:
    """In this process. Each query is timed once, at its first use."""
    rng, events = random.Random(0), snapshot.release.catalogue().events

    def top_ten(reader_id: str) -> None:
        answers.recommend(snapshot, answers.Query.of(snapshot, reader_id), ListOptions())

    searches = {
        name: [query for query, _ in cases]
        for name, cases in title_cases(well_known(snapshot), rng).items()
    }
    for name in ("plots.csv", "plots_validation.csv"):
        searches.setdefault("plot", []).extend(pd.read_csv(QUERIES / name)["query"])
    readers = events.reader_id.drop_duplicates().sample(TITLES, random_state=0).tolist()
    answers.warm_up(snapshot)
    for reader in readers:  # A service has its features cached.
        top_ten(reader)
    baseline = _timed(top_ten, readers)
    yield {"request": "top ten", **baseline}
    for name, queries in searches.items():
        times = _timed(partial(found, snapshot), queries)
        yield {"request": name, **times, "top tens": times["median ms"] / baseline["median ms"]}


def _timed(call: Callable[[str], object], arguments: list[str]) -> dict[str, float]:
    wall, cpu = [], []
    for argument in arguments:
        started = time.perf_counter(), time.thread_time()
        call(argument)
        wall.append(1000 * (time.perf_counter() - started[0]))
        cpu.append(1000 * (time.thread_time() - started[1]))
    return {
        "median ms": statistics.median(wall),
        "p95 ms": statistics.quantiles(wall, n=20)[-1],
        "mean CPU ms": statistics.mean(cpu),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("measure", choices=["quality", "speed"])
    parser.add_argument("home", type=Path)
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()
    with open_snapshot(Settings(home=arguments.home)) as snapshot:
        warm_up(snapshot)
        measure = {"quality": quality, "speed": speed}[arguments.measure]
        table = pd.DataFrame(measure(snapshot, arguments.validation))
    print(table.to_string(index=False, na_rep="", float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
