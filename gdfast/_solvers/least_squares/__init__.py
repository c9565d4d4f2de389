"""Automatic runs for squared loss with no L1 penalty.

Where a square matrix of the columns or of the rows is cheap, one step reaches the minimum.
Otherwise conjugate gradients run, for as long as they promise to be cheaper than that matrix.

    products.py   the passes that form a matrix of the columns
    factor.py     its Cholesky factor, as accurate as QR's
    summary.py    the two together: the direct solution, and what partial_fit goes on from
    wide.py       the direct solution from a matrix of the rows
    conjugate.py  conjugate gradients
    positive.py   both kinds, with no negative weight
    steps.py      a direct solution as a run, and one run after another
"""

from __future__ import annotations

from functools import partial

from gdfast._data import Block, Data
from gdfast._driver import Solver
from gdfast._problem import Problem
from gdfast._solvers.least_squares.conjugate import ConjugateGradients, column_in_doubt
from gdfast._solvers.least_squares.steps import NewtonStep, Relay
from gdfast._solvers.least_squares.summary import summarise
from gdfast._solvers.least_squares.wide import RowSpace
from gdfast._types import Array

DEFAULT_TOL = 1e-5  # its square bounds the cost's relative distance from the minimum

# Sides of the square matrix.
TINY = 64
NEARLY_SQUARE = 20  # so many more columns than rows cost less than the longer way by rows
LARGE = 1024  # a dense one now costs so many passes that a few spent on a trial hardly count
AFFORDABLE = 4096  # in memory, however small the data

# Passes of conjugate gradients.
USUAL_PASSES = 20  # on well-conditioned data with a penalty
SCOUT_SPEED_UP = 3  # of a scaled run over an even one
LEAST_TRIAL = 6  # before their pace is judged
PATIENCE = 2000  # spent on the shortest minimiser, before settling for any

# Times, in dense multiplications of a pass.
SETUP_WORK = 3e6  # of conjugate gradients
CALL_WORK = 2e5  # of each of their steps
COLUMN_WORK = 20  # of their vectors
ROW_WORK = 40  # of a sparse pass
ENTRY_WORK = 5  # of a sparse product
PAIR_WORK = 4  # of two entries of a sparse line, in a square matrix
MATRIX_WORK = 100  # of clearing and copying an entry of that matrix
BLOCKED_SPEED_UP = 3  # of arithmetic that stays in registers


def solver(problem: Problem, start: Array, count: int | None, tol: float | None) -> Solver:
    data, l2 = problem.data, problem.penalty.l2
    if tol is None and count is None:
        tol = DEFAULT_TOL  # from here on, a run with no tol has no test
    if is_direct(data, l2):
        return _direct(problem, start, tol)
    if _is_affordable(data):
        return _trial(problem, start, tol)
    if l2 or data.n_features < data.n_rows:
        return ConjugateGradients(problem, start, tol, even=l2 > 0)
    return Relay(
        ConjugateGradients(problem, start, tol, even=True),
        lambda steps: steps == PATIENCE,
        lambda point: ConjugateGradients(problem, point, tol),
    )


def is_direct(data: Data, l2: float) -> bool:
    """Whether to form a square matrix straight away."""
    side = _side(data)
    if side <= (TINY if data.is_sparse else LARGE):
        return True
    if not _is_affordable(data):
        return False
    if not l2:
        return not data.is_sparse or _direct_passes(data) <= SCOUT_SPEED_UP * USUAL_PASSES
    return _direct_passes(data) <= USUAL_PASSES


def is_wide(data: Data) -> bool:
    """Whether the matrix of the rows is no larger, and they are all at hand to form it."""
    return data.n_features >= data.n_rows and isinstance(data, Block)


