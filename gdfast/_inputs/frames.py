"""Frames and series of pandas and Polars. Neither library is imported."""

import math
from typing import Any

import numpy as np

from gdfast._inputs.sources import is_dask

SMALL = 1000  # values


def is_frame(values: object) -> bool:
    kind = type(values)
    if kind.__module__.startswith("polars."):
        return hasattr(kind, "to_numpy")  # a lazy frame has no values yet
    return hasattr(kind, "iloc") and not is_dask(values)


def as_array(frame: Any) -> Any:
    """Its values, not copied if they are one block already."""
    # pandas mixes some types into objects. Listing the types is slow, so it waits for a need.
    is_large = math.prod(frame.shape) > SMALL
    if is_large and hasattr(frame, "iloc") and frame.iloc[:0].to_numpy().dtype == object:
        types = set(frame.dtypes) if frame.ndim == 2 else {frame.dtype}
        if all(dtype.kind in "biuf" for dtype in types):
            return frame.to_numpy(np.float64, na_value=np.nan)
    return frame.to_numpy()


def column_names(frame: Any) -> list[Any]:
    columns = frame.columns
    names: list[Any] = columns if type(columns) is list else columns.tolist()
    return names
