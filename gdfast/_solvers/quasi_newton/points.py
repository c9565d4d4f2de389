"""Points with their cost and gradient, on centred columns. Centring changes only the intercept."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._data import Frame, passes
from gdfast._data.moments import MAX_OFFSET, Moments
from gdfast._problem import Problem, recentre
from gdfast._types import Array

ROUNDING = 1e-15  # in a cost, relative to it
FAR = 10  # deviations
MAX_TRIALS = 40  # of a line search


class Axes:
    """The problem on the columns x - centre."""

    def __init__(
        self, problem: Problem, shape: tuple[int, ...], centre: Array, exact: bool = False
    ) -> None:
        self.problem, self.shape, self.centre, self.n_passes = problem, shape, centre, 0
        moments = problem.moments
        self.frame = moments.frame(centre, exact=exact or not problem.data.is_sparse)
        if problem.fit_intercept:
            quick = self.frame if exact else moments.frame(centre)
        else:  # Centre timestamps and add their means back, so that all rows round alike.
            is_far = moments.full & (moments.mean**2 > MAX_OFFSET**2 * moments.variance)
            shift = np.where(is_far & (moments.variance > 0), moments.mean, 0)
            quick = Frame(shift, None, -shift) if shift.any() else self.frame
        self.sums = passes.objective(problem.data, problem.loss, shape, quick)

    def at(self, theta: Array) -> Point:
        self.n_passes += 1
        value, gradient = self.problem.from_sums(theta, *self.sums(theta))
        if not self.problem.fit_intercept:
            gradient[:, -1] = 0
        return Point(self, theta, value, gradient)

    def towards(self, rows: Moments) -> Axes:
        """Axes centred on the rows that still matter, in the columns where those are far away.

        An outlier drags a column's mean away. Once that row is fitted, the others see a column
        so like the intercept's that rounding hides the difference.
        """
        is_far = (rows.mean - self.centre) ** 2 > FAR**2 * rows.variance
        is_far &= rows.variance > 0
        if not (self.problem.fit_intercept and is_far.any()):
            return self
        axes = Axes(self.problem, self.shape, np.where(is_far, rows.mean, self.centre), exact=True)
        axes.n_passes = self.n_passes
        return axes


class Point(NamedTuple):
    axes: Axes
    theta: Array
    value: float
    gradient: Array  # of all but the L1 term

    def uncentred(self) -> Array:
        return recentre(self.theta, -self.axes.centre)

    def on(self, axes: Axes) -> Point:
        """The same model on other axes."""
        if axes is self.axes:
            return self
        return axes.at(recentre(self.theta, axes.centre - self.axes.centre))

    def slope(self, step: Array, gradient: Array | None = None) -> float:
        """The change in cost along a flat step, with its smooth part taken as linear."""
        kernels, l1 = _kernels.active, self.axes.problem.penalty.l1
        slope = kernels.inner((self.gradient if gradient is None else gradient).ravel(), step)
        return float(slope + l1 * kernels.l1_change(self.theta, step) if l1 else slope)

    def search(self, step: Array, slope: float) -> tuple[Array, Point] | None:
        """Back off from a flat step until the cost falls. Return what is left, and its end."""
        for _ in range(MAX_TRIALS if slope < 0 else 0):
            there = self.axes.at(self.theta + step.reshape(self.theta.shape))
            rise = there.value - self.value
            if rise < 0 and rise <= 1e-4 * slope:
                return step, there
            if -slope <= 10 * ROUNDING * self.value:
                break
            share = 1e-3
            if -slope <= 1e3 * self.value and rise < math.inf:
                share = _cubic_minimum(rise, slope, self.slope(step, there.gradient))
            step, slope = share * step, share * slope
        return None


def _cubic_minimum(rise: float, first_slope: float, last_slope: float) -> float:
    """Where to try next along a step that failed, given the slopes at its two ends."""
    bend = first_slope + last_slope - 3 * rise
    root = math.sqrt(max(bend * bend - first_slope * last_slope, 0))
    span = last_slope - first_slope + 2 * root
    return min(max(1 - (last_slope + root - bend) / span, 0.02), 0.8) if span > 0 else 0.5
