"""The cost and its gradient, written once for every loss and every kind of descent."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gdfast.reference._arrays import Floats, as_columns, as_parameters
from gdfast.reference._losses import Loss

ALL_ROWS = slice(None)


class Objective:
    """``J(w, b) = weighted mean of the losses + lambda_ / (2m) * sum(w**2)``.

    With ``scale`` it is the same function in other coordinates: ``X`` is z-scored, and ``w`` and
    ``b`` are those of the z-scored features. ``start`` and ``in_callers_units`` convert.
    """

    def __init__(
        self,
        loss: Loss,
        X: ArrayLike,
        y: ArrayLike,
        lambda_: float,
        sample_weight: ArrayLike | None,
        fit_intercept: bool = True,
        scale: bool = False,
    ) -> None:
        self.loss, self.lambda_, self.fit_intercept = loss, float(lambda_), fit_intercept
        self.is_weighted = sample_weight is not None
        self.X, self.y = as_columns(X), as_columns(y)
        self.n_rows, n_features = self.X.shape

        weight = as_columns(np.ones(self.n_rows) if sample_weight is None else sample_weight)
        self.relative_weight = weight / weight.mean()

        self.shift, self.spread = np.zeros(n_features), np.ones(n_features)
        if scale:
            self.shift, self.spread = _column_statistics(self.X, weight[:, 0], fit_intercept)
            self.X = (self.X - self.shift) / self.spread
        # The penalty stays on the caller's w, which is this one divided by the spread.
        self.ridge = lambda_ / weight.sum() / self.spread[:, None] ** 2

    def evaluate(
        self, w: Floats, b: Floats, rows: slice | NDArray[Any] = ALL_ROWS
    ) -> tuple[float, Floats, Floats]:
        """The mean loss over ``rows``, and ``dw`` and ``db`` of that mean plus the penalty."""
        X, weight = self.X[rows], self.relative_weight[rows]
        losses, slopes = self.loss(X @ w + b, self.y[rows])
        slopes = weight * slopes
        dw = X.T @ slopes / len(X) + self.ridge * w
        db = slopes.mean(axis=0) if self.fit_intercept else np.zeros_like(b)
        return float(np.sum(weight * losses)) / len(X), dw, db

    def penalty(self, w: Floats) -> float:
        return float(np.sum(self.ridge * w**2)) / 2

    def cost(self, w: Floats, b: Floats) -> float:
        mean_loss, _, _ = self.evaluate(w, b)
        return mean_loss + self.penalty(w)

    def start(self, w: ArrayLike | None, b: ArrayLike | None) -> tuple[Floats, Floats]:
        """The caller's ``w`` and ``b`` in this objective's coordinates."""
        w, b = as_parameters(w, b, self.X.shape[1], self.y.shape[1])
        return w * self.spread[:, None], b + self.shift @ w

    def in_callers_units(self, w: Floats, b: Floats) -> tuple[Floats, Floats]:
        """The inverse of ``start``, for one point or a path of them."""
        w = w / self.spread[:, None]
        return w, b - self.shift @ w


def _column_statistics(X: Floats, weight: Floats, centre: bool) -> tuple[Floats, Floats]:
    """Each column's weighted mean (0 unless ``centre``) and its root mean square about that."""
    shift = np.zeros(X.shape[1])
    if centre:
        # Averaging offsets from a row that counts leaves a constant column exactly zero.
        origin = X[np.argmax(weight)]
        shift = origin + np.average(X - origin, axis=0, weights=weight)
    spread = np.sqrt(np.average((X - shift) ** 2, axis=0, weights=weight))
    return shift, np.where(spread > 0, spread, 1.0)
