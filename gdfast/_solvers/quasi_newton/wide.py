"""Wide data with an L2 penalty. Steps on the rows come first, and are quick if the rows are nearly
orthogonal. Should they be slow, quasi-Newton steps take over.
"""

from __future__ import annotations

from gdfast._data import Block
from gdfast._data.moments import class_totals
from gdfast._driver import Solver
from gdfast._problem import Problem
from gdfast._solvers.dual.ascent import DualAscent
from gdfast._solvers.quasi_newton import work
from gdfast._solvers.quasi_newton.row_steps import MAX_MOVES, RowSteps
from gdfast._solvers.quasi_newton.solver import QuasiNewton
from gdfast._solvers.quasi_newton.stopping import proven_accuracy
from gdfast._solvers.root import Root, dwarfing_columns
from gdfast._types import Array

MAX_COUPLING = 1000  # of dual ascent, whose passes grow slowly with it on wide data
MAX_ASCENTS = 32
# With fewer than these, a Hessian is quicker: than anything here, and than `RowSteps`.
MIN_FEATURES, MIN_WEIGHTS = 90, 384
SLOW_RUN = 150  # iterations of quasi-Newton steps on data that defeats the first solver


def if_quicker(problem: Problem, start: Array, count: int | None, tol: float | None) -> Wide | None:
    data, (l2, l1) = problem.data, problem.penalty
    # It can make no use of a warm start, and its iterations are not ones to count on.
    if not (isinstance(data, Block) and l2 and not l1 and count is None) or start[:, :-1].any():
        return None
    if data.n_features <= max(data.n_rows, MIN_FEATURES):
        return None
    totals = class_totals(data, max(len(start), 2))
    if not totals.all():
        return None
    accuracy = proven_accuracy(tol)
    if data.is_sparse and len(start) == 1 and data.n_features > 1.5 * data.n_rows:
        ascent = DualAscent(problem, start, accuracy)
        if ascent.coupling <= MAX_COUPLING:
            return Wide(problem, ascent, MAX_ASCENTS, tol)
    if start.size > MIN_WEIGHTS and suits(data, len(start)):
        return Wide(problem, RowSteps(problem, start, accuracy, totals), MAX_MOVES, tol)
    return None


def suits(block: Block, n_outputs: int) -> bool:
    """Whether `RowSteps` save enough iterations to pay for mixing their moves."""
    m, n_classes = block.n_rows, max(n_outputs, 2)
    mixing = (0 if block.is_sparse else work.CALL) + n_classes * m * (500 + n_classes**2)
    held = 3 * (n_classes + MAX_MOVES) * n_classes * m
    saving = 1.0 if n_outputs == 1 or block.is_sparse else 2.0
    is_cheap = mixing < saving * work.iteration(block, n_outputs)
    return is_cheap and saving * block.n_features > 1.25 * m and work.fits_in_memory(held, block)


def root_if_quicker(problem: Problem, n_outputs: int, n_passes: int) -> Root | None:
    """A `Root`, if it repays its cost within `n_passes` at that L2 penalty or a stronger one."""
    block, m, n = problem.data, problem.data.n_rows, problem.data.n_features
    assert isinstance(block, Block)
    if not (problem.penalty.l2 and m < n and work.fits_in_memory(m * m, block)):
        return None
    kept = dwarfing_columns(problem)
    saving = work.iteration(block, n_outputs) - work.dense_iteration(m, m + len(kept), n_outputs)
    making = work.gram(n, block.n_entries, block.is_sparse) + work.factorising(m)
    return Root(problem, block, kept) if making < n_passes * saving else None


class Wide(Solver):
    """The `first` solver until it gives up or has had so many iterations, then quasi-Newton."""

    def __init__(self, problem: Problem, first: Solver, patience: int, tol: float | None) -> None:
        self.problem, self.current, self.patience, self.tol = problem, first, patience, tol
        self.initial_cost = first.initial_cost
        self.root: Root | None = None
        self._follow()

    def advance(self, limit: int) -> Array:
        history = self.current.advance(1)
        self.patience -= len(history)
        self._follow()
        return history

    def point(self) -> Array:
        return self.root.expand(self.current.point()) if self.root else self.current.point()

    def cost(self) -> float:
        return self.current.cost()

    def _follow(self) -> None:
        status = self.current.status or (None if self.patience else "max_iter")
        if status == "max_iter" and not isinstance(self.current, QuasiNewton):
            problem, start = self.problem, self.current.point()
            self.root = root_if_quicker(problem, len(start), SLOW_RUN)
            if self.root:
                start = self.root.project(start)
                problem = Problem(
                    self.root.block, problem.loss, problem.penalty, problem.fit_intercept
                )
            self.current = QuasiNewton(problem, start, None, self.tol)
        self.status = self.current.status
