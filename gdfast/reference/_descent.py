"""The two textbook loops. Each yields ``(w, b, cost)`` after every iteration or epoch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gdfast._order import sample_order
from gdfast.reference._arrays import Floats
from gdfast.reference._objective import Objective

Alpha = float | Callable[[NDArray[Any]], ArrayLike]
Steps = Iterator[tuple[Floats, Floats, float]]


def batch_steps(objective: Objective, w: Floats, b: Floats, alpha: Alpha, iters: int) -> Steps:
    """The cost yielded is the one after the update."""
    _, dw, db = objective.evaluate(w, b)
    for rate in _rates(alpha, 0, iters):
        w, b = w - rate * dw, b - rate * db
        mean_loss, dw, db = objective.evaluate(w, b)
        yield w, b, mean_loss + objective.penalty(w)


def stochastic_steps(
    objective: Objective,
    w: Floats,
    b: Floats,
    alpha: Alpha,
    epochs: int,
    batch_size: int,
    order: str,
    seed: int,
) -> Steps:
    """The cost yielded is the mean loss met during the epoch, plus the penalty at its end."""
    n_rows = objective.n_rows
    for epoch in range(epochs):
        rows = sample_order(order, n_rows, seed, epoch)
        batches = [rows[first : first + batch_size] for first in range(0, n_rows, batch_size)]
        rates = _rates(alpha, epoch * len(batches), len(batches))
        loss_met = 0.0
        for batch, rate in zip(batches, rates, strict=True):
            mean_loss, dw, db = objective.evaluate(w, b, batch)
            w, b = w - rate * dw, b - rate * db
            loss_met += mean_loss * len(batch)
        yield w, b, loss_met / n_rows + objective.penalty(w)


def _rates(alpha: Alpha, first_update: int, count: int) -> Floats:
    updates = np.arange(first_update, first_update + count)
    return np.full(count, alpha(updates) if callable(alpha) else alpha, dtype=np.float64)
