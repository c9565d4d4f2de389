"""The coordinates in which dual steps are taken."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Frame
from gdfast._problem import Problem
from gdfast._types import Array

MIN_COLUMNS = 128  # with fewer, a check of them all is cheap
MAX_LOOSE = 64


class Axes(NamedTuple):
    """The features are x - shift."""

    shift: Array
    mean_square: Array  # of each feature
    units: Array  # the same for each parameter, with 1 where there is no spread
    ridge: Array  # the L2 penalty on each parameter, against the sum of the losses
    frame: Frame
    loose: NDArray[np.intp]  # the parameters that the penalty hardly holds, the intercept last


def column_axes(problem: Problem) -> Axes:
    """The columns, centred where that matters and keeps sparse rows sparse."""
    centre, mean_square = problem.spread()
    is_shifted = problem.moments.full & (centre**2 > mean_square)
    shift = np.where(is_shifted, centre, 0.0)
    frame = Frame(shift if is_shifted.any() else None)
    mean_square = mean_square + (centre - shift) ** 2
    units = np.append(np.where(mean_square > 0, mean_square, 1.0), 1.0)
    return Axes(shift, mean_square, units, ridge_of(problem), frame, _loose(problem, mean_square))


def _loose(problem: Problem, mean_square: Array) -> NDArray[np.intp]:
    """A few raw columns may each outweigh all of many others, such as words, together."""
    n = len(mean_square)
    most = min(n // 16, MAX_LOOSE)
    if n < MIN_COLUMNS or problem.penalty.l1:
        return np.array([n])
    bulk = np.partition(mean_square, n - most)[: n - most].sum()
    return np.append(np.flatnonzero(mean_square > (bulk or np.inf))[:most], n)


def ridge_of(problem: Problem) -> Array:
    ridge = np.full(problem.data.n_features + 1, problem.penalty.l2 * problem.data.total_weight)
    ridge[-1] = 0
    return ridge
