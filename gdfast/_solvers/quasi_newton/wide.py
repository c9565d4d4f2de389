"""Wide data with an L2 penalty: `RowSteps` and, should they be slow, quasi-Newton steps."""

from __future__ import annotations

from gdfast._data import Block
from gdfast._data.moments import class_totals
from gdfast._driver import Solver
from gdfast._problem import Problem
from gdfast._solvers.quasi_newton import work
from gdfast._solvers.quasi_newton.row_steps import MAX_MOVES, RowSteps
from gdfast._solvers.quasi_newton.solver import QuasiNewton
from gdfast._solvers.root import Root, dwarfing_columns
from gdfast._types import Array

SLOW_RUN = 150  # iterations of quasi-Newton steps on data that defeats `RowSteps`


def if_quicker(problem: Problem, start: Array, count: int | None, tol: float | None) -> Wide | None:
    data, (l2, l1) = problem.data, problem.penalty
    # It can make no use of a warm start, and its iterations are not ones to count on.
    if not (isinstance(data, Block) and l2 and not l1 and count is None) or start[:, :-1].any():
        return None
    if not suits(data, len(start)):
        return None
    totals = class_totals(data, max(len(start), 2))
    if not totals.all():
        return None
    # `tol` is the root of an accuracy that quasi-Newton steps can only estimate. A proof needs
    # less margin.
    accuracy = 3e-9 if tol is None else min(30 * tol**2, tol)
    return Wide(problem, RowSteps(problem, start, accuracy, totals), tol)


def suits(block: Block, n_outputs: int) -> bool:
    """Whether the rows are nearly orthogonal, and mixing moves costs less than a pass."""
    m, n_classes = block.n_rows, max(n_outputs, 2)
    mixing = work.CALL + n_classes * m * (500 + n_classes**2)
    held = 3 * (n_classes + MAX_MOVES) * n_classes * m
    is_cheap = mixing < work.iteration(block, n_outputs) and work.fits_in_memory(held, block)
    return is_cheap and block.n_features > 1.25 * m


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
    def __init__(self, problem: Problem, first: RowSteps, tol: float | None) -> None:
        self.problem, self.tol = problem, tol
        self.current: Solver = first
        self.initial_cost = first.initial_cost
        self.root: Root | None = None
        self._follow()

    def advance(self, limit: int) -> Array:
        history = self.current.advance(limit)
        self._follow()
        return history

    def point(self) -> Array:
        return self.root.expand(self.current.point()) if self.root else self.current.point()

    def cost(self) -> float:
        return self.current.cost()

    def _follow(self) -> None:
        if isinstance(self.current, RowSteps) and self.current.status == "max_iter":
            problem, start = self.problem, self.current.point()
            self.root = root_if_quicker(problem, len(start), SLOW_RUN)
            if self.root:
                start = self.root.project(start)
                problem = Problem(
                    self.root.block, problem.loss, problem.penalty, problem.fit_intercept
                )
            self.current = QuasiNewton(problem, start, None, self.tol)
        self.status = self.current.status
