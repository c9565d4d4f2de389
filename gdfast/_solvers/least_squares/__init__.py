"""Automatic runs for squared loss with no L1 penalty."""

from gdfast._driver import Solver
from gdfast._problem import Problem
from gdfast._solvers.least_squares.conjugate import ConjugateGradients
from gdfast._solvers.least_squares.direct import Minimum, NewtonStep
from gdfast._solvers.least_squares.summary import summarise
from gdfast._types import Array


def solver(problem: Problem, start: Array, count: int | None, tol: float | None) -> Solver:
    data = problem.data
    if data.n_features**2 > max(2 * data.n_entries, 2**20):
        return ConjugateGradients(problem, start, count, tol)
    intercept = None if problem.fit_intercept else start[:, -1]
    summary = summarise(data, problem.penalty.l2 * data.total_weight, intercept)
    minimum = Minimum(summary.theta(summary.factor.minimiser()), summary.least_cost)
    stops = count is None or tol is not None
    return NewtonStep(start, problem.checked(summary.cost(start)), minimum, stops)
