"""A loss maps raw predictions ``x @ w + b`` and targets to its values and its slopes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gdfast.reference._arrays import Floats

Loss = Callable[[Floats, Floats], tuple[Floats, Floats]]


def squared_loss(raw_prediction: Floats, y: Floats) -> tuple[Floats, Floats]:
    """``(f - y)**2 / 2`` and ``f - y``."""
    residual = raw_prediction - y
    return residual**2 / 2, residual


def log_loss(raw_prediction: Floats, y: Floats) -> tuple[Floats, Floats]:
    """``-y log(p) - (1 - y) log(1 - p)`` and ``p - y``, where ``p = sigmoid(f)``."""
    # log(1 + exp(f)) - y f, arranged so that exp cannot overflow and so that the large terms
    # cancel exactly before a tiny loss is added to them.
    large_terms = np.maximum(raw_prediction, 0) - y * raw_prediction
    loss = large_terms + np.log1p(np.exp(-np.abs(raw_prediction)))
    return loss, sigmoid(raw_prediction) - y


def sigmoid(z: Floats) -> Floats:
    """``1 / (1 + exp(-z))``, without overflow."""
    small = np.exp(-np.abs(z))
    probability: Floats = np.where(z >= 0, 1.0, small) / (1 + small)
    return probability
