"""What Dask's workers do to the chunks of the input, to make blocks of them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gdfast._data.checked import Checked
from gdfast._inputs import sparse
from gdfast._inputs.sources import Reader, rows_of


def join_columns(*chunks: Any) -> Any:
    chunks = tuple(map(_with_scipy, chunks))
    if any(map(sparse.is_sparse, chunks)):
        from scipy.sparse import hstack

        checked = (sparse.as_csr(c, "X") if sparse.is_sparse(c) else c for c in chunks)
        return hstack(list(checked), "csr")
    return _join(chunks, axis=1)


def join_rows(*pieces: Any) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    if hasattr(pieces[0], "iloc"):
        from pandas import concat

        return concat(pieces)
    return _join(pieces, axis=0)


def _join(arrays: tuple[Any, ...], axis: int) -> Any:
    is_masked = any(map(np.ma.is_masked, arrays))
    return (np.ma.concatenate if is_masked else np.concatenate)(arrays, axis)


def _with_scipy(chunk: Any) -> Any:
    """A chunk of the `sparse` package as SciPy's kind. Others stay as they are."""
    return chunk.to_scipy_sparse() if hasattr(type(chunk), "to_scipy_sparse") else chunk


def count_rows(chunk: Any) -> int:
    return int(np.shape(chunk)[0])


def cut(name: str, chunk: Any, length: int, rows: slice) -> Any:
    if count_rows(chunk) != length:
        raise ValueError(
            f"a chunk of {name} has {count_rows(chunk)} rows, but Dask expects {length}"
        )
    if rows.start == 0 and rows.stop >= length:
        return chunk
    return rows_of(chunk.toarray() if sparse.is_sparse(chunk) else chunk, rows)


def read(reader: Reader, is_kept: bool, rows: slice, X: Any, y: Any, weights: Any) -> Checked:
    X = cut("X", X, rows.stop - rows.start, slice(0, rows.stop))
    return Checked(reader(_with_scipy(X), y, weights, rows.start), X if is_kept else None)


def apply(function: Callable[[Any, int], Any], X: Any, index: int, start: Any, empty: Any) -> Any:
    if not count_rows(X):
        return empty
    if not math.isnan(start):
        return function(_with_scipy(X), start)
    try:
        return function(_with_scipy(X), 0)
    except ValueError as error:  # the rows before this chunk have not been counted
        raise ValueError(f"{error} (in chunk {index})") from None
