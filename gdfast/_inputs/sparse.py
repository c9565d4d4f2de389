"""SciPy sparse input, as a CSR matrix that the kernels can trust."""

import sys
from typing import Any

import numpy as np

from gdfast import _kernels
from gdfast._inputs.values import float_type, not_finite

MAX_COLUMNS = 2**31 - 1
Structure = _kernels.active.Structure


def is_sparse(X: object) -> bool:
    # Whoever holds a sparse matrix has imported SciPy already.
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(X))


def as_csr(X: Any, name: str) -> Any:
    """X in CSR form with no repeated entries. A sound float CSR matrix is not copied."""
    scipy_sparse = sys.modules["scipy.sparse"]
    dtype = float_type(X.dtype, name)
    if X.ndim > 2:
        raise ValueError(f"{name} must have 1 or 2 dimensions, got shape {X.shape}")
    n_rows, n_columns = shape = X.shape if X.ndim == 2 else (X.shape[0], 1)
    if n_columns == 0:
        raise ValueError(f"{name} has no features (shape {X.shape}); at least one is needed")
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"{name} has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}")

    # SciPy's own conversions trust the structure, so each format is checked before them.
    if X.format in ("csr", "csc") and X.ndim == 2:
        by_rows = X.format == "csr"
        indptr, indices, repeats = _compressed(X, name, *(shape if by_rows else shape[::-1]))
        data = _packed(X.data, np.float64 if repeats else dtype)
        if data is not X.data or indptr is not X.indptr or indices is not X.indices:
            form = scipy_sparse.csr_array if by_rows else scipy_sparse.csc_array
            X = form((data, indices, indptr), shape)
        X = X.tocsr(copy=repeats)
        if repeats:
            X.has_canonical_format = X.has_sorted_indices = False
            X.sum_duplicates()
        return X
    try:
        if X.format == "lil":
            lengths = list(map(len, X.rows))
            if len(lengths) != n_rows or lengths != list(map(len, X.data)):
                raise ValueError("rows and data must hold lists of equal length for each row")
        if X.format == "dia":
            X = type(X)((X.data, X.offsets), shape)  # the constructor checks them
        if X.format in ("bsr", "csr"):
            X = X.copy()
            X.check_format(full_check=True)
        X = X.tocoo()
        where = (X.row, X.col) if X.ndim == 2 else (X.col, np.zeros_like(X.col))
        # In float64, since repeated entries are summed. The constructor checks the indices.
        return scipy_sparse.coo_array((X.data.astype(np.float64, copy=False), where), shape).tocsr()
    except (ValueError, TypeError) as error:
        raise _malformed(name, str(error)) from None


def require_finite(X: Any, name: str, first_row: int = 0) -> None:
    """Raise an error that locates the first NaN or infinity, if there is one."""
    bad = np.flatnonzero(~np.isfinite(X.data[: X.indptr[-1]]))
    if bad.size:
        row = int(np.searchsorted(X.indptr, bad[0], side="right")) - 1
        entry = min(bad[bad < X.indptr[row + 1]], key=X.indices.__getitem__)
        raise not_finite(name, X.data[entry], first_row + row, X.indices[entry])


def _compressed(X: Any, name: str, n_lines: int, bound: int) -> tuple[Any, Any, bool]:
    """The checked indptr and indices of a CSR or CSC matrix, and whether an entry repeats."""
    indptr, indices = X.indptr, X.indices
    if not np.ndim(indptr) == np.ndim(indices) == np.ndim(X.data) == 1:
        raise _malformed(name, "data, indices and indptr must each have one dimension")
    if indptr.dtype.kind not in "iu" or indices.dtype.kind not in "iu":
        raise _malformed(name, "indices and indptr must be integers")
    dtype = np.int32 if indptr.dtype == indices.dtype == np.int32 else np.int64
    indptr, indices = _packed(indptr, dtype), _packed(indices, dtype)
    if len(indptr) != n_lines + 1:
        raise _malformed(name, f"indptr has {len(indptr)} entries, expected {n_lines + 1}")
    if len(indices) != len(X.data):
        raise _malformed(name, f"it has {len(indices)} indices for {len(X.data)} values")
    found = _kernels.active.survey(indptr, indices, bound)
    if found == Structure.BAD_INDPTR:
        raise _malformed(name, f"indptr must rise from 0 to at most {len(indices)}")
    if found == Structure.BAD_INDEX:
        raise _malformed(name, f"an index lies outside 0 to {bound - 1}")
    return indptr, indices, found == Structure.REPEATS


def _packed(array: Any, dtype: type) -> Any:
    """The array itself if it is contiguous, aligned and of this type, or else such a copy."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def _malformed(name: str, cause: str) -> ValueError:
    return ValueError(f"{name} is a malformed sparse matrix: {cause}")
