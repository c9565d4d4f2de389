"""Results with a row for each row of the input, wherever that is."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from gdfast._inputs import mapped
from gdfast._inputs.data import NO_TARGETS, is_split, read_block, read_features
from gdfast._inputs.sources import is_dask
from gdfast._losses import LOG
from gdfast._types import DataLike


def map_rows(
    X: DataLike, function: Callable[..., Any], *args: Any, n_threads: int | None = None
) -> Any:
    """`function(block, *args)`, an array with a row for each row of X. On Dask it is lazy."""
    if type(X) is np.ndarray or not is_split(X):
        return function(read_features(X, n_threads), *args)
    if not is_dask(X):
        return mapped.map_rows(X, partial(_apply, function, args, n_threads))
    from gdfast._inputs import partitioned

    # The arguments are copied now, since the caller may change them before the result is computed.
    return partitioned.map_rows(X, partial(_apply, function, deepcopy(args), n_threads or 1))


def map_values(z: DataLike, function: Callable[..., Any]) -> Any:
    """`function(z, n_threads)`, which gives a float64 for each value of z. On Dask it is lazy."""
    if not is_split(z):
        return function(z, None)
    if not is_dask(z):
        return mapped.map_rows(z, lambda rows, first_row: function(rows, None))
    from gdfast._inputs import partitioned

    return partitioned.map_values(z, lambda chunk: function(chunk, 1))


def _apply(
    function: Callable[..., Any], args: Any, n_threads: int | None, X: DataLike, first_row: int
) -> Any:
    return function(read_block(X, NO_TARGETS, None, LOG, n_threads, first_row), *args)
