"""Dense input of any form, as arrays of floats."""

from collections.abc import Iterator
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels
from gdfast._inputs import frames, sparse
from gdfast._inputs.sources import is_dask
from gdfast._inputs.values import float_type, not_finite
from gdfast._types import Array, DataLike

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
WHOLE_TYPES = _kernels.active.WHOLE_TYPES
PIECE = 2**20  # values handled between two looks at Ctrl-C


def as_floats(values: DataLike, name: str, *, or_whole: bool = False) -> NDArray[Any]:
    """An aligned float32 or float64 array, not copied if it is one. Gaps become NaN.

    `or_whole` also leaves alone the types of whole numbers that a pass can read.
    """
    array = values if type(values) is np.ndarray else _as_array(values, name)
    is_float = array.dtype is FLOAT64 or array.dtype is FLOAT32
    if (is_float or (or_whole and array.dtype in WHOLE_TYPES)) and array.flags.aligned:
        return array
    if array.dtype == object:
        return _from_objects(array, name)
    dtype = float_type(array.dtype, name)
    if array.size <= PIECE or (array.dtype == dtype and array.flags.aligned):
        return array.astype(dtype, copy=not array.flags.aligned)
    result = np.empty_like(array, dtype)
    source, target = (array.T, result.T) if result.flags.fnc else (array, result)
    for rows in _pieces(source):
        target[rows] = source[rows]
    return result


def as_float64(values: DataLike, name: str) -> Array:
    return as_floats(values, name).astype(FLOAT64, copy=False)


def require_finite(array: NDArray[Any], name: str, first_row: int = 0) -> None:
    """Raise an error that locates the first NaN or infinity, if there is one."""
    if array.ndim == 0:
        if not np.isfinite(array):
            raise ValueError(f"{name} must be finite, got {array}")
        return
    for rows in _pieces(array):
        finite = np.isfinite(array[rows])
        if np.count_nonzero(finite) < finite.size:
            row, *column = np.unravel_index(finite.argmin(), finite.shape)
            value = array[rows][(row, *column)]
            raise not_finite(name, value, int(first_row + rows.start + row), *map(int, column))


def _pieces(array: NDArray[Any]) -> Iterator[slice]:
    step = max(1, PIECE * len(array) // max(array.size, 1))
    for start in range(0, len(array), step):
        yield slice(start, start + step)


def _as_array(values: DataLike, name: str) -> NDArray[Any]:
    if isinstance(values, (int, float)):
        return np.asarray(values)
    if isinstance(values, (list, tuple)):
        plain: Array | None = _kernels.active.from_lists(values)
        if plain is not None:
            return plain
        if np.ma.MaskedArray in set(map(type, values)):
            values = [_as_array(row, name) for row in values]  # NumPy would drop the rows' masks
    elif is_dask(values):
        return _as_array(values.compute(), name)
    elif frames.is_frame(values):
        values = frames.as_array(values)
    elif sparse.is_sparse(values):
        values = sparse.as_csr(values, name).toarray().reshape(values.shape)
    elif isinstance(values, np.ndarray) and np.ma.is_masked(values):
        return np.where(np.ma.getmask(values), np.nan, as_floats(np.asarray(values), name))
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None


def _from_objects(array: NDArray[Any], name: str) -> Array:
    numeric = (Real, Decimal, np.bool_)
    strangers = {kind for kind in set(map(type, array.flat)) if not issubclass(kind, numeric)}
    for kind in strangers:
        if kind.__name__ not in ("NoneType", "NAType", "MaskedConstant"):
            example = next(value for value in array.flat if type(value) is kind)
            raise _not_a_number(name, example)
    if strangers:
        values = [np.nan if type(value) in strangers else value for value in array.flat]
        return np.array(values, FLOAT64).reshape(array.shape)
    return array.astype(FLOAT64)


def _not_a_number(name: str, example: Any) -> TypeError:
    kind = "text" if isinstance(example, (str, bytes)) else type(example).__name__
    message = f"{name} must hold real numbers, got {kind} values such as {example!r}"
    try:
        float(example)
    except (TypeError, ValueError) as error:
        message += f" ({error})"
    return TypeError(message)
