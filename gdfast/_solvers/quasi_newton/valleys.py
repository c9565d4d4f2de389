"""Gains that lie along a narrow valley, between columns such as two timestamps seconds apart.

A Hessian squares the valley's width, which rounding then hides, and a diagonal never sees it. QR
factors of the columns themselves keep twice the digits.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels
from gdfast._data import Block, Frame, passes
from gdfast._data.columns import dense_columns, triangle
from gdfast._losses import Loss
from gdfast._solvers.quasi_newton import hessian
from gdfast._solvers.quasi_newton.guesses import Guess
from gdfast._solvers.quasi_newton.points import Point
from gdfast._types import Array

STIFF = 1e6  # beside the penalty, which widens the valleys of lesser columns
SHARP = 1e-11  # a guess that leaves each column this share of its curvature misses no valley
NARROWEST, WIDEST = 1e-13, 1e-2  # relative to the columns; a narrower valley is rounding
APART = 1e-2  # the share of its curvature that each column has to itself
MAX_COLUMNS = 32
SAMPLE_ROWS = 1024


class Valleys(NamedTuple):
    """Directions among a few columns, each of unit curvature, that a guess takes for too steep."""

    columns: NDArray[np.intp]
    directions: Array

    def solve(self, gradient: Array) -> Array:
        step = np.zeros_like(gradient)
        step[:, self.columns] = gradient[:, self.columns] @ self.directions.T @ self.directions
        return step.ravel()


def find(here: Point, guess: Guess) -> Valleys | None:
    """The valleys among the stiffest columns, unless the guess is known to miss none."""
    problem, theta, l2 = here.axes.problem, here.theta, here.axes.problem.penalty.l2
    data, mean_square = problem.data, problem.spread()[1]
    columns = np.flatnonzero(mean_square > STIFF * problem.penalty.stiffness)
    if len(columns) < 2 or guess.sharpness > SHARP:
        return None
    columns = columns[np.argsort(-mean_square[columns])[:MAX_COLUMNS]]
    step, centre = hessian.sample_step(data, SAMPLE_ROWS), here.axes.centre[columns]
    sampling = problem.loss, theta, here.axes.frame, step, columns, centre
    side = len(columns) + problem.fit_intercept
    if _are_apart(data.sum(_products, *sampling)[:side, :side].copy()):
        return None
    root = data.reduce(triangle, _root, *sampling)
    root[:, -1] *= problem.fit_intercept
    penalty = np.sqrt(l2) * np.eye(len(columns), len(columns) + 1)
    root, columns = np.vstack((root / np.sqrt(data.total_weight), penalty)), np.append(columns, -1)

    sizes = np.linalg.norm(root, axis=0)
    sizes[sizes < 1e-150] = np.inf
    _, widths, directions = np.linalg.svd(root / sizes, full_matrices=False)
    is_valley = (widths > NARROWEST) & (widths < WIDEST)
    directions = directions[is_valley] / sizes / widths[is_valley, None]
    return Valleys(columns, directions) if is_valley.any() else None


def follow(here: Point, valleys: Valleys, enough: float) -> Point | None:
    """A point that is better by about `enough`, from a Newton step along the valleys."""
    slopes = here.gradient.copy()
    slopes[:, :-1] += here.axes.problem.penalty.l1 * np.sign(here.theta[:, :-1])
    move = -valleys.solve(slopes)
    slope = here.slope(move)
    found = here.search(move, slope) if slope < -enough else None
    return found[1] if found and found[1].value < here.value - enough / 10 else None


def _are_apart(products: Array) -> bool:
    """Whether the columns plainly have no valley. It spares LAPACK, and its large buffer."""
    floors = APART * products.diagonal()
    return len(_kernels.active.pivoted_cholesky(products, floors, 1)[1]) == len(products)


def _products(block: Block, *sampling: Any) -> Array:
    return passes.gram(Block(_sample(block, *sampling), None, None, 1))


def _root(block: Block, *sampling: Any) -> Array:
    return triangle(_sample(block, *sampling))


def _sample(
    block: Block,
    loss: Loss,
    theta: Array,
    frame: Frame,
    step: int,
    columns: NDArray[np.intp],
    centre: Array,
) -> Array:
    """A, where A'A is the Hessian of those columns and the intercept, from every `step`-th row."""
    block = hessian.thinned(block, step)
    values = np.column_stack((dense_columns(block, columns) - centre, np.ones(block.n_rows)))
    curvatures = hessian.curvatures_of(block, loss, theta, frame).mean(axis=0)
    return np.asarray(values * np.sqrt(curvatures)[:, None])
