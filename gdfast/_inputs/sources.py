"""Input that is read in blocks: memory maps and Dask collections."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gdfast._data import Block, Data
from gdfast._types import DataLike

# Makes a block from matching rows of X, y and the weights, and the number of the first row.
Reader: TypeAlias = Callable[[Any, Any, Any, int], Block]


class Source:
    """X with the arguments that have a value for each of its rows, none of them read yet."""

    def map_targets(self, function: Callable[[Any, int], Any]) -> list[Any]:
        """`function(some rows of y, the number of the first)` over all of y."""
        raise NotImplementedError

    def read(self, reader: Reader) -> Data:
        raise NotImplementedError


def is_dask(values: object) -> bool:
    return type(values).__module__.startswith("dask.")


def computed(values: DataLike) -> DataLike:
    """A Dask collection's values, or else the argument itself."""
    return values.compute() if is_dask(values) else values


def sliceable(values: DataLike) -> Any:
    """Values that `rows_of` can cut."""
    values = computed(values)
    is_ready = isinstance(values, np.ndarray) or hasattr(values, "iloc")
    return values if is_ready else np.asarray(values)


def rows_of(values: Any, rows: slice) -> Any:
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]


def check_shape(name: str, shape: tuple[Any, ...], n_rows: int | None = None) -> None:
    """Check a whole argument, since the shape of one block would mean little in a message."""
    if len(shape) not in (1, 2) or 0 in shape[1:]:
        raise ValueError(f"{name} must have shape (rows,) or (rows, columns), got {shape}")
    if n_rows is not None and shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {shape[0]} (shape {shape})")
