"""Dense input of any form, as arrays of floats."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdfast._inputs import sparse
from gdfast._inputs.values import float_type, not_finite
from gdfast._types import Array, DataLike

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
SMALL_FRAME = 1000  # values


def as_floats(values: DataLike, name: str) -> NDArray[Any]:
    """An aligned float32 or float64 array, not copied if it is one. Gaps become NaN."""
    array = values if type(values) is np.ndarray else _as_array(values, name)
    if (array.dtype is FLOAT64 or array.dtype is FLOAT32) and array.flags.aligned:
        return array
    if array.dtype == object:
        return _from_objects(array, name)
    return np.require(array, float_type(array.dtype, name), "A")


def as_float64(values: DataLike, name: str) -> Array:
    return as_floats(values, name).astype(FLOAT64, copy=False)


def require_finite(array: NDArray[Any], name: str, first_row: int = 0) -> None:
    """Raise an error that locates the first NaN or infinity, if there is one."""
    if array.ndim == 0:
        if not np.isfinite(array):
            raise ValueError(f"{name} must be finite, got {array}")
        return
    step = max(1, 2**20 * len(array) // max(array.size, 1))  # keeps the mask small
    for start in range(0, len(array), step):
        finite = np.isfinite(array[start : start + step])
        if not finite.all():
            row, *column = np.unravel_index(finite.argmin(), finite.shape)
            value = array[(start + row, *column)]
            raise not_finite(name, value, int(first_row + start + row), *map(int, column))


def _as_array(values: DataLike, name: str) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.where(values.mask, np.nan, as_floats(values.data, name))
    if hasattr(values, "iloc"):
        return _from_pandas(values)
    if sparse.is_sparse(values):
        dense: NDArray[Any] = sparse.as_csr(values, name).toarray()
        return dense.reshape(values.shape)
    if isinstance(values, (list, tuple)) and np.ma.MaskedArray in set(map(type, values)):
        values = [_as_array(row, name) for row in values]  # NumPy would drop the rows' masks
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None


def _from_pandas(values: Any) -> NDArray[Any]:
    # Listing the columns' types is slow, and needless unless they mix into objects.
    array = np.asarray((values if values.size <= SMALL_FRAME else values.iloc[:0]).to_numpy())
    if array.dtype.kind == "f":
        return array if len(array) else np.asarray(values.to_numpy())
    types = set(values.dtypes) if values.ndim == 2 else {values.dtype}
    plain = len(types) == 1 and all(isinstance(dtype, np.dtype) for dtype in types)
    if not plain and all(dtype.kind in "biuf" for dtype in types):
        # Left to itself, pandas would mix these types in an array of objects.
        return np.asarray(values.to_numpy(FLOAT64, na_value=np.nan))
    return np.asarray(values.to_numpy())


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
