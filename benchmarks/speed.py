"""Shelfwise compared with stock Feast and BentoML, on one Redis and one release.

    python benchmarks/speed.py HOME [serving] [reading] [materializing]

HOME holds a build with readers, such as Book-Crossing's. It needs wrk and redis-server on PATH.
"""

import argparse
import itertools
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from feast import FeatureStore

from baseline import StockFeatures, stock_online_store
from harness import BIN, CONNECTIONS, HERE, Server, serving, serving_shelfwise, timed, with_redis
from shelfwise import paths
from shelfwise.cli.evaluate import print_table
from shelfwise.home.release import ResultTable
from shelfwise.ratings.books import BookRater
from shelfwise.settings import Settings
from shelfwise.store.online import OnlineFeatures
from shelfwise.store.redis_client import RedisClient
from shelfwise.store.registry import open_store
from shelfwise.store.snapshot import Snapshot, open_snapshot

PREDICT, RECOMMEND = "/v1/ratings/predict", "/v1/recommendations"
Workloads = dict[str, tuple[str, list[dict[str, Any]]]]


def make_workloads(snapshot: Snapshot) -> Workloads:
    """Requests that never repeat: every book, random batches, and every reader with an event."""
    rng = np.random.default_rng(0)
    books = [{"book_id": book} for book in rng.permutation(snapshot.index.books.all()).tolist()]
    batches = rng.integers(len(books), size=(24_000, 100)).tolist()
    readers = rng.permutation(snapshot.release.catalogue().events.reader_id.unique())
    return {
        "predict 1": (PREDICT, [{"books": [book]} for book in books]),
        "predict 100": (PREDICT, [{"books": [books[n] for n in batch]} for batch in batches]),
        "top 10": (RECOMMEND, [{"reader_id": reader} for reader in readers]),
    }


def servers(settings: Settings) -> Iterator[tuple[str, Any]]:
    def shelfwise_with(**options: int) -> Any:
        changed = settings.model_copy(
            update={"serving": settings.serving.model_copy(update=options)}
        )
        return serving_shelfwise(changed)

    yield "baseline", serving("baseline:Stock", HERE, settings)
    yield "tuned baseline", serving("baseline:Tuned", HERE, settings)
    yield "Shelfwise, cache off", shelfwise_with(feature_cache_mb=0)
    yield "Shelfwise, BentoML's dispatch", shelfwise_with(direct_dispatch=False)
    yield "Shelfwise", shelfwise_with()
    yield "Shelfwise, 2 workers", shelfwise_with(workers=2)


def results(server: Server, workloads: Workloads) -> list[Any]:
    """The results of the last 20 requests of each workload, which no timed run reaches."""
    responses = [
        server.post(path, body) for path, bodies in workloads.values() for body in bodies[-20:]
    ]
    return [response.get("predictions", response.get("items")) for response in responses]


def measure_serving(snapshot: Snapshot, seconds: int) -> Iterator[ResultTable]:
    workloads, rates, paced, memory = make_workloads(snapshot), [], [], []
    expected, baseline = None, {}
    for name, launch in servers(snapshot.settings):
        with launch as server:
            expected = expected or results(server, workloads)
            assert results(server, workloads) == expected, f"{name} answers differently"
            if name.startswith("Shelfwise") and "cache off" not in name:
                fill_cache(server, workloads)
            for workload, (path, bodies) in workloads.items():
                split = len(bodies) * 2 // 3
                timed_bodies, paced_bodies = bodies[:split], bodies[split:]
                server.load(path, paced_bodies[::-1], 1)  # warm-up
                if "workers" in name:
                    continue
                full = server.load(path, timed_bodies, seconds)
                speedup = full["rate"] / baseline.setdefault(workload, full["rate"])
                rates.append({"workload": workload, "server": name, **full, "times": speedup})
                if name == "Shelfwise":
                    # The pause between a connection's requests that gives about half the full rate.
                    pause = 1000 * (2 * CONNECTIONS - 1.3) / full["rate"]
                    half = server.load(path, paced_bodies, seconds, pause)
                    share, tail = half["rate"] / full["rate"], half["p99"] / half["p50"]
                    paced.append({"workload": workload, **half, "load": share, "p99/p50": tail})
            workers = server.worker_memory()
            memory.append(
                {
                    "server": name,
                    "start-up s": server.start_up_seconds,
                    "largest worker's RSS MB": max(worker.rss for worker in workers) >> 20,
                    "all workers' PSS MB": sum(worker.pss for worker in workers) >> 20,
                }
            )
    yield ResultTable(
        "Requests a second, and latency in ms", sorted(rates, key=lambda r: r["workload"])
    )
    yield ResultTable("At half of full load", paced)
    yield ResultTable("Memory", memory)


