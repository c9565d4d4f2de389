"""The objective that every solver minimises."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._data import RAW, Data, Frame, passes
from gdfast._data.moments import Moments, feature_moments, target_moments
from gdfast._inputs.data import check_finite
from gdfast._inputs.values import LARGEST
from gdfast._losses import Loss
from gdfast._types import Array


class Penalty(NamedTuple):
    """l2 / 2 * sum(w**2) + l1 * sum(|w|). The intercept, last in theta, is never penalised."""

    l2: float = 0.0
    l1: float = 0.0

    @property
    def stiffness(self) -> float:
        """The mean square below which a column is kept from mattering."""
        return self.l2 + self.l1 * self.l1

    def value(self, theta: Array) -> float:
        w = theta[:, :-1]
        # einsum is silent about overflow, which callers find in the result, and wakes no BLAS.
        smooth = self.l2 / 2 * float(np.einsum("kj,kj", w, w)) if self.l2 else 0.0
        return smooth + self.l1 * float(np.abs(w).sum()) if self.l1 else smooth


class Problem:
    """The weighted mean of a loss over the data, plus a penalty."""

    def __init__(
        self, data: Data, loss: Loss, penalty: Penalty, fit_intercept: bool = True
    ) -> None:
        self.data, self.loss, self.penalty, self.fit_intercept = data, loss, penalty, fit_intercept
        self._origin: Problem | None = None
        self.lacks_outliers = False  # set on the `origin`, by a solver that has looked

    @property
    def origin(self) -> Problem:
        """The problem that holds what is known about the columns."""
        return self._origin or self

    def penalised(self, penalty: Penalty) -> Problem:
        """The same data and loss with another penalty. The two share their column moments."""
        other = Problem(self.data, self.loss, penalty, self.fit_intercept)
        other._origin = self.origin
        return other

    def cost(self, theta: Array, frame: Frame = RAW) -> float:
        total = self.data.sum(passes.loss_sum, self.loss, theta, frame)
        return total / self.data.total_weight + self.penalty.value(theta)

    def cost_and_gradient(self, theta: Array, frame: Frame = RAW) -> tuple[float, Array]:
        """The cost, and the gradient of all of it but the L1 term."""
        return self.from_sums(
            theta, *self.data.sum(passes.loss_and_gradient, self.loss, theta, frame)
        )

    def from_sums(self, theta: Array, total: float, gradient: Array) -> tuple[float, Array]:
        """`cost_and_gradient`, given the sum of the loss and its gradient."""
        gradient /= self.data.total_weight
        if self.penalty.l2:
            gradient[:, :-1] += self.penalty.l2 * theta[:, :-1]
        return total / self.data.total_weight + self.penalty.value(theta), gradient

    def checked(self, initial_cost: float) -> float:
        """The cost at a run's start. If that is not finite, the input is to blame."""
        if not math.isfinite(initial_cost):
            check_finite(self.data)
            raise ValueError("the cost at the start overflows float64: X, y, w or b is too large")
        return initial_cost

    @cached_property
    def moments(self) -> Moments:
        if self._origin is not None:
            return self._origin.moments
        moments = feature_moments(self.data)
        if not _kernels.active.is_within(moments.variance, LARGEST):
            check_finite(self.data)
            raise ValueError("X is too large to scale: the squares of its values overflow float64")
        return moments

    @cached_property
    def target_moments(self) -> Moments:
        return target_moments(self.data)

    def spread(self) -> tuple[Array, Array]:
        """Each column's centre and its mean square about that. Without an intercept to absorb
        it, nothing can be centred.
        """
        return self.moments.about(self.fit_intercept)


def recentre(theta: Array, centre: Array) -> Array:
    """The same model for the features x - centre. A negative centre leads back."""
    moved = theta.copy()
    for row in moved:
        row[-1] = row.item(-1) + _kernels.active.inner(row[:-1], centre)
    return moved
