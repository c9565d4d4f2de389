"""Runs the descent kernel, and tells whether it has converged or is unstable."""

import math
import sys
from functools import cached_property

import numpy as np

from gdfast import _kernels
from gdfast._data import RAW
from gdfast._data.moments import deviation
from gdfast._driver import Solver
from gdfast._inputs import settings
from gdfast._problem import Problem, recentre
from gdfast._solvers import convergence
from gdfast._solvers.plain.routes import ColumnRoute, Route, RowRoute
from gdfast._solvers.stability import advise, has_blown_up, largest_curvature
from gdfast._types import Array, Schedule

DEFAULT_TOL = 1e-8
CHUNK_WORK = 10**8  # multiplications between two looks at Ctrl-C
MAX_CHUNK = 2**16  # iterations
CAP_WORK = 1e11


class PlainDescent(Solver):
    def __init__(
        self,
        problem: Problem,
        start: Array,
        alpha: float | Schedule,
        count: int | None,
        tol: float | None,
        scale: bool,
    ) -> None:
        self.problem, self.alpha, self.rate = problem, alpha, 0.0
        self.end = count if tol is None else None  # where no gradient is needed
        self.centre, self.scales, frame = None, None, RAW
        by_columns = ColumnRoute.pays(problem, len(start), count)
        if scale:
            # A step on z-scored features is a step on centred ones, divided by their variance.
            self.centre, mean_square = problem.spread()
            self.scales = deviation(mean_square) ** -2
            frame = problem.moments.frame(self.centre, exact=by_columns)
            start = recentre(start, self.centre)

        self.route: Route
        if by_columns:
            self.route = ColumnRoute(problem, start, frame)
        elif self.end and not scale and RowRoute.pays(problem, len(start), self.end):
            self.route = RowRoute(problem, start)  # it has no gradient in w to test
        else:
            self.route = Route(problem, start, frame)
        step_work = 100 + self.route.step_work
        self.chunk = CHUNK_WORK // (step_work + CHUNK_WORK // MAX_CHUNK) or 1

        self.descent = _kernels.active.Descent(
            self.route.objective, problem.loss, self.route.theta, self.scales,
            problem.fit_intercept, problem.data.total_weight, self.route.ridge,
        )  # fmt: skip
        self.initial_cost = problem.checked(self.descent.cost)
        self.next_look, self.cost_at_look = sys.maxsize, math.inf
        if self.end is None:
            self.cap = min(max(10_000, int(CAP_WORK / step_work)), 10**6)
            self.tol = DEFAULT_TOL if tol is None else tol
            self.gauge = convergence.gauge(problem, is_centred=scale)
            self._stop_at(convergence.ROUNDING)
            self._test()

    def advance(self, limit: int) -> Array:
        first, renewal = self.descent.n_iter, self.route.renewal
        if first and first % renewal == 0:
            self.route.renew()
            self.descent.look()
        limit = min(limit, self.chunk, self.next_look - first, renewal - first % renewal)
        history = np.empty(limit)
        rates = settings.rates(self.alpha, first, len(history))
        self.descent.run(rates, history, first + len(history) == self.end)
        taken = self.descent.n_iter - first
        self.rate = rates.item(taken - 1 if taken < len(rates) else -1)
        if taken < len(history) and not self.descent.converged:
            self.status = "diverged"
        else:
            self._test()
        return history[:taken]

    def _stop_at(self, rounding: float) -> None:
        threshold = convergence.flat_enough(self.problem, self.tol, self.initial_cost, rounding)
        self.descent.stop_below(threshold, *self.gauge)

    def _test(self) -> None:
        """A gradient that may be mere rounding ends the run only once the cost stops falling."""
        descent = self.descent
        if not descent.converged and descent.n_iter < self.next_look:
            return
        self._stop_at(convergence.LAST_DIGIT)
        if descent.converged or descent.cost >= self.cost_at_look:
            self.status = "converged"
        self.next_look = descent.n_iter + max(8, descent.n_iter // 32)
        self.cost_at_look = descent.cost

    def point(self) -> Array:
        theta = self.route.point()
        return theta if self.centre is None else recentre(theta, -self.centre)

    def cost(self) -> float:
        return float(self.descent.cost)

    def is_unstable(self) -> bool:
        if self.status == "converged" or not self.descent.cost:
            return False
        if has_blown_up(self.problem, self):
            return True
        n_iter, setback = self.descent.n_iter, self.descent.last_setback
        suspect = setback >= 0 and setback >= n_iter - max(4, n_iter // 10)
        if self.route.gram is not None and not suspect:
            # The trace bounds L, and spares most healthy runs the search for it.
            trace = self.route.gram.diagonal().dot(self.metric) / self.problem.data.total_weight
            suspect = self.rate * (trace + self.problem.penalty.l2 * self.metric.max()) > 2
        # A few steps come near enough to L to clear most runs.
        is_near = suspect and self.rate * self._curvature(steps=8) > 1.7
        return bool(is_near and self.rate * self.curvature > 2)

    def advice(self) -> str:
        return advise(1 / self.curvature)

    @cached_property
    def metric(self) -> Array:
        """The factor on the step of each column of theta."""
        metric = np.empty(self.problem.data.n_features + 1)
        metric[:-1] = 1 if self.scales is None else self.scales
        metric[-1] = self.problem.fit_intercept
        return metric

    @cached_property
    def curvature(self) -> float:
        return self._curvature(steps=40)

    def _curvature(self, steps: int) -> float:
        return largest_curvature(self.problem, self.metric, self.route.gram_times, steps)
