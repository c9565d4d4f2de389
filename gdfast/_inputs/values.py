"""The rules for single values, which dense and sparse input share."""

import sys
from typing import Any

import numpy as np

LARGEST = sys.float_info.max
_REFUSED = {"U": "text", "S": "text", "T": "text", "M": "date", "m": "duration"}


def float_type(dtype: np.dtype[Any], name: str) -> type[np.floating[Any]]:
    """The smaller of float32 and float64 that holds every value of `dtype`."""
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers, not complex")
    if dtype.kind not in "biuf":
        kind = _REFUSED.get(dtype.kind, "other")
        raise TypeError(f"{name} must hold real numbers, got {kind} values (dtype {dtype})")
    return np.float32 if dtype.itemsize <= (4 if dtype.kind == "f" else 2) else np.float64


def not_finite(name: str, value: float, row: int, column: int | None = None) -> ValueError:
    what = "NaN (a missing or masked value)" if np.isnan(value) else "infinity"
    where = f"row {row}" if column is None else f"row {row}, column {column}"
    return ValueError(f"{name} contains {what} at {where}")
