"""Time every route and command on a copy of a home, including large and selective requests.

python benchmarks/everything.py HOME [routes] [commands] [history]
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import requests

from harness import BIN, serving_shelfwise, timed, with_redis
from shelfwise.cli.evaluate import print_table
from shelfwise.home.folder import Home
from shelfwise.home.layout import TIMESTAMP
from shelfwise.home.release import ResultTable
from shelfwise.settings import Settings
from shelfwise.store import history

SHELFWISE = BIN / "shelfwise"
rng = np.random.default_rng(1)


def request_generators(settings: Settings) -> dict[str, tuple[str, Callable[[], dict[str, Any]]]]:
    catalogue = Home(settings.home).current().catalogue()
    books, events = catalogue.books, catalogue.events

    def sample(column: pd.Series, count: int = 1) -> list[Any]:
        return column.iloc[rng.integers(len(column), size=count)].tolist()

    def book_refs(count: int) -> list[dict[str, str]]:
        return [{"book_id": book_id} for book_id in sample(events.book_id, count)]

    def reader(**fields: Any) -> dict[str, Any]:
        return {"reader_id": sample(readers)[0], **fields}

    def described_book() -> dict[str, Any]:
        return {
            "title": f"{sample(books.title)[0]} again",
            "authors": list(sample(books.authors)[0]),
        }

    readers = events.reader_id.drop_duplicates()
    predict, recommend = "/v1/ratings/predict", "/v1/recommendations"
    models = ("ranker", "popular", "user-knn", "item-item", "lightfm", "content")
    return {
        "predict 1,000 books": (predict, lambda: {"books": book_refs(1000)}),
        "predict a described book": (predict, lambda: {"books": [described_book()]}),
        "predict and explain": (predict, lambda: {"books": book_refs(1), "explain": True}),
        "a reader's rating of 10 books": (predict, lambda: reader(books=book_refs(10))),
        **{f"top 10, {m}": (recommend, lambda m=m: reader(model=m)) for m in models},
        "top 100": (recommend, lambda: reader(n=100)),
        "top 10, history of 50": (recommend, lambda: {"history": book_refs(50)}),
        "top 10, history of 5,000": (recommend, lambda: {"history": book_refs(5000)}),
        "top 10 of 50 books in stock": (
            recommend,
            lambda: reader(only_book_ids=sample(books.book_id, 50)),
        ),
        "top 10 by one author": (recommend, lambda: reader(authors=list(sample(books.authors)[0]))),
        "similar": ("/v1/similar", lambda: book_refs(1)[0]),
        "rerank 100": ("/v1/rerank", lambda: reader(book_ids=sample(events.book_id, 100))),
        "audience of 100": ("/v1/audience", lambda: book_refs(1)[0]),
        "search": ("/v1/search", lambda: {"q": sample(books.title)[0][:14]}),
    }


def time_routes(settings: Settings, _: Path) -> Iterator[dict[str, Any]]:
    timed([SHELFWISE, "materialize"], settings)
    with serving_shelfwise(settings) as server:
        session = requests.Session()
        session.trust_env, session.headers["authorization"] = False, "Bearer benchmark"
        for name, (path, make_body) in request_generators(settings).items():
            times = []
            for body in [make_body() for _ in range(40)]:
                if path == "/v1/search":
                    response = session.get(server.url + path, params=body)
                else:
                    response = session.post(server.url + path, json=body)
                response.raise_for_status()
                times.append(response.elapsed.total_seconds() * 1000)
            yield {"route": name, "median ms": statistics.median(times), "slowest ms": max(times)}
        for size in (1, 100):
            events = (
                {"events": [{"reader_id": f"new-{n}", "book_id": str(b)} for b in range(size)]}
                for n in range(100_000 // int(size**0.5))
            )
            load = server.load("/v1/feedback", events, 5)
            name = f"feedback, {size} at a time: {size * load['rate']:,.0f} events a second"
            yield {"route": name, "median ms": load["p50"]}


def time_commands(settings: Settings, folder: Path) -> Iterator[dict[str, Any]]:
    books = Home(settings.home).current().catalogue().books
    books[["book_id"]].to_csv(folder / "books.csv", index=False)
    for arguments in (
        "--help",
        "import",
        "features",
        "materialize",
        "build --no-train",
        f"predict {folder}/books.csv -o {folder}/out.csv",
        f"recommend --all -o {folder}/out.csv",
    ):
        name = arguments.replace(f"{folder}/", "")
        yield {"command": name, **timed([SHELFWISE, *arguments.split()], settings)}


def time_history(settings: Settings, folder: Path) -> Iterator[dict[str, Any]]:
    """A million rows at random times, after 30 nightly updates of 3% of each view.

    The updates are written directly with `history.record`, without running builds.
    """
    release, names = Home(settings.home).current(), ("book", "work", "author", "reader")
    for view in map(release.layout.views.get, names):
        batches = history.latest(release.history / view.name, view, release.as_of)
        frame = pd.concat([batch.to_pandas() for batch in batches], ignore_index=True)
        count_feature = next(f.name for f in view.features if f.name.endswith("_count"))
        for night in range(1, 31):
            frame.loc[rng.random(len(frame)) < 0.03, count_feature] = night
            history.record(
                release.history / view.name, view, frame, release.as_of + timedelta(night)
            )
    rows = release.catalogue().events.sample(10**6, replace=True, random_state=0)
    rows[TIMESTAMP] = release.as_of + pd.to_timedelta(rng.uniform(0, 31, len(rows)), unit="D")
    rows[["reader_id", "book_id", "rating", TIMESTAMP]].to_parquet(folder / "rows.parquet")
    program = (
        "import sys, pandas, shelfwise;"
        "shelfwise.historical_features(pandas.read_parquet(sys.argv[1]), sys.argv[2])"
    )
    for features in ("ranker", "book_rating"):
        cost = timed([sys.executable, "-c", program, folder / "rows.parquet", features], settings)
        yield {"historical_features of a million rows": features, **cost}


def main() -> None:
    parts = {"routes": time_routes, "commands": time_commands, "history": time_history}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            home = shutil.copytree(options.home, Path(folder) / "home", symlinks=True)
            with with_redis(home) as settings:
                print_table(ResultTable(name, list(parts[name](settings, Path(folder)))))


if __name__ == "__main__":
    main()
