"""How long feedback takes to reach `trending` and a stock Feast client, on two workers under load.

    python benchmarks/freshness.py HOME

It works on a copy of HOME, which must hold a build with readers. It needs wrk and redis-server.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from feast import FeatureStore

from baseline import stock_online_store
from harness import Server, serving_shelfwise, with_redis
from shelfwise.cli.evaluate import print_table
from shelfwise.home.release import ResultTable
from shelfwise.recommend.options import ListOptions
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.store.registry import open_store
from shelfwise.store.snapshot import Snapshot, open_snapshot

RECOMMEND = "/v1/recommendations"
BURSTS = (60, 70, 80, 90)
"""The readers in each burst. Each is larger than the last, so that its book takes the lead."""
LOAD_SECONDS = 15
CHECKS = 8
"""Answers that must agree. Each has a new connection, so that they come from both workers."""


def quiet_books(snapshot: Snapshot) -> list[dict[str, str]]:
    """For each burst, one of the least read books that may be offered to anybody."""
    recommenders = snapshot.cached(Recommenders.load)
    allowed = recommenders.allowed(recommenders.weigh(None), ListOptions())
    works = np.argsort(recommenders.items.popularity.readers)
    works = works[allowed.allows(works)][: len(BURSTS)]
    return snapshot.index.describe(allowed.catalogue.editions[works])


def seconds_until(condition: Callable[[], bool], started: float) -> float:
    while not condition():
        assert time.perf_counter() - started < 120, "The feedback never arrived"
        time.sleep(0.1)
    return time.perf_counter() - started


def burst(server: Server, store: FeatureStore, book: dict[str, str], readers: int) -> dict:
    def is_counted() -> bool:
        answer = store.get_online_features(["work_activity:readers_1d"], [entity]).to_dict()
        return (answer["readers_1d"][0] or 0) >= readers

    def leads() -> bool:
        lists = (server.post(RECOMMEND, {"model": "trending", "n": 1}) for _ in range(CHECKS))
        return all([item["work_id"] for item in top["items"]] == [book["work_id"]] for top in lists)

    entity, started = {"work_id": book["work_id"]}, time.perf_counter()
    events = [{"reader_id": f"burst-{n}", "book_id": book["book_id"]} for n in range(readers)]
    server.post("/v1/feedback", {"events": events})
    return {
        "readers": readers,
        "Feast client": seconds_until(is_counted, started),
        "trending": seconds_until(leads, started),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    original, rows = parser.parse_args().home, []
    with (
        tempfile.TemporaryDirectory() as folder,
        with_redis(shutil.copytree(original, Path(folder) / "home", symlinks=True)) as settings,
        open_snapshot(settings) as snapshot,
    ):
        store = open_store(snapshot.release, FeatureStore, stock_online_store(settings))
        bodies = [{"reader_id": reader} for reader in snapshot.index.readers.all()]
        two_workers = {"serving": settings.serving.model_copy(update={"workers": 2})}
        with (
            serving_shelfwise(settings.model_copy(update=two_workers)) as server,
            ThreadPoolExecutor(1) as pool,
        ):
            for book, readers in zip(quiet_books(snapshot), BURSTS, strict=True):
                load = pool.submit(server.load, RECOMMEND, bodies, LOAD_SECONDS)
                time.sleep(2)
                rows.append(burst(server, store, book, readers))
                rows[-1]["top tens a second"] = load.result()["rate"]
    print_table(ResultTable("Seconds from a burst of feedback; the first starts the writer", rows))


if __name__ == "__main__":
    main()
