"""Logistic regression in plain NumPy: the log loss of ``p = sigmoid(x @ w + b)``.

>>> w, b = gradient_descent([0.0, 1.0, 2.0, 3.0], [0, 0, 1, 1], alpha=1.0, iters=100)
>>> predict([0.5, 2.5], w, b)
array([0., 1.])
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from gdfast.reference._arrays import Floats
from gdfast.reference._losses import log_loss, sigmoid
from gdfast.reference._model import Model, raw_prediction

__all__ = [
    "compute_cost",
    "compute_gradient",
    "gradient_descent",
    "predict",
    "predict_proba",
    "stochastic_gradient_descent",
]

_model = Model("logistic", log_loss)

compute_cost = _model.compute_cost
compute_gradient = _model.compute_gradient
gradient_descent = _model.gradient_descent
stochastic_gradient_descent = _model.stochastic_gradient_descent


def predict_proba(X: ArrayLike, w: ArrayLike, b: ArrayLike) -> Floats:
    """The probability of class 1, ``sigmoid(X @ w + b)``."""
    return sigmoid(raw_prediction(X, w, b))


def predict(X: ArrayLike, w: ArrayLike, b: ArrayLike) -> Floats:
    """1.0 where the probability is at least 0.5, otherwise 0.0."""
    return (predict_proba(X, w, b) >= 0.5).astype(np.float64)
