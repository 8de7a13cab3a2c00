"""What Shelfwise's own Redis client and small-map layout gain over redis-py and UMAP.

    python benchmarks/plumbing.py HOME [--cluster URL]

HOME holds a build with readers. It needs wrk and redis-server on PATH. URL names a Redis Cluster,
from which this home's keys are deleted before each fill.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from harness import BIN, HERE, serving, timed, with_redis
from shelfwise import paths
from shelfwise.home.folder import Home
from shelfwise.home.layout import View
from shelfwise.home.release import ResultTable
from shelfwise.settings import Settings
from shelfwise.store import wire
from shelfwise.store.interfaces import FeatureRequest
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient

_REPEATS = 3


def pipeline_read(backend: RedisBackend, requests: Sequence[FeatureRequest]) -> list[list[bytes]]:
    pipeline = backend.client.redis_py.pipeline(transaction=False)
    for join_key, ids, features in requests:
        fields = [wire.field(feature) for feature in features]
        for key in wire.entity_keys(join_key, ids, backend.project):
            pipeline.execute_command("HMGET", key, *fields)
    replies = iter(pipeline.execute())
    return [list(chain.from_iterable(islice(replies, len(ids)))) for _, ids, _ in requests]


def pipeline_write(backend: RedisBackend, view: View, batches: Iterable[pa.RecordBatch]) -> None:
    """Values are still encoded by whole columns, so only the client differs."""
    from shelfwise.store.encoding import entity_keys, hash_fields

    for batch in batches:
        keys = entity_keys(view.join_key, batch[view.join_key], backend.project).to_pylist()
        fields = hash_fields(view, batch)
        pipeline = backend.client.redis_py.pipeline(transaction=False)
        for key, *cells in zip(keys, *(c.to_pylist() for c in fields.values()), strict=True):
            pipeline.execute_command("HSET", key, *chain(*zip(fields, cells, strict=True)))
        pipeline.execute()


def use_pipelines() -> None:
    RedisBackend.read, RedisBackend.write = pipeline_read, pipeline_write


def measure_redis(settings: Settings) -> Iterator[dict[str, Any]]:
    from shelfwise.store.snapshot import open_snapshot
    from speed import make_workloads

    patch = f"import sys; sys.path.append({str(HERE)!r}); import plumbing; plumbing.use_pipelines()"
    seconds = {}
    for name, setup in {"redis-py": patch, "Shelfwise": "pass"}.items():
        with RedisClient(settings.redis_url.get_secret_value()) as client:
            RedisBackend(client, Home(settings.home).current().project).drop()
        command = [sys.executable, "-c", f"{setup}; import shelfwise.cli as c; c.main()"]
        seconds[name] = timed([*command, "materialize", "--current"], settings)["seconds"]
    yield _row("materialize --current, s", seconds, seconds["redis-py"] / seconds["Shelfwise"])

    with open_snapshot(settings) as snapshot:
        loads = make_workloads(snapshot)
    uncached = settings.serving.model_copy(update={"feature_cache_mb": 0})
    settings = settings.model_copy(update={"serving": uncached})
    with (
        serving("plumbing_service:Shelfwise", HERE, settings) as stock,
        serving("combined:Shelfwise", paths.ROOT / "services", settings) as own,
    ):
        for workload, (path, bodies) in loads.items():
            servers = {"redis-py": stock, "Shelfwise": own}
            runs = [
                [s.load(path, bodies[:10_000], 2)["rate"] for s in servers.values()]
                for _ in range(_REPEATS)
            ]
            rates = dict(zip(servers, map(statistics.median, zip(*runs, strict=True)), strict=True))
            yield _row(f"{workload}, requests/s", rates, rates["Shelfwise"] / rates["redis-py"])


def _row(name: str, figures: dict[str, float], gain: float) -> dict[str, Any]:
    return {"measure": name, **figures, "times": gain}


def measure_tag_map(settings: Settings) -> Iterator[dict[str, Any]]:
    """Builds of the sample: the first after installing, which compiles, and later ones."""
    from shelfwise.sample import write_sample

    first, later = {}, {}
    for name, limit in {"UMAP": 0, "Shelfwise": settings.features.small_tag_map}.items():
        features, runs = settings.features.model_copy(update={"small_tag_map": limit}), []
        with tempfile.TemporaryDirectory() as folder:
            command = ["env", f"NUMBA_CACHE_DIR={folder}/numba", BIN / "shelfwise", "build"]
            for run in range(_REPEATS):
                changes = {"home": Path(folder, f"home-{run}"), "features": features}
                source = write_sample(Path(folder, "sample"))
                runs.append(
                    timed([*command, source], settings.model_copy(update=changes))["seconds"]
                )
        first[name], later[name] = runs[0], min(runs[1:])
    for title, seconds in {"first build, s": first, "later build, s": later}.items():
        yield _row(title, seconds, seconds["UMAP"] / seconds["Shelfwise"])


def main() -> None:
    from shelfwise.cli.evaluate import print_table

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--cluster", metavar="URL")
    options = parser.parse_args()
    if options.cluster:
        settings = Settings(home=options.home, redis_url=options.cluster)
        return print_table(ResultTable("Redis Cluster, cache off", list(measure_redis(settings))))
    with with_redis(options.home) as settings:
        print_table(ResultTable("One Redis, cache off", list(measure_redis(settings))))
        return print_table(ResultTable("Tag map", list(measure_tag_map(settings))))


if __name__ == "__main__":
    main()
