"""Plain stochastic descent: the same update, from one row or a mini-batch at a time."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._data import RAW, Block, Frame
from gdfast._data.moments import deviation
from gdfast._driver import Solver
from gdfast._inputs import settings
from gdfast._inputs.data import check_finite
from gdfast._losses import Loss
from gdfast._order import sample_order
from gdfast._problem import Problem, recentre
from gdfast._solvers import convergence
from gdfast._solvers.plain import advise, has_blown_up
from gdfast._types import Array, Schedule

DEFAULT_TOL = 1e-4
PATIENCE = 5  # epochs without improvement
CALL_WORK = 3e7  # multiplications between two looks at Ctrl-C
CAP_WORK = 2e10
WORK_PER_ROW = 100


class Sampling(NamedTuple):
    """Which rows each update sees."""

    order: str | None = None
    seed: int = 0
    batch_size: int = 1


class _Rule(NamedTuple):
    """All that an epoch needs to know. It travels to wherever the rows are."""

    loss: Loss
    alpha: float | Schedule
    l2: float
    fit_intercept: bool
    weight_factor: float
    frame: Frame
    sampling: Sampling


class _State(NamedTuple):
    theta: Array
    n_updates: int
    loss_sum: float


class StochasticDescent(Solver):
    unit = "epoch"

    def __init__(
        self,
        problem: Problem,
        start: Array,
        alpha: float | Schedule,
        count: int | None,
        tol: float | None,
        scale: bool,
        sampling: Sampling,
    ) -> None:
        data = problem.data
        self.problem, self.epoch = problem, 0
        self.initial_cost = problem.checked(problem.cost(start))
        self.known_cost: float | None = self.initial_cost
        self.centre, frame = None, RAW
        if scale:
            self.centre, mean_square = problem.spread()
            frame = problem.moments.frame(self.centre, 1 / deviation(mean_square), exact=True)
            start = recentre(start, self.centre)
            start[:, :-1] /= frame.scale
        self.state = _State(start, 0, 0.0)
        self.rule = _Rule(
            problem.loss,
            alpha,
            problem.penalty.l2,
            problem.fit_intercept,
            data.n_rows / data.total_weight,
            frame,
            sampling._replace(order=sampling.order or "shuffle"),
        )
        epoch_work = len(start) * (data.n_entries + WORK_PER_ROW * data.n_rows)
        self.cap = min(max(100, int(CAP_WORK / epoch_work)), 10_000)
        self.plateau = None
        if tol is not None or count is None:
            self.plateau = _Plateau(problem, DEFAULT_TOL if tol is None else tol, self)

    def advance(self, limit: int) -> Array:
        data, sampling, before = self.problem.data, self.rule.sampling, self.state
        block_seed = None if sampling.order == "cyclic" else hash((sampling.seed, self.epoch))
        state = before._replace(loss_sum=0.0)
        self.state = data.carry(partial(_visit, self.rule, self.epoch), state, block_seed)
        with np.errstate(over="ignore", invalid="ignore"):
            point = self.point()
        cost = self.state.loss_sum / data.n_rows + self.problem.penalty.value(point)
        # A last update can overflow after the last loss was met.
        if not math.isfinite(cost + float(np.einsum("kj,kj", point, point))):
            check_finite(data)
            self.state, self.status = before, "diverged"
            return np.empty(0)
        self.epoch, self.known_cost = self.epoch + 1, None
        if self.plateau and self.plateau.is_reached(cost, point):
            self.status = "converged"
        return np.array((cost,))

    def point(self) -> Array:
        if self.centre is None:
            return self.state.theta
        theta = self.state.theta.copy()
        theta[:, :-1] *= self.rule.frame.scale
        return recentre(theta, -self.centre)

    def cost(self) -> float:
        if self.known_cost is None:
            self.known_cost = self.problem.cost(self.point())
        return self.known_cost

    def is_unstable(self) -> bool:
        return has_blown_up(self.problem, self.state.theta, self)

    def advice(self) -> str:
        rule = self.rule
        norm = max(self.problem.data.map(_largest_row_norm, rule.frame)) * rule.weight_factor
        shrink = rule.l2 * (1 if rule.frame.scale is None else rule.frame.scale.max() ** 2)
        return advise(0.5 / (rule.loss.max_curvature * norm + shrink))


class _Plateau:
    """Tells when epochs no longer improve.

    A crawl does not improve much either. But its gradient keeps pointing the same way, whereas
    at the noise floor around a minimum one gradient says nothing of the next.
    """

    def __init__(self, problem: Problem, tol: float, solver: StochasticDescent) -> None:
        self.problem, self.tol, self.solver = problem, tol, solver
        self.gauge = convergence.gauge(problem, is_centred=False)
        self.floor = convergence.flat_enough(problem, 0, solver.initial_cost)
        self.best, self.idle = math.inf, 0
        self.last: tuple[Array, Array] | None = None

    def is_reached(self, cost: float, point: Array) -> bool:
        self.idle = 0 if cost < self.best * (1 - self.tol) - self.floor else self.idle + 1
        self.best = min(self.best, cost)
        if self.idle < PATIENCE:
            return False
        self.idle = 0
        with np.errstate(over="ignore", invalid="ignore"):
            gradient = self.gauge.standardise(self.problem.cost_and_gradient(point)[1])
        last, self.last = self.last, (point, gradient)
        if last is None:
            return False
        lasting = float(np.einsum("kj,kj", last[1], gradient)) / self.problem.loss.max_curvature
        # In a fixed order there is no noise, and a constant rate ends in a cycle near the minimum.
        is_cycle = not callable(self.solver.rule.alpha) and np.allclose(point, last[0], 1e-9, 0)
        return lasting / 2 <= self.tol * cost + self.floor or is_cycle


def _visit(rule: _Rule, epoch: int, block: Block, state: _State) -> _State:
    """One block's share of an epoch."""
    theta, n_updates, loss_sum = np.array(state.theta), state.n_updates, state.loss_sum
    if not block.n_rows:
        return state
    order, seed, batch_size = rule.sampling
    assert order is not None
    rows = sample_order(order, block.n_rows, seed + block.first_row, epoch)
    batch_size = min(batch_size, block.n_rows)
    is_dense_update = rule.l2 and rule.frame.scale is not None
    row_length = block.n_features if is_dense_update else block.n_entries / block.n_rows
    batch_work = batch_size * len(theta) * (row_length + WORK_PER_ROW)
    step = batch_size * max(1, int(CALL_WORK / batch_work))
    table = block.table(rule.frame)
    for first in range(0, block.n_rows, step):
        visits = rows[first : first + step]
        n_batches = -(-len(visits) // batch_size)
        loss_sum += _kernels.active.sample_updates(
            table,
            rule.loss,
            theta,
            visits,
            settings.rates(rule.alpha, n_updates, n_batches),
            batch_size,
            rule.l2,
            rule.weight_factor,
            rule.fit_intercept,
            block.n_threads,
        )
        n_updates += n_batches
    return _State(theta, n_updates, loss_sum)


def _largest_row_norm(block: Block, frame: Frame) -> float:
    return float(_kernels.active.largest_row_norm(block.table(frame)))