def row_space(problem: Problem, intercept: Array) -> RowSpace | None:
    """The factor of the rows, or None if the columns serve better."""
    data, l2 = problem.data, problem.penalty.l2
    if not is_wide(data) or (l2 and data.n_features <= max(data.n_rows, TINY) + NEARLY_SQUARE):
        return None
    space = RowSpace(problem, intercept)
    # Few columns are quick enough, and they lose no digits to one another's units.
    return space if space.is_sharp or data.n_features > TINY else None


def by_rows(space: RowSpace, start: Array, tol: float | None) -> Solver:
    problem = space.problem
    initial_cost = problem.checked(space.cost(start))
    if space.is_sharp:
        return NewtonStep(start, initial_cost, *space.minimum(), stops=tol is not None)

    # Small columns can vanish beside huge ones in products of rows, so a unit-free test follows.
    def check(point: Array) -> Solver:
        trial = ConjugateGradients(problem, point, tol)
        if problem.data.n_features > AFFORDABLE:
            return trial
        gives_up = partial(_is_too_slow, trial, USUAL_PASSES)
        return Relay(trial, gives_up, lambda point: _by_columns(problem, point, tol))

    first = NewtonStep(start, initial_cost, *space.minimum(), stops=False)
    return Relay(first, lambda steps: steps == 1, check)


def _by_columns(problem: Problem, start: Array, tol: float | None) -> Solver:
    data, intercept = problem.data, None if problem.fit_intercept else start[:, -1]
    summary = summarise(data, problem.penalty.l2 * data.total_weight, intercept)
    cost, least = summary.costs(start)
    return NewtonStep(start, problem.checked(cost), summary.minimiser(), least, tol is not None)


def _direct(problem: Problem, start: Array, tol: float | None) -> Solver:
    space = row_space(problem, start[:, -1])
    return by_rows(space, start, tol) if space else _by_columns(problem, start, tol)


def _trial(problem: Problem, start: Array, tol: float | None) -> Solver:
    """Conjugate gradients, for as long as they promise to beat a direct solution."""
    if column_in_doubt(problem) is not None:
        return _direct(problem, start, tol)
    passes, data = _direct_passes(problem.data), problem.data
    trial = ConjugateGradients(problem, start, tol, even=True)
    if tol and not problem.penalty.l2 and data.n_features < data.n_rows:
        # An even run is slow to prove that it has arrived. A scaled one soon finds the least cost.
        scout, steps = ConjugateGradients(problem, start, tol), 0
        while scout.status is None:
            if _is_too_slow(scout, passes / SCOUT_SPEED_UP, steps):
                return _direct(problem, start, tol)
            steps += len(scout.advance(1))
        trial.least_costs = scout.costs()
    gives_up = partial(_is_too_slow, trial, passes)
    return Relay(trial, gives_up, lambda point: _direct(problem, point, tol))


def _is_too_slow(trial: ConjugateGradients, passes: float, steps: int) -> bool:
    """Whether, after these steps, a method that costs so many passes looks the quicker way on."""
    can_judge = steps >= max(LEAST_TRIAL, passes / 10)
    return steps >= 2 * passes or (can_judge and not trial.ends_within(passes))


def _side(data: Data) -> int:
    return data.n_rows if is_wide(data) else data.n_features


def _is_affordable(data: Data) -> bool:
    return _side(data) ** 2 <= max(data.n_entries, AFFORDABLE**2)


def _direct_passes(data: Data) -> float:
    """The cost of a direct solution, in steps of conjugate gradients."""
    side, size = _side(data), data.n_rows * data.n_features
    gram, step = size * side / 2 / BLOCKED_SPEED_UP, 2.0 * size
    if data.is_sparse:
        gram = min(gram, PAIR_WORK * data.n_entries**2 / size * side / 2)
        step = 2 * ENTRY_WORK * data.n_entries + ROW_WORK * data.n_rows
    factor = side**2 * (MATRIX_WORK + side / 6 / BLOCKED_SPEED_UP)
    step = data.n_targets * (step + COLUMN_WORK * data.n_features) + CALL_WORK + data.pass_overhead
    return (gram + factor - SETUP_WORK) / step
