"""`numpy.memmap` input, converted a block at a time."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Data, memory
from gdfast._data.mapped import MappedData
from gdfast._data.split import summarise, total
from gdfast._inputs.arrays import FLOAT32, FLOAT64, as_floats
from gdfast._inputs.sources import Reader, Source, check_shape, rows_of, sliceable
from gdfast._inputs.values import float_type

BLOCK_BYTES = 2**23
MIN_BLOCK_ROWS = 16
VECTORS = 4  # as long as y, that a run may need beside X
MAX_COPY_BYTES = 2**26


def needs_blocks(X: Any) -> bool:
    """Whether a map is too large to treat as an array in memory."""
    if X.ndim == 0 or len(X) <= _block_rows(X):
        return False
    is_read_in_place = X.dtype in (FLOAT32, FLOAT64) and X.flags.aligned
    fits_in_memory = len(X) * _row_bytes(X) <= memory.allowance()
    return not (fits_in_memory and (is_read_in_place or 8 * X.size <= MAX_COPY_BYTES))


class MappedSource(Source):
    def __init__(self, X: Any, others: dict[str, Any], n_threads: int | None) -> None:
        check_shape("X", X.shape)
        float_type(X.dtype, "X")
        self.X, self.n_threads = np.asarray(X), n_threads
        self.others = {name: sliceable(values) for name, values in others.items()}
        for name, values in self.others.items():
            check_shape(name, values.shape, len(X))
        self.blocks = list(_blocks(X))

    def map_targets(self, function: Callable[[Any, int], Any]) -> list[Any]:
        return [function(rows_of(self.others["y"], rows), rows.start) for rows in self.blocks]

    def read(self, reader: Reader) -> Data:
        def read_without_features(rows: slice) -> Block:
            cut = {name: rows_of(values, rows) for name, values in self.others.items()}
            stand_in = np.broadcast_to(0.0, self.X[rows].shape)
            return reader(stand_in, cut.get("y"), cut.get("sample_weight"), rows.start)

        # Targets and weights are checked and converted only once, if there is room for them.
        has_room = 8 * sum(values.size for values in self.others.values()) <= memory.allowance()
        checked = map(read_without_features, self.blocks)
        kept = list(checked) if has_room else None
        n_threads = _kernels.thread_count(self.n_threads)

        def load(index: int) -> Block:
            rows = self.blocks[index]
            rest = kept[index] if kept else read_without_features(rows)
            X = as_floats(self.X[rows], "X").reshape(rest.X.shape)
            return Block(X, rest.targets, rest.weights, n_threads, rest.is_flat, rows.start)

        return MappedData(load, len(self.blocks), total(map(summarise, kept or checked)), n_threads)


def map_rows(X: Any, function: Callable[[Any, int], Any]) -> Any:
    """`function(some rows, the number of the first)` over all of X, joined along the rows."""
    result = None
    for rows in _blocks(X):
        part = function(np.asarray(X[rows]), rows.start)
        if result is None:
            result = _allocate((len(X), *part.shape[1:]), part.dtype)
        result[rows] = part
    return result


def _allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """An array, or if that would be too large, a map of a file that vanishes with it."""
    if dtype.hasobject or math.prod(shape) * dtype.itemsize <= memory.allowance():
        return np.empty(shape, dtype)
    from tempfile import TemporaryFile

    with TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def _blocks(X: Any) -> Iterator[slice]:
    """Blocks of equal size, which depend on the shape alone."""
    count = -(-len(X) // _block_rows(X))
    return (slice(len(X) * i // count, len(X) * (i + 1) // count) for i in range(count))


def _block_rows(X: Any) -> int:
    return max(MIN_BLOCK_ROWS, BLOCK_BYTES // _row_bytes(X))


def _row_bytes(X: Any) -> int:
    return int(8 * (math.prod(X.shape[1:]) + VECTORS))
