"""Map a function over batches of a table, in this process or on a Ray cluster."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pyarrow as pa

from shelfwise.errors import InputError, ShelfwiseError

BatchFunction = Callable[[pa.Table], pa.Table]
"""Must be idempotent: Ray retries a batch if its worker dies."""
_ERROR_COLUMN = "shelfwise error"


def map_batches(
    function: BatchFunction, rows: pa.Table, max_rows: int, ray_address: str | None
) -> Iterator[pa.Table]:
    """The result of `function` for each batch of at most `max_rows` rows, in order."""
    if ray_address and len(rows):
        return _map_on_ray(function, rows, max_rows, ray_address)
    return map(function, _split(rows, max_rows))


def _split(rows: pa.Table, size: int) -> list[pa.Table]:
    return [rows.slice(start, size) for start in range(0, len(rows), size)]


def _map_on_ray(
    function: BatchFunction, rows: pa.Table, max_rows: int, address: str
) -> Iterator[pa.Table]:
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
    cpus = int(ray.cluster_resources().get("CPU", 1))
    dataset = ray.data.from_arrow(_split(rows, min(max_rows, -(-len(rows) // cpus))))
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    mapped = dataset.map_batches(
        partial(_catch_error, function), batch_size=None, batch_format="pyarrow"
    )
    results: Iterable[pa.Table] = mapped.iter_batches(batch_size=None, batch_format="pyarrow")
    for result in results:
        if result.column_names == [_ERROR_COLUMN]:
            raise ShelfwiseError(result[_ERROR_COLUMN][0].as_py())
        yield result


def _catch_error(function: BatchFunction, batch: pa.Table) -> pa.Table:
    """Return a user-facing error as a table, as Ray would wrap a raised one in a traceback."""
    try:
        return function(batch)
    except ShelfwiseError as error:
        return pa.table({_ERROR_COLUMN: [str(error)]})
