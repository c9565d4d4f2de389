"""The same mathematics in plain NumPy: to read, and to check the kernels against.

``reference.gradient_descent``, ``reference.linear`` and ``reference.logistic`` take the arguments
of their namesakes in ``gdfast`` that decide the numbers, with ``alpha`` and the count passed.
They work on dense float64 copies, do not check their input and do not watch for divergence.
They share the sample order and the schedules with the kernels, and no arithmetic.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from gdfast.reference import linear, logistic
from gdfast.reference._arrays import Floats, as_columns

__all__ = ["gradient_descent", "linear", "logistic"]


def gradient_descent(X: ArrayLike, y: ArrayLike, alpha: float = 0.01, iters: int = 1000) -> Floats:
    """Least squares from zero, without an intercept. Returns ``theta``, ``(n, outputs)``.

    >>> gradient_descent([[1.0], [2.0]], [3.0, 6.0]).round(6)
    array([[3.]])
    """
    features, targets = as_columns(X), as_columns(y)
    theta = np.zeros((features.shape[1], targets.shape[1]))
    for _ in range(iters):
        theta -= alpha / len(features) * (features.T @ (features @ theta - targets))
    return theta
