"""Gradient descent in matrix form: theta -= alpha / m * X'(X theta - y)."""

import numpy as np

from gdfast import _functions
from gdfast._losses import SQUARED
from gdfast._types import Array, DataLike, Schedule


def gradient_descent(
    X: DataLike, y: DataLike, alpha: float | Schedule = 0.01, iters: int = 1000
) -> Array:
    """Fit y = X theta from zeros, with no intercept. theta has shape (features, outputs).

    >>> gradient_descent([[1, 0], [0, 1]], [3, 4], alpha=0.5)
    array([[3.],
           [4.]])
    """
    fit = _functions.descend(SQUARED, X, y, None, None, alpha, iters, fit_intercept=False)
    theta = np.asarray(fit.w)
    return theta if theta.ndim == 2 else theta.reshape(-1, 1)
