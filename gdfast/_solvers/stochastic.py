"""Plain stochastic descent: the same update, from one row or a mini-batch at a time."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from gdfast._data import RAW
from gdfast._data.moments import deviation
from gdfast._driver import Solver
from gdfast._inputs import settings
from gdfast._inputs.data import check_finite
from gdfast._problem import Problem, recentre
from gdfast._solvers import budget, convergence
from gdfast._solvers.advice import working_rate
from gdfast._solvers.epochs import (
    Rule,
    Sampling,
    State,
    cost_met,
    row_major,
    run_epochs,
    starting_cost,
)
from gdfast._solvers.stability import advise, has_blown_up
from gdfast._types import Array, Schedule

DEFAULT_TOL = 1e-4
PATIENCE = 5  # epochs without improvement
CAP_WORK = 2e10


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
        self.problem, self.alpha, self.epoch = problem, alpha, 0
        self.initial_cost = starting_cost(problem, start)
        self.known_cost: float | None = None
        self.centre, frame = None, RAW
        if scale:
            self.centre, mean_square = problem.spread()
            self.scale = 1 / deviation(mean_square)
            frame = problem.moments.frame(self.centre, self.scale, exact=True)
            start = recentre(start, self.centre)
            start[:, :-1] /= self.scale
        self.start = self.state = State(start)
        self.rule = Rule(
            problem.loss,
            partial(settings.rates, alpha),
            problem.penalty,
            problem.fit_intercept,
            sampling,
            data.n_rows / data.total_weight,
            frame,
        )
        self.rows = row_major(data, self.rule)
        if count is None:
            epoch_work = len(start) * data.n_rows * budget.visit_work(data.n_entries / data.n_rows)
            self.cap = min(max(100, int(CAP_WORK / epoch_work)), 10_000)
        self.plateau = None
        if tol is not None or count is None:
            self.plateau = _Plateau(problem, DEFAULT_TOL if tol is None else tol, self)

    def advance(self, limit: int) -> Array:
        if self.plateau:  # it cannot be reached sooner
            limit = min(limit, PATIENCE - self.plateau.idle)
        self.state, records = run_epochs(self.rows, self.rule, self.state, self.epoch, limit)
        if not records:
            check_finite(self.rows)
            self.status = "diverged"
        costs = [cost_met(epoch, self.rows.n_rows) for epoch in records]
        self.epoch, self.known_cost = self.epoch + len(costs), None
        if self.plateau and any(map(self.plateau.is_reached, costs)):
            self.status = "converged"
        return np.array(costs)

    def point(self) -> Array:
        return self._unscaled(self.state.theta)

    def _unscaled(self, theta: Array) -> Array:
        if self.centre is None:
            return theta
        theta = theta.copy()
        theta[:, :-1] *= self.scale
        return recentre(theta, -self.centre)

    def cost(self) -> float:
        if self.known_cost is None:
            self.known_cost = self.problem.cost(self.point())
            if not math.isfinite(self.known_cost):  # there may be rows that no epoch has read
                check_finite(self.rows)
        return self.known_cost

    def is_unstable(self) -> bool:
        return has_blown_up(self.problem, self)

    def advice(self) -> str:
        def cost(theta: Array) -> float:
            return self.problem.cost(self._unscaled(theta))

        return advise(working_rate(self.rows, self.rule, self.start, cost))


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

    def is_reached(self, cost: float) -> bool:
        self.idle = 0 if cost < self.best * (1 - self.tol) - self.floor else self.idle + 1
        self.best = min(self.best, cost)
        if self.idle < PATIENCE:
            return False
        self.idle, point = 0, self.solver.point()
        with np.errstate(over="ignore", invalid="ignore"):
            gradient = self.gauge.standardise(self.problem.cost_and_gradient(point)[1])
        last, self.last = self.last, (point, gradient)
        if last is None:
            return False
        lasting = float(np.einsum("kj,kj", last[1], gradient)) / self.problem.loss.max_curvature
        # In a fixed order there is no noise, and a constant rate ends in a cycle near the minimum.
        is_cycle = not callable(self.solver.alpha) and np.allclose(point, last[0], 1e-9, 0)
        return lasting / 2 <= self.tol * cost + self.floor or is_cycle
