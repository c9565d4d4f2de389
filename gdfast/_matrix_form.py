"""Gradient descent in matrix form: theta -= alpha / m * X'(X theta - y)."""

import numpy as np

from gdfast import _functions, _kernels
from gdfast._inputs import settings, unwrap
from gdfast._losses import SQUARED
from gdfast._types import Array, DataLike, Schedule


def gradient_descent(
    X: DataLike, y: DataLike, alpha: float | Schedule | None = 0.01, iters: int = 1000
) -> Array:
    """Fit y = X theta from zeros, with no intercept. theta has shape (features, outputs).

    >>> gradient_descent([[1, 0], [0, 1]], [3, 4], alpha=0.5)
    array([[3.],
           [4.]])
    """
    X, y = unwrap(X), unwrap(y, "y")
    if alpha is not None:  # a brief run would spend most of its time on the Fit below
        found: tuple[Array, float, Array] | None = _kernels.active.direct_descent(
            SQUARED, X, y, None, None, settings.rate(alpha), iters, 0.0, None, False,
            settings.rates, _kernels.thread_count(),
        )  # fmt: skip
        if found:
            return found[0][:, :-1].T.copy()
    fit = _functions.descend(SQUARED, X, y, None, None, alpha, iters, fit_intercept=False)
    theta = np.asarray(fit.w)
    return theta if theta.ndim == 2 else theta.reshape(-1, 1)
