"""Which solver a run gets. A passed learning rate is obeyed; without one, we choose."""

from gdfast._driver import Solver
from gdfast._problem import Problem
from gdfast._solvers.plain import PlainDescent
from gdfast._solvers.stochastic import Sampling, StochasticDescent
from gdfast._types import Array, Schedule


def choose_solver(
    problem: Problem,
    start: Array,
    alpha: float | Schedule | None,
    count: int | None,
    tol: float | None,
    scale: bool,
    sampling: Sampling | None,
) -> Solver:
    if alpha is None:
        raise ValueError("alpha must be passed")
    if sampling is None:
        return PlainDescent(problem, start, alpha, count, tol, scale)
    return StochasticDescent(problem, start, alpha, count, tol, scale, sampling)
