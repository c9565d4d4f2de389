"""Separable classes, whose cost falls for ever as the weights grow."""

import numpy as np

from gdfast._data import Block, passes
from gdfast._problem import Problem
from gdfast._types import Array


def may_separate(problem: Problem, totals: Array) -> bool:
    """Given the weight of each class. A penalty leaves only the intercept free to grow."""
    return not any(problem.penalty) or (problem.fit_intercept and np.count_nonzero(totals) == 1)


def separates(problem: Problem, theta: Array) -> bool:
    """Whether the free, unpenalised part of theta puts every row on its own class's side."""
    direction = theta.copy()
    direction[:, :-1] *= not any(problem.penalty)
    direction[:, -1] *= problem.fit_intercept
    return all(problem.data.map(_classifies_all, direction))


def _classifies_all(block: Block, theta: Array) -> bool:
    assert block.targets is not None
    z, y = passes.predictions(block, theta)[0], block.targets[0]
    if len(theta) == 1:
        right = (z[0] > 0) & (y == 1) | (z[0] < 0) & (y == 0)
    else:
        own = np.take_along_axis(z, y[None].astype(np.intp), 0)
        right = (z >= own).sum(axis=0) == 1
    return bool(right.all() if block.weights is None else right[block.weights > 0].all())