def fill_cache(server: Server, workloads: Workloads) -> None:
    """Score every book, repeatedly with several workers, to fill each one's feature cache."""
    books = [body["books"][0] for body in workloads["predict 1"][1]]
    for _, start in itertools.product(
        range(len(server.worker_memory()) ** 2), range(0, len(books), 5000)
    ):
        server.post(PREDICT, {"books": (batch := books[start : start + 5000])})
        rerank_body = {"history": batch[:1], "book_ids": [book["book_id"] for book in batch]}
        server.post("/v1/rerank", rerank_body)


def measure_reading(snapshot: Snapshot, _: int) -> Iterator[ResultTable]:
    release, rng = snapshot.release, np.random.default_rng(0)
    service = snapshot.cached(BookRater.load).columns.features
    store = open_store(release, FeatureStore, stock_online_store(snapshot.settings))
    stock, ours = StockFeatures(release, store, False), OnlineFeatures(release, snapshot.backend, 0)
    refs, rows = list(stock.columns(service)), []
    for size in (1, 100, 1000):
        repeats, keys_of_books = 100 if size < 1000 else 20, release.index.keys_of_books
        stock_batches, our_batches = rng.integers(len(release.index.books), size=(2, repeats, size))
        entity_rows = [stock.entity_rows(service, keys_of_books(books)) for books in stock_batches]
        stock_ms = [elapsed_ms(store.get_online_features, refs, e, True) for e in entity_rows]
        our_ms = [elapsed_ms(ours.matrix, service, keys_of_books(books)) for books in our_batches]
        keys = keys_of_books(our_batches[0])
        assert np.array_equal(stock.matrix(service, keys), ours.matrix(service, keys), True)
        stock_median, our_median = statistics.median(stock_ms), statistics.median(our_ms)
        speedup = stock_median / our_median
        rows.append(
            {"rows": size, "Feast": stock_median, "Shelfwise": our_median, "times": speedup}
        )
    yield ResultTable(f"Online read of {len(refs)} features, cache off, median ms", rows)


def elapsed_ms(function: Any, *arguments: Any) -> float:
    started = time.perf_counter()
    function(*arguments)
    return 1000 * (time.perf_counter() - started)


def measure_materializing(snapshot: Snapshot, _: int) -> Iterator[ResultTable]:
    """The whole `feast materialize` command into an empty Redis, with and without our engine."""
    settings, rows = snapshot.settings, []
    client = RedisClient(settings.redis_url.get_secret_value()).redis_py
    with tempfile.TemporaryDirectory() as folder:
        repo = shutil.copytree(paths.ROOT / "feature_repo", Path(folder) / "repo")
        ours = yaml.safe_load((repo / "feature_store.yaml").read_text())
        ours["registry"]["path"] = f"{folder}/registry.db"
        stock = ours | {"online_store": stock_online_store(settings), "batch_engine": "local"}
        for name, config in {"stock": stock, "Shelfwise's engine": ours}.items():
            client.flushall()
            (repo / "feature_store.yaml").write_text(yaml.safe_dump(config))
            timed([BIN / "feast", "-c", repo, "apply"], settings)
            cost = timed(
                [BIN / "feast", "-c", repo, "materialize", "1971-01-01", "2100-01-01"], settings
            )
            speedup = (rows[0] if rows else cost)["seconds"] / cost["seconds"]
            redis_size = {"keys": client.dbsize(), "Redis MB": client.info()["used_memory"] >> 20}
            rows.append({"engine": name, **cost, **redis_size, "times": speedup})
    yield ResultTable("feast materialize", rows)


def main() -> None:
    parts = {
        "serving": measure_serving,
        "reading": measure_reading,
        "materializing": measure_materializing,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seconds", type=int, default=8, help="of each run of wrk")
    options = parser.parse_args()
    with with_redis(options.home) as settings, open_snapshot(settings) as snapshot:
        for name in filter(options.parts.__contains__, parts):
            for table in parts[name](snapshot, options.seconds):
                print_table(table)


if __name__ == "__main__":
    main()
