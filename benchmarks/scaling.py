"""Build and serve synthetic catalogues of several sizes, in multiples of Book-Crossing.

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

from harness import BIN, HERE, serving_shelfwise, variables, with_redis
from shelfwise.cli.evaluate import print_table
from shelfwise.home.folder import Home
from shelfwise.home.release import ResultTable
from shelfwise.settings import Settings
from shelfwise.store import wire
from shelfwise.store.redis_client import RedisClient

Row = dict[str, Any]
_REQUESTS = 1500
rng = np.random.default_rng(0)


def build(settings: Settings, source: Path) -> Iterator[Row]:
    """The time and peak RSS of each stage that `shelfwise build` logs."""
    command = [BIN / "shelfwise", "build", source]
    process = psutil.Popen(command, env=variables(settings), stderr=subprocess.PIPE, text=True)
    rss_mb, first_sample, started = [0], {}, time.perf_counter()

    def sample_rss() -> None:
        with suppress(psutil.Error):
            while True:
                rss_mb.append(process.memory_info().rss >> 20)
                time.sleep(0.1)

    threading.Thread(target=sample_rss, daemon=True).start()
    for line in process.stderr:
        print(line, end="", flush=True)
        if line.endswith(" ...\n"):
            first_sample[line.removesuffix(" ...\n")] = len(rss_mb) - 1
        elif match := re.fullmatch(r"(.+): ([\d.]+) s\n", line):
            peak = max(rss_mb[first_sample[match[1]] :])
            yield {"stage": match[1], "seconds": float(match[2]), "peak MB": peak}
    assert process.wait() == 0, "The build failed"
    yield {"stage": "whole build", "seconds": time.perf_counter() - started, "peak MB": max(rss_mb)}


def latencies(settings: Settings) -> Row:
    """Median ms of one request at a time, with no reader or book requested twice."""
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
    with serving_shelfwise(settings) as server:
        session = requests.Session()
        session.trust_env, row = False, {"start-up s": server.start_up_seconds}
        for path, path_bodies in bodies.items():
            responses = [session.post(server.url + path, json=body) for body in path_bodies]
            assert all(response.ok for response in responses)
            row[path] = statistics.median(1000 * r.elapsed.total_seconds() for r in responses)
        return row | {"worker's RSS MB": server.worker_memory()[0].rss >> 20}


def sizes(settings: Settings) -> Row:
    """A book's share of Redis includes that of its work, author and publisher."""
    release = Home(settings.home).current()
    redis = RedisClient(settings.redis_url.get_secret_value()).redis_py
    readers = release.index.readers
    sample = readers.take(rng.permutation(len(readers))[:20_000])
    keys = wire.entity_keys("reader_id", sample, release.project)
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
            print_table(ResultTable(f"Build at {scale}×", list(build(settings, source))))
            print_table(ResultTable(f"Sizes at {scale}×", [sizes(settings)]))
            print_table(ResultTable(f"Median ms at {scale}×", [latencies(settings)]))


if __name__ == "__main__":
    main()
