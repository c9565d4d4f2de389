"""Gains that an outlier hides.

Once a far row is fitted it costs nothing, but its curvature can still dwarf that of all the others
in its column. Steps then leave that weight alone, and the run seems to have converged.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block, Frame, passes
from gdfast._data.moments import Moments, block_moments
from gdfast._data.passes import Link
from gdfast._inputs.ranges import refuse_outlier, share_a_row
from gdfast._losses import SOFTMAX, Loss
from gdfast._problem import Problem
from gdfast._solvers.quasi_newton import hessian
from gdfast._solvers.quasi_newton.points import ROUNDING, Point
from gdfast._types import Array

SETTLED = 1e-3  # of the mean chance of error; a row with less counts as fitted
LIMP = 1e-3  # of a column's mean square; if unsettled rows have less, outliers may hold the rest
LOOSE = 1e-4  # accuracy, in units of one row's share of the cost
VISIBLE = 1e-21  # the square of a usual value beside that of an outlier
SAMPLE_ROWS = 512
MAX_TRIALS = 32


def may_matter(problem: Problem, accuracy: float) -> bool:
    """Whether one row could be far enough out, beside the penalty, to hide a gain that matters."""
    largest = float(problem.spread()[1].max(initial=0)) * problem.data.n_rows
    is_cleared = problem.origin.lacks_outliers
    return not is_cleared and 100 * largest * accuracy > problem.penalty.stiffness


def unsettled(problem: Problem, theta: Array, frame: Frame, step: int = 1) -> Moments:
    """The moments of the rows that are not yet fitted, or of every `step`-th one."""
    return problem.data.reduce(Moments.merge, _moments, problem.loss, theta, frame, step)


def review(here: Point, accuracy: float, enough: float) -> tuple[Point | None, float]:
    """A point that is better by about `enough`, and the accuracy that the run can be trusted at."""
    problem, theta, frame = here.axes.problem, here.theta, here.axes.frame
    # An outlier that is not yet settled shows by its absence, from one of two samples at least.
    step = hessian.sample_step(problem.data, SAMPLE_ROWS)
    samples = [unsettled(problem, theta, frame, step + more) for more in (2, 4)]
    (first, first_varies), (second, second_varies) = (_shares(problem, rows) for rows in samples)
    if min(first.min(), second.min()) >= LIMP:
        problem.origin.lacks_outliers = all(_feel_all(problem, rows) for rows in samples)
        return None, accuracy
    rows = unsettled(problem, theta, frame)
    shares, varies = _shares(problem, rows)
    looseness = accuracy * problem.data.n_rows
    far = LIMP if looseness > LOOSE else LIMP**2
    looks_far = (first < far) & first_varies | (second < far) & second_varies
    if looseness > LOOSE**2 and accuracy > ROUNDING and (looks_far & (shares >= LIMP)).any():
        return None, max(min(looseness, LOOSE) / 100 / problem.data.n_rows, ROUNDING)
    problem.origin.lacks_outliers = _feel_all(problem, rows) and not looks_far.any()
    columns = np.flatnonzero((shares < LIMP) & varies)
    better, is_blocked = _release(here, rows, columns, enough) if len(columns) else (None, False)
    return better, ROUNDING if is_blocked else accuracy


def _shares(problem: Problem, rows: Moments) -> tuple[Array, NDArray[np.bool_]]:
    """The share of each column's mean square that is felt in some rows, and whether it is any."""
    squares, stiffness = rows.about(problem.fit_intercept)[1], problem.penalty.stiffness + 1e-300
    return (squares + stiffness) / (problem.spread()[1] + stiffness), squares > 0


def _feel_all(problem: Problem, rows: Moments) -> bool:
    """Whether those rows show that no column is limp, whatever the penalty."""
    return bool((rows.about(problem.fit_intercept)[1] >= LIMP * problem.spread()[1]).all())


