"""Which solver a run gets. A passed learning rate is obeyed; without one, we choose."""

from contextlib import suppress

from gdfast._data.moments import class_totals
from gdfast._driver import Solver
from gdfast._losses import LOG, SQUARED
from gdfast._problem import Problem
from gdfast._solvers import least_squares
from gdfast._solvers.dual import ascent
from gdfast._solvers.dual.descent import DualDescent
from gdfast._solvers.epochs import Sampling
from gdfast._solvers.plain import PlainDescent
from gdfast._solvers.quasi_newton import QuasiNewton, codes, wide
from gdfast._solvers.separation import may_separate
from gdfast._solvers.stochastic import StochasticDescent
from gdfast._types import Array, Schedule

# How long a slow solver may run before we ask a quick one whether there is a minimum to find.
PATIENCE = {"iteration": 1000, "epoch": 10}


def choose_solver(
    problem: Problem,
    start: Array,
    alpha: float | Schedule | None,
    count: int | None,
    tol: float | None,
    scale: bool,
    sampling: Sampling | None,
) -> Solver:
    solver: Solver
    if alpha is None and sampling is None:
        return batch_solver(problem, start, count, tol)
    if alpha is None:
        assert sampling is not None
        return DualDescent(problem, start, count, tol, sampling)
    if sampling is None:
        solver = PlainDescent(problem, start, alpha, count, tol, scale)
    else:
        solver = StochasticDescent(problem, start, alpha, count, tol, scale, sampling)
    if count is None and problem.loss == LOG:
        solver.review = PATIENCE[solver.unit], lambda: _lacks_minimum(problem, start)
    return solver


def batch_solver(problem: Problem, start: Array, count: int | None, tol: float | None) -> Solver:
    """The quickest way to the minimum."""
    if problem.loss == SQUARED:
        return least_squares.solver(problem, start, count, tol)
    if len(start) > 1 and count is None and (tamed := codes.if_needed(problem, start, tol)):
        return tamed
    arguments = problem, start, count, tol
    return ascent.if_quicker(*arguments) or wide.if_quicker(*arguments) or QuasiNewton(*arguments)


def _lacks_minimum(problem: Problem, start: Array) -> bool:
    if not may_separate(problem, class_totals(problem.data, 2)):
        return False
    with suppress(ValueError):  # a passed alpha is obeyed on columns that the probe refuses
        probe = QuasiNewton(problem, start, None, None)
        while probe.status is None and len(probe.record.costs) < probe.cap:
            probe.advance(1)
        return probe.status == "no_minimum"
    return False
