"""Build and serve made-up catalogues of several sizes, in multiples of Book-Crossing.

python benchmarks/scaling.py FOLDER [SCALE ...]
"""

import argparse
import re
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow.parquet as pq
import requests

from harness import BIN, HERE, serving, variables, with_redis
from shelfwise import paths
from shelfwise.cli.evaluate import show
from shelfwise.home.folder import Home
from shelfwise.home.release import ResultTable
from shelfwise.settings import Settings
from shelfwise.store import wire
from shelfwise.store.redis_client import RedisClient

Row = dict[str, Any]
_REQUESTS = 1500
rng = np.random.default_rng(0)


def build(settings: Settings, source: Path) -> Iterator[Row]:
    """Each stage that one `shelfwise build` announces, with the most memory held during it."""
    command = [BIN / "shelfwise", "build", source]
    process = psutil.Popen(command, env=variables(settings), stderr=subprocess.PIPE, text=True)
    held, began, started = [0], {}, time.perf_counter()

    def watch() -> None:
        with suppress(psutil.Error):
            while True:
                held.append(process.memory_info().rss >> 20)
                time.sleep(0.1)

    threading.Thread(target=watch, daemon=True).start()
    for line in process.stderr:
        print(line, end="", flush=True)
        if line.endswith(" ...\n"):
            began[line.removesuffix(" ...\n")] = len(held) - 1
        elif done := re.fullmatch(r"(.+): ([\d.]+) s\n", line):
            peak = max(held[began[done[1]] :])
            yield {"stage": done[1], "seconds": float(done[2]), "peak MB": peak}
    assert process.wait() == 0, "The build failed"
    yield {"stage": "whole build", "seconds": time.perf_counter() - started, "peak MB": max(held)}


def answer(settings: Settings) -> Row:
    """Median ms of one request at a time, for readers and books that were not asked for before."""
    release = Home(settings.home).current()
    readers = pq.read_table(release.tables / "events.parquet", columns=["reader_id"])[0].unique()
    books = release.index.books
    bodies = {
        "/v1/recommendations": [
            {"reader_id": reader}
            for reader in readers.take(rng.permutation(len(readers))[:_REQUESTS]).to_pylist()
        ],
        "/v1/ratings/predict": [
            {"books": [{"book_id": book}]}
            for book in books.take(rng.permutation(len(books))[:_REQUESTS])
        ],
    }
    with serving("combined:Shelfwise", paths.ROOT / "services", settings) as server:
        session = requests.Session()
        session.trust_env, row = False, {"start-up s": server.start_up}
        for path, asked in bodies.items():
            answers = [session.post(server.url + path, json=body) for body in asked]
            assert all(each.ok for each in answers)
            row[path] = statistics.median(1000 * each.elapsed.total_seconds() for each in answers)
        return row | {"worker's RSS MB": server.worker_memory()[0].rss >> 20}


def sizes(settings: Settings) -> Row:
    """A book's share of Redis includes that of its work, author and publisher."""
    release = Home(settings.home).current()
    redis = RedisClient(settings.redis_url.get_secret_value()).stock
    readers = release.index.readers
    some = readers.take(rng.permutation(len(readers))[:20_000])
    keys = wire.entity_keys("reader_id", some, release.project)
    per_reader = statistics.mean(redis.memory_usage(key, samples=0) for key in keys)
    used = redis.info()["used_memory"]
    return release.manifest.rows | {
        "home MB": sum(file.stat().st_size for file in release.path.rglob("*")) >> 20,
        "Redis MB": used >> 20,
        "bytes a book": round((used - per_reader * len(readers)) / len(release.index.books)),
        "bytes a reader": round(per_reader),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the catalogues and their homes")
    parser.add_argument("scales", nargs="*", default=["1", "10"])
    options = parser.parse_args()
    for scale in options.scales:
        source, home = (options.folder / f"{name}-{scale}" for name in ("source", "home"))
        generate = [BIN / "python", HERE / "synthetic.py", source, "--scale", scale]
        subprocess.run(generate, check=True)
        shutil.rmtree(home, ignore_errors=True)
        with with_redis(home) as settings:
            show(ResultTable(f"Build at {scale}×", list(build(settings, source))))
            show(ResultTable(f"Sizes at {scale}×", [sizes(settings)]))
            show(ResultTable(f"Median ms at {scale}×", [answer(settings)]))


if __name__ == "__main__":
    main()
