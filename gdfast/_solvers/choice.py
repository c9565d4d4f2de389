"""Which solver a run gets. A passed learning rate is obeyed; without one, we choose."""

from gdfast._driver import Solver
from gdfast._losses import LOG, SQUARED
from gdfast._problem import Problem
from gdfast._solvers import least_squares
from gdfast._solvers.dual import ascent
from gdfast._solvers.dual.descent import DualDescent
from gdfast._solvers.epochs import Sampling
from gdfast._solvers.plain import PlainDescent
from gdfast._solvers.quasi_newton import QuasiNewton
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
    if sampling is None:
        assert alpha is not None
        solver = PlainDescent(problem, start, alpha, count, tol, scale)
    elif alpha is None:
        solver = DualDescent(problem, start, count, tol, sampling)
    else:
        solver = StochasticDescent(problem, start, alpha, count, tol, scale, sampling)
    if count is None and problem.loss == LOG:
        solver.review = PATIENCE[solver.unit], lambda: _lacks_minimum(problem, start)
    return solver


def batch_solver(problem: Problem, start: Array, count: int | None, tol: float | None) -> Solver:
    """The quickest way to the minimum."""
    if problem.loss == SQUARED:
        return least_squares.solver(problem, start, count, tol)
    quicker = ascent.if_quicker(problem, start, count, tol)
    return quicker or QuasiNewton(problem, start, count, tol)


def _lacks_minimum(problem: Problem, start: Array) -> bool:
    probe = QuasiNewton(problem, start, None, None)
    while probe.may_separate and probe.status is None and len(probe.costs) < probe.cap:
        probe.advance(1)
    return probe.status == "no_minimum"
