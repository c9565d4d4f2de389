"""Gains that saturated rows hide.

Where every row is sure of its class, the loss has no curvature. A model built on it then drops
directions, or takes steps so long that their slope is all rounding. The gradient is still sound.
"""

import numpy as np

from gdfast import _kernels
from gdfast._solvers.quasi_newton.points import MAX_TRIALS, ROUNDING, Point
from gdfast._types import Array

MAX_CURVATURE = 0.5  # of log and softmax loss
GROWTH = 4


def review(here: Point, step: Array, enough: float) -> Point | None:
    """A point that is better by `enough`, if the model whose `step` promises less is unsound."""
    problem, inner = here.axes.problem, _kernels.active.inner
    mean, mean_square = problem.spread()
    bounds = MAX_CURVATURE * (mean_square + (here.axes.centre - mean) ** 2) + problem.penalty.l2
    bounds = np.append(np.maximum(bounds, 1e-300), MAX_CURVATURE)

    def move(rate: float) -> Array:
        """The step that those bounds on the curvature make safe, one weight at a time."""
        change = here.gradient * (-rate / bounds)
        if problem.penalty.l1:
            pull = rate * problem.penalty.l1 / bounds[:-1]
            change[:, :-1] -= np.clip(here.theta[:, :-1] + change[:, :-1], -pull, pull)
        return np.asarray(change)

    with np.errstate(all="ignore"):
        is_rounding = not ROUNDING * inner(np.abs(here.gradient).ravel(), np.abs(step)) <= enough
        if not (is_rounding or (move(1) ** 2 * bounds).max() > 20 * enough):
            return None
        best = here
        for trial in range(MAX_TRIALS):
            there = here.axes.at(here.theta + move(GROWTH**trial / here.theta.size))
            if not there.value <= best.value * (1 + 10 * ROUNDING):
                break
            best = there
    return best if best.value < here.value - enough else None
