"""Whether a passed learning rate is too large, and what to say if it is."""

import math
from collections.abc import Callable

import numpy as np

from gdfast._driver import Solver
from gdfast._problem import Problem
from gdfast._types import Array


def has_blown_up(problem: Problem, solver: Solver) -> bool:
    """Whether a run ends above twice the larger of its first cost and the cost at zero."""
    cost = solver.cost()
    return cost > 2 * solver.initial_cost and cost > 2 * problem.cost(np.zeros_like(solver.point()))


def advise(safe_rate: float) -> str:
    return (
        "The learning rate is too large for this data. Pass alpha=None to have it chosen, "
        f"or try alpha={safe_rate:.2g}"
    )


def largest_curvature(
    problem: Problem, metric: Array, gram_times: Callable[[Array], Array], steps: int
) -> float:
    """L, the largest curvature that a step can meet, from below, by Lanczos's method.

    `metric` is the factor on the step of each column of theta.
    """
    root = np.sqrt(metric)
    factor = problem.loss.max_curvature / problem.data.total_weight
    ridge = np.append(problem.penalty.l2 * metric[:-1], 0)
    vector = np.cos(np.arange(len(root))) + 0.1  # in no special direction
    vector /= _length(vector)
    size = min(steps, len(root))
    # Only the largest eigenvalue is wanted, so the vectors need not be kept orthogonal.
    projection, behind = np.zeros((size + 1, size + 1)), np.zeros_like(vector)
    for k in range(size):
        product = gram_times(root * vector)
        with np.errstate(over="ignore", invalid="ignore"):
            image = factor * root * product + ridge * vector - behind
            projection[k, k] = np.einsum("j,j", image, vector)
            image -= projection[k, k] * vector
            rest = _length(image)
        if k + 1 == size or not 1e-10 * projection[k, k] < rest < math.inf:
            break
        projection[k + 1, k] = rest
        behind, vector = rest * vector, image / rest
    return float(np.linalg.eigvalsh(projection)[-1]) if np.isfinite(projection).all() else 1e308


def _length(vector: Array) -> float:
    """The Euclidean norm, even where its square would overflow."""
    top = float(np.abs(vector).max())
    return top and top * math.sqrt(np.square(vector / top).sum())
