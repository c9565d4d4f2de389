"""The convergence test of runs with a passed learning rate. It has no units."""

from typing import NamedTuple

import numpy as np

from gdfast._problem import Problem
from gdfast._types import Array

ROUNDING = 1e-12  # relative to y; steps along a smaller gradient may vanish in the parameters
LAST_DIGIT = 1e-16


class Gauge(NamedTuple):
    """Measures gradients as they would be on z-scored features."""

    means: Array
    weights: Array

    def standardise(self, gradient: Array) -> Array:
        return (gradient - self.means * gradient[:, -1:]) * np.sqrt(self.weights)


def gauge(problem: Problem, is_centred: bool) -> Gauge:
    """The gauge for gradients taken on raw features, or on centred ones."""
    centre, mean_square = problem.spread()
    stiffness = mean_square + problem.penalty.l2 / problem.loss.max_curvature
    means, weights = np.zeros(len(centre) + 1), np.zeros(len(centre) + 1)
    np.divide(1.0, stiffness, out=weights[:-1], where=stiffness > 0.0)
    weights[-1] = problem.fit_intercept
    if not is_centred:
        means[:-1] = centre
    return Gauge(means, weights)


def flat_enough(
    problem: Problem, tol: float, initial_cost: float, rounding: float = ROUNDING
) -> float:
    """The squared length of a standardised gradient that counts as zero."""
    y = problem.target_moments
    variance: float = sum(y.variance.tolist())
    size = variance + sum(mean * mean for mean in y.mean.tolist()) or initial_cost
    return tol * tol * variance + rounding**2 * size
