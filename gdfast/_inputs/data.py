"""X, y and sample weights, as the `Data` that solvers work on.

The values of X are not scanned here. A NaN or infinity spoils the sums of the first pass, and
`check_finite` looks for it only then.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Data
from gdfast._inputs import arrays, frames, mapped, sparse
from gdfast._inputs.sources import Source, is_dask
from gdfast._inputs.values import LARGEST
from gdfast._losses import LOG, Loss
from gdfast._types import Array, DataLike

NO_TARGETS: Any = object()


def read(
    X: DataLike,
    y: DataLike,
    sample_weight: DataLike,
    loss: Loss,
    n_threads: int | None = None,
    *,
    one_pass: bool = False,
) -> Data:
    """Data to train on, or to take a cost over in `one_pass`."""
    if type(X) is not np.ndarray and is_split(X):
        source = open_source(X, y, sample_weight, n_threads)
        return usable(source.read(partial(_read_rows, loss, y is not NO_TARGETS)))
    block = read_block(X, y, sample_weight, loss, n_threads, one_pass=one_pass)
    if block.n_rows == 0:
        raise ValueError(f"X has no rows (shape {block.X.shape}); at least one is needed")
    return block if sample_weight is None else usable(block)


def read_features(X: DataLike, n_threads: int | None = None) -> Data:
    """Data with no targets."""
    return read(X, NO_TARGETS, None, LOG, n_threads)


def unwrap(values: DataLike, name: str = "X") -> DataLike:
    """The array in a list, a frame or a map that fits in memory, for the direct calls."""
    if values is None or type(values) is np.ndarray:
        return values
    if type(values) is np.memmap:  # joblib hands these to its workers
        return values if mapped.needs_blocks(values) else np.asarray(values)
    is_wrapped = type(values) in (list, tuple) or frames.is_frame(values)
    return arrays.as_floats(values, name, or_whole=True) if is_wrapped else values


def usable(data: Data) -> Data:
    """The data, if its weights have a mean."""
    if not 0 < data.total_weight < math.inf:
        raise ValueError(
            "sample_weight must not be all zero, and its sum must be finite; "
            f"got a sum of {data.total_weight}"
        )
    return data


def is_split(X: DataLike) -> bool:
    """Whether X is read in blocks."""
    return mapped.needs_blocks(X) if isinstance(X, np.memmap) else is_dask(X)


def open_source(X: DataLike, y: DataLike, sample_weight: DataLike, n_threads: int | None) -> Source:
    """The arguments of a call whose X `is_split`."""
    others = {} if y is NO_TARGETS else {"y": y}
    if sample_weight is not None:
        others["sample_weight"] = sample_weight
    if not is_dask(X):
        return mapped.MappedSource(X, others, n_threads)
    from gdfast._inputs.partitioned import DaskSource

    return DaskSource(X, others, n_threads)


def _read_rows(
    loss: Loss, has_targets: bool, X: DataLike, y: DataLike, weights: DataLike, first_row: int
) -> Block:
    return read_block(X, y if has_targets else NO_TARGETS, weights, loss, None, first_row)


def read_block(
    X: DataLike,
    y: DataLike,
    sample_weight: DataLike,
    loss: Loss,
    n_threads: int | None = None,
    first_row: int = 0,
    *,
    one_pass: bool = False,
) -> Block:
    """Rows held in memory. Messages number them from `first_row`."""
    # Reading X once, or twice as for z-scores, is quicker than converting it.
    matrix, is_flat = _features(X, or_whole=one_pass or y is NO_TARGETS)
    n_rows = matrix.shape[0]
    targets = None if y is NO_TARGETS else _targets(y, n_rows, loss, first_row)
    weights = None if sample_weight is None else _weights(sample_weight, n_rows, first_row)
    return Block(matrix, targets, weights, n_threads, is_flat, first_row)


def check_finite(data: Data) -> None:
    """Raise an error that locates the first NaN or infinity in the data, if there is one."""
    data.map(_check_block)


def _check_block(block: Block) -> None:
    (sparse if block.is_sparse else arrays).require_finite(block.X, "X", block.first_row)
    if block.targets is not None:
        y = block.targets.T if block.n_targets > 1 else block.targets[0]
        arrays.require_finite(y, "y", block.first_row)


def _features(X: DataLike, or_whole: bool) -> tuple[Any, bool]:
    """X as a matrix, and whether it came as one flat column."""
    if type(X) is not np.ndarray and sparse.is_sparse(X):
        return sparse.as_csr(X, "X"), X.ndim == 1
    array = arrays.as_floats(X, "X", or_whole=or_whole)
    if array.ndim not in (1, 2):
        raise ValueError(f"X must have shape (rows, features) or (rows,), got {array.shape}")
    if array.ndim == 1:
        return array[:, None], True
    if array.shape[1] == 0:
        raise ValueError(f"X has no features (shape {array.shape}); at least one is needed")
    return array, False


def _targets(y: DataLike, n_rows: int, loss: Loss, first_row: int) -> Array:
    """y with a row for each output."""
    array = arrays.as_floats(y, "y")
    if array.ndim != 1 and (array.ndim != 2 or not array.shape[1]):
        raise ValueError(f"y must have shape (rows,) or (rows, outputs), got {array.shape}")
    if len(array) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(array)} (shape {array.shape})")
    targets: Array = _kernels.active.transposed(array[:, None] if array.ndim == 1 else array)
    if loss == LOG:
        _check_probabilities(targets, first_row)
    return targets


def _check_probabilities(targets: Array, first_row: int) -> None:
    if len(targets) > 1:
        raise ValueError(
            f"y must have shape (rows,) for logistic regression, got {targets.T.shape}"
        )
    y = targets[0]
    if not _kernels.active.is_within(y, 1.0):
        arrays.require_finite(y, "y", first_row)
        found = np.array2string(np.unique(y), separator=", ", threshold=8)
        raise ValueError(
            f"y must lie in [0, 1] for logistic regression, found {found}. The estimators, such "
            "as gdfast.LogisticRegression, take any labels."
        )


def _weights(sample_weight: DataLike, n_rows: int, first_row: int) -> Array:
    weights = arrays.as_float64(sample_weight, "sample_weight")
    if weights.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"sample_weight must have shape ({n_rows},), one for each row of X, got {weights.shape}"
        )
    weights = weights.ravel()
    if not _kernels.active.is_within(weights, LARGEST):
        arrays.require_finite(weights, "sample_weight", first_row)
        row = int((weights < 0).argmax())
        raise ValueError(
            f"sample_weight must be 0 or more, got the negative value {weights[row]} at row "
            f"{first_row + row}"
        )
    return weights
