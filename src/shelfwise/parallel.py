"""One function over the parts of a table: in this process, or on a Ray cluster."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pyarrow as pa

from shelfwise.errors import InputError, ShelfwiseError

Work = Callable[[pa.Table], pa.Table]
"""It must be safe to repeat: Ray does a part again if its worker dies."""
_FAULT = "shelfwise fault"


def map_batches(
    work: Work, rows: pa.Table, at_most: int, ray_address: str | None
) -> Iterator[pa.Table]:
    """What `work` makes of `rows`, in order. It is given up to `at_most` of them at a time."""
    if ray_address and len(rows):
        return _on_ray(work, rows, at_most, ray_address)
    return map(work, _parts(rows, at_most))


def _parts(rows: pa.Table, size: int) -> list[pa.Table]:
    return [rows.slice(start, size) for start in range(0, len(rows), size)]


def _on_ray(work: Work, rows: pa.Table, at_most: int, address: str) -> Iterator[pa.Table]:
    try:
        import ray.data
    except ImportError:
        raise InputError(
            "SHELFWISE_RAY_ADDRESS is set, but Ray is not installed. Install shelfwise[ray]."
        ) from None
    if not ray.is_initialized():
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise ShelfwiseError(
                f"Ray cannot be reached at {address} ({error}). Start it, or unset "
                "SHELFWISE_RAY_ADDRESS."
            ) from None
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="ray")
    processors = int(ray.cluster_resources().get("CPU", 1))
    parts = ray.data.from_arrow(_parts(rows, min(at_most, -(-len(rows) // processors))))
    parts.context.execution_options.preserve_order = True
    parts.context.enable_progress_bars = parts.context.print_on_execution_start = False
    done = parts.map_batches(partial(_or_fault, work), batch_size=None, batch_format="pyarrow")
    results: Iterable[pa.Table] = done.iter_batches(batch_size=None, batch_format="pyarrow")
    for result in results:
        if result.column_names == [_FAULT]:
            raise ShelfwiseError(result[_FAULT][0].as_py())
        yield result


def _or_fault(work: Work, part: pa.Table) -> pa.Table:
    """Ray would bury a message that is meant for the user in a traceback of its own."""
    try:
        return work(part)
    except ShelfwiseError as error:
        return pa.table({_FAULT: [str(error)]})
