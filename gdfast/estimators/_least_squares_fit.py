"""From the settings of `Ridge` and `LinearRegression` to the least-squares solvers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block, Data, memory
from gdfast._data.columns import with_targets
from gdfast._driver import Watch, drive
from gdfast._losses import SQUARED
from gdfast._problem import Penalty, Problem
from gdfast._solvers import least_squares
from gdfast._solvers.least_squares.positive import ProjectedGradients, nonnegative_minimiser
from gdfast._solvers.least_squares.summary import Summary, keep_rows, summarise
from gdfast._types import Array
from gdfast.estimators._base import report

DEFAULT_TOL = 1e-4  # the objective ends within its square of the minimum
MATRIX_COPIES = 6  # alive at once while a summary is made
MAX_SUMMARISED = {"dense": 2048, "sparse": 512}  # features; more cost far more than a fit
NEGLIGIBLE_SIZE = 128  # numbers that weigh no more than the rest of a pickle


class Request(NamedTuple):
    """An estimator's settings, checked."""

    alphas: list[float]  # one for all targets, or one for each
    fit_intercept: bool
    positive: bool
    tol: float | None
    max_iter: int | None = None
    cutoff: float | None = None  # singular values below this share of the largest count as zero


class Solution(NamedTuple):
    """The result for some of the targets."""

    theta: Array
    history: Array
    root: Array | None = None  # it has the singular values of the centred, weighted X
    n_iter: NDArray[Any] | None = None  # of each target, if they were fitted apart


def fit(data: Data, request: Request) -> tuple[Solution, Summary | None]:
    """The solution, and a summary for `partial_fit` if that is far smaller than the rows."""
    n, alpha, is_wide = data.n_features, min(request.alphas), least_squares.is_wide(data)
    is_small = n <= MAX_SUMMARISED["sparse" if data.is_sparse else "dense"]
    room = max(data.n_entries / 2, NEGLIGIBLE_SIZE)
    keeps, summary = data.n_rows > n and n * (n + data.n_targets) <= room, None
    if request.positive:
        if is_small and is_wide and not any(request.alphas):
            assert isinstance(data, Block)
            summary = keep_rows(data, request.fit_intercept)
        elif is_small:
            summary = summary_of(data, request)
    elif (keeps and is_small) or (not is_wide and least_squares.is_direct(data, alpha)):
        summary = summary_of(data, request)
    solution = solve(data, request, summary)
    if keeps:
        return solution, summary
    return solution._replace(root=None) if data.is_sparse else solution, None


def summary_of(data: Data, request: Request, earlier: Summary | None = None) -> Summary:
    require_room(data)
    intercept = None if request.fit_intercept else np.zeros(data.n_targets)
    return summarise(data, min(request.alphas), intercept, earlier)


def require_room(data: Data) -> None:
    """Refuse data whose summary memory could not hold."""
    if data.n_features > least_squares.AFFORDABLE:
        size = 8 * MATRIX_COPIES * data.n_features**2
        if size > 4 * memory.allowance():
            raise ValueError(
                f"an exact fit of {data.n_features:,} features needs {size / 1e9:,.0f} GB of "
                "memory, more than there is. SGDRegressor needs only a few vectors."
            )


def solve(data: Data, request: Request, summary: Summary | None) -> Solution:
    """The solution for all the targets, from the summary if there is one."""
    alphas, k = request.alphas, data.n_targets
    if len(alphas) not in (1, k):
        raise ValueError(
            f"Number of targets and number of penalties do not correspond: {len(alphas)} != {k}"
        )
    one_by_one = request.positive and summary is None
    if k == 1 or (len(set(alphas)) == 1 and not one_by_one):
        if summary is None:
            return _by_passes(data, request, alphas[0])
        return _from_summary(summary, request, data.n_threads)

    each = np.broadcast_to(alphas, k)
    keys = np.arange(k) if one_by_one else each
    theta, histories = np.empty((k, data.n_features + 1)), []
    n_iter = np.empty(k, int)
    for key in np.unique(keys):
        which = np.flatnonzero(keys == key)
        alpha = float(each[which[0]])
        if summary is None:
            part = _by_passes(data.transform(with_targets, which), request, alpha)
        else:
            own = summary.for_targets(which, alpha, data.n_threads)
            part = _from_summary(own, request, data.n_threads)
        theta[which], n_iter[which] = part.theta, len(part.history)
        histories.append(part.history)
    length = max(map(len, histories))
    total = sum(np.pad(costs, (0, length - len(costs)), "edge") for costs in histories)
    return Solution(theta, np.asarray(total), n_iter=n_iter)


def _from_summary(summary: Summary, request: Request, n_threads: int) -> Solution:
    factor, n = summary.factor, summary.factor.n_features
    if request.positive:
        theta = summary.theta(nonnegative_minimiser(factor, n_threads))
        return Solution(theta, np.array([summary.costs(theta)[0]]))
    root = factor.rows[:, :n]
    if request.cutoff and (kept := _truncated(root, request.cutoff)):
        left, values, right = kept
        theta = summary.theta(factor.rows[:, n:].T @ left / values @ right)
        return Solution(theta, np.array([summary.costs(theta)[0]]), root)
    theta = summary.minimiser()
    return Solution(theta, np.array([summary.costs(theta)[1]]), root)


def _by_passes(data: Data, request: Request, alpha: float) -> Solution:
    problem = Problem(data, SQUARED, Penalty(alpha / data.total_weight), request.fit_intercept)
    start, root = np.zeros((data.n_targets, data.n_features + 1)), None
    tol = DEFAULT_TOL if request.tol is None else request.tol
    if request.positive:
        solver: Any = ProjectedGradients(problem, start, tol)
    elif alpha or data.is_sparse or not least_squares.is_wide(data):
        solver = least_squares.solver(problem, start, None, tol)
    elif (space := least_squares.row_space(problem, start[:, -1])) is None:
        summary = summary_of(data, request._replace(alphas=[alpha]))
        return _from_summary(summary, request, data.n_threads)
    else:
        root = space.root()
        if request.cutoff and (kept := _truncated(root, request.cutoff)):
            _, values, right = kept
            w = space.combine(space.targets @ right.T / values**2 @ right)
            theta = space.theta(w, problem.spread()[0])
            return Solution(theta, np.array([problem.cost(theta)]), root)
        solver = least_squares.by_rows(space, start, tol)
    solver.cap = request.max_iter or solver.cap
    run = drive(solver, None, Watch(progress=False), lambda run: run, report)
    return Solution(run.point, run.history if len(run.history) else np.array([run.cost]), root)


def _truncated(root: Array, cutoff: float) -> tuple[Array, Array, Array] | None:
    """The singular triplets that pass the cutoff, or None if they all do."""
    left, values, right = np.linalg.svd(root, full_matrices=False)
    kept = values > cutoff * values.max(initial=0)
    return None if kept.all() else (left[:, kept], values[kept], right[kept])