def _release(
    here: Point, rows: Moments, columns: NDArray[np.intp], enough: float
) -> tuple[Point | None, bool]:
    """Try a Newton step on each of the columns, as if the fitted rows were not there.

    A step fails if it brings an outlier back, which then bounds that weight. That proves a minimum,
    unless one row bounds several weights. They might gain by moving together, and count as blocked.
    """
    problem, here = here.axes.problem, here.on(here.axes.towards(rows))
    data, (l2, l1), arguments = problem.data, problem.penalty, (here.theta, here.axes.frame)
    squares = rows.about(problem.fit_intercept)[1][columns]
    curvatures = squares * rows.weight / data.total_weight + l2
    slopes = data.sum(_gradient, problem.loss, *arguments)[:, columns] / data.total_weight
    slopes += l2 * here.theta[:, columns]
    slopes -= np.clip(slopes, -l1, l1)
    gains = np.square(slopes / np.sqrt(2 * curvatures + 1e-300)).sum(axis=0)
    if not gains.max() > enough:
        return None, False
    felt = data.reduce(Moments.merge, hessian.diagonal, problem.loss, *arguments)
    all_curvatures = felt.about(problem.fit_intercept)[1][columns] * felt.weight / data.total_weight
    is_masked = all_curvatures > 10 * curvatures
    tried = [j for j in np.argsort(-gains) if is_masked[j] and gains[j] > enough][:MAX_TRIALS]
    # A stale guess can mask a column too.
    others = [j for j in np.argsort(-gains) if not is_masked[j] and gains[j] > enough][:2]
    for j in tried + others:
        for share in (1, 0.1):
            theta = here.theta.copy()
            theta[:, columns[j]] -= share * slopes[:, j] / curvatures[j]
            there = here.axes.at(theta)
            if there.value < here.value - enough / 10:
                return there, False
        if j in others and (nearer := _retreat(here, columns[j])):
            return nearer, False
    masked = columns[is_masked]
    if not tried or (len(here.theta) == 1 and not share_a_row(data, masked, problem.spread()[1])):
        return None, False
    # Short of this, a run at full accuracy sees past the outliers by itself.
    visible = (squares + problem.penalty.stiffness) / (VISIBLE * data.n_rows)
    for j in tried:
        if problem.spread()[1][columns[j]] > visible[j]:
            refuse_outlier(columns[j])
    return None, True


def _retreat(here: Point, column: int) -> Point | None:
    """Shrink a column's weights until its outlier is about to cost something.

    One that was overshot has no curvature left, so every step runs into it unawares.
    """

    def shrunk(power: float) -> Point | None:
        theta = here.theta.copy()
        theta[:, column] *= math.exp(-power)
        there = here.axes.at(theta)
        return there if there.value <= here.value * (1 + 100 * ROUNDING) else None

    low, high = 0.2, 500.0
    best = shrunk(low)
    if best is None or shrunk(high):
        return None
    while high - low > 0.05:
        middle = (low + high) / 2
        if there := shrunk(middle):
            low, best = middle, there
        else:
            high = middle
    return best


def _errors(block: Block, loss: Loss, theta: Array, frame: Frame) -> Array:
    """Each row's weight times its chance of a wrong class, or zero if it is settled."""
    assert block.targets is not None
    y = block.targets[0]
    if loss == SOFTMAX:
        p = passes.predictions(block, theta, Link.NORMALISED, frame)[0]
        errors = 1 - p[y.astype(np.intp), np.arange(len(y))]
    else:
        no, yes = passes.predictions(block, theta, Link.BOTH_SIGMOIDS, frame)[0]
        errors = y * no + (1 - y) * yes
    weighted: Array = errors if block.weights is None else errors * block.weights
    weighted[errors * block.total_weight < SETTLED * weighted.sum()] = 0
    return weighted


def _moments(block: Block, loss: Loss, theta: Array, frame: Frame, step: int) -> Moments:
    block = hessian.thinned(block, step)
    return block_moments(hessian.reweighted(block, _errors(block, loss, theta, frame)))


def _gradient(block: Block, loss: Loss, theta: Array, frame: Frame) -> Array:
    weights = np.sign(_errors(block, loss, theta, frame))
    weights *= 1 if block.weights is None else block.weights
    return passes.loss_and_gradient(hessian.reweighted(block, weights), loss, theta, frame)[1]
