"""Functions of whole arrays: z-scores and the sigmoid."""

from typing import Any

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Frame
from gdfast._data.moments import deviation
from gdfast._inputs import read_features, unwrap
from gdfast._inputs.apply import map_rows, map_values
from gdfast._inputs.arrays import as_float64
from gdfast._losses import SQUARED
from gdfast._problem import Penalty, Problem
from gdfast._types import Array, DataLike


def zscore_normalize_features(X: DataLike) -> tuple[Array, Any, Any]:
    """Return (X - mean) / std, and each column's mean and std. A constant column has std 1.

    To train on scaled features without this copy, pass `scale=True` to a descent.

    >>> zscore_normalize_features([[1, 7], [3, 7]])
    (array([[-1.,  0.],
           [ 1.,  0.]]), array([2., 7.]), array([1., 1.]))
    """
    X = unwrap(X)
    found: tuple[Array, Any, Any] | None = _kernels.active.direct_zscores(
        X, _kernels.thread_count()
    )
    if found is not None:
        return found
    data = read_features(X)
    if data.is_sparse:
        raise TypeError(
            "X is sparse, and centring would make it dense. Pass scale=True to a descent, "
            "which scales without a copy, or pass X.toarray() here."
        )
    mean, variance = Problem(data, SQUARED, Penalty()).spread()
    std = deviation(variance)
    frame = Frame(mean, 1 / std)
    scaled = _scale(data, frame) if isinstance(data, Block) else map_rows(X, _scale, frame)
    if data.is_flat:
        return scaled, float(mean[0]), float(std[0])
    return scaled, mean, std


def _scale(block: Block, frame: Frame) -> Array:
    scaled = np.empty_like(block.X, np.float64)
    _kernels.active.standardise(block.table(frame), scaled, block.n_threads)
    return scaled[:, 0] if block.is_flat else scaled


def sigmoid(z: DataLike) -> Any:
    """1 / (1 + exp(-z)) for a number or an array, without overflow. NaN stays NaN.

    >>> sigmoid(0)
    0.5
    >>> sigmoid([-1000, 1000])
    array([0., 1.])
    """
    if isinstance(z, (float, int)):
        return _kernels.active.sigmoid_of(z)
    return _sigmoid(z) if type(z) is np.ndarray else map_values(z, _sigmoid)


def _sigmoid(z: DataLike, n_threads: int | None = None) -> Any:
    values = as_float64(z, "z")
    order: Any = "F" if values.flags.f_contiguous else "C"
    result = np.empty(values.shape, order=order)
    n_threads = _kernels.thread_count(n_threads)
    _kernels.active.sigmoid(values.ravel(order), result.ravel(order), n_threads)
    return result if result.ndim else float(result)
