"""Epochs of stochastic updates, wherever the rows are. When to stop is the solvers' business."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._data import RAW, Block, Data, Frame
from gdfast._losses import Loss
from gdfast._order import block_seed, sample_orders
from gdfast._problem import Penalty, Problem
from gdfast._solvers import budget
from gdfast._types import Array

Rates = Callable[[int, int], Array]  # of so many updates from a first: one for each, or one for all

# What is recorded of each output in each epoch: see src/sgd/epochs.pxi.
LOSS_MET, OBJECTIVE_MET, FINAL_PENALTY = map(int, _kernels.active.Record)
Records = list[list[list[float]]]  # by epoch, output and kind; floats are quicker than small arrays

L1_WORK = 8  # for each entry, since truncation may sweep columns that a sparse row lacks
JOINT_ROWS = 2**15  # epochs share a kernel call up to this many rows, whose order stays in cache
FEW_ENTRIES = 2**10  # not worth a row-major copy
LONG_RUN = 8  # so many consecutive rows are read as well by columns


class Sampling(NamedTuple):
    """Which rows each update sees."""

    order: str | None = None  # left out, it is the solver's choice
    seed: int = 0
    batch_size: int = 1


class Rule(NamedTuple):
    """All that an epoch needs to know. It travels to wherever the rows are."""

    loss: Loss
    rates: Rates
    penalty: Penalty
    fit_intercept: bool
    sampling: Sampling
    weight_factor: float = 1.0
    frame: Frame = RAW
    # The rest is scikit-learn's.
    is_clamped: bool = False  # slopes are clipped, and shrinking stops at zero
    class_weights: Array | None = None  # for each output, of the rows with y <= 0 and y > 0
    unaveraged: int = 0  # updates before the first that counts towards `State.mean`
    aggression: int = 0  # 1 and 2 are the passive-aggressive rules
    meets_penalty: bool = False  # whether OBJECTIVE_MET includes it, which takes time
    skips_weightless: bool = False  # rows with no weight are held out: they make no update at all

    @property
    def is_in_order(self) -> bool:
        """Whether each visit is to the row after the last."""
        return self.sampling.order == "cyclic" and not self.skips_weightless


@dataclass(slots=True)
class State:
    """All that one epoch hands to the next. Each array has a line for each output."""

    theta: Array
    n_updates: int = 0
    paces: Array | None = None  # factors on the rate; an output at 0 has stopped
    mean: Array | None = None  # of the points visited
    paid: Array | None = None  # each weight's moves by L1 truncation
    lag: Array | None = None  # the extras' three running sums, if there are any; zeros at first
    records: Array | None = None  # of the epochs under way, by epoch, output and kind

    def copy(self) -> State:
        """With its own copy of each array that the kernel changes."""
        return State(
            self.theta.copy(),
            self.n_updates,
            self.paces,
            None if self.mean is None else self.mean.copy(),
            None if self.paid is None else self.paid.copy(),
            None if self.lag is None else self.lag.copy(),
            None if self.records is None else self.records.copy(),
        )


def run_epochs(
    data: Data, rule: Rule, state: State, first_epoch: int, limit: int
) -> tuple[State, Records]:
    """Run from one to `limit` epochs, and return a new state with their records. If the first
    epoch overflows, there are none, and the state is the old one.
    """
    n_epochs = 1
    if limit > 1 and isinstance(data, Block):  # on small data, Python would take most of the time
        fitting = min(JOINT_ROWS, _visits_per_call(data, rule, state)) // data.n_rows
        n_epochs = min(limit, fitting) or 1
    order, seed, batch_size = rule.sampling
    visit = partial(_visit, rule, first_epoch, n_epochs)
    after = data.carry(visit, state, block_seed(order, seed, first_epoch), batch_size)
    n_finite = _kernels.active.count_finite_epochs(after.records)
    if n_finite == n_epochs:
        assert after.records is not None
        records, after.records = after.records, None
        return after, records.tolist()
    return run_epochs(data, rule, state, first_epoch, n_finite) if n_finite else (state, [])


def cost_met(epoch: Iterable[Sequence[float]], total_weight: float) -> float:
    """The mean loss met in an epoch plus the penalty at its end, from each output's record."""
    cost = 0.0
    for record in epoch:
        cost += record[LOSS_MET] / total_weight + record[FINAL_PENALTY]
    return cost


def starting_cost(problem: Problem, start: Array) -> float:
    """The cost at the start of a run. Weights of zero spare a pass over X."""
    if np.count_nonzero(start[:, :-1]):
        return problem.checked(problem.cost(start))
    total = problem.data.sum(_intercept_loss, problem.loss, start)
    return problem.checked(total / problem.data.total_weight)


def row_major(block: Data, rule: Rule) -> Data:
    """Data in memory with each row in one piece, or a shuffle misses the cache at every value."""
    is_read_in_place = rule.is_in_order and rule.frame.scale is None
    if not isinstance(block, Block) or (is_read_in_place and rule.sampling.batch_size >= LONG_RUN):
        return block
    X = block.X
    if block.is_sparse or X.strides[1] == X.itemsize or X.size <= FEW_ENTRIES or X.shape[1] < 2:
        return block
    rows = np.empty(X.shape, X.dtype)
    step = budget.visits_per_call(block.n_features, 1)
    for start in range(0, block.n_rows, step):
        piece = slice(start, start + step)
        _kernels.active.copy_by_rows(X[piece], rows[piece], block.n_threads)
    return Block(
        rows, block.targets, block.weights, block.n_threads, block.is_flat, block.first_row
    )


def _visit(rule: Rule, first_epoch: int, n_epochs: int, block: Block, state: State) -> State:
    """One block's share of the epochs."""
    kept = np.flatnonzero(block.weights) if rule.skips_weightless else None  # type: ignore[arg-type]
    n_rows = block.n_rows if kept is None else len(kept)
    if not n_rows:
        return state
    state = state.copy()
    if state.records is None:
        state.records = np.zeros((n_epochs, len(state.theta), 3))
    order, seed, batch_size = rule.sampling
    orders = sample_orders(
        order or "shuffle", n_rows, seed + block.first_row, first_epoch, n_epochs
    )
    orders = orders if kept is None else kept[orders]
    batch_size = min(batch_size, n_rows)
    step = n_rows  # epochs are joint only if they all fit
    if n_epochs == 1:
        step = batch_size * math.ceil(_visits_per_call(block, rule, state) / batch_size)
    table = block.table(rule.frame)
    for first in range(0, n_rows, step):
        visits = orders[:, first : first + step]
        n_updates = n_epochs * math.ceil(visits.shape[1] / batch_size)
        rates = rule.rates(state.n_updates, n_updates)
        _kernels.active.sample_updates(
            table, rule, state, visits, rates, batch_size, block.n_threads
        )
        state.n_updates += n_updates
    return state


def _visits_per_call(block: Block, rule: Rule, state: State) -> int:
    is_dense_update = rule.penalty.l2 and rule.frame.scale is not None
    row_length = block.n_features if is_dense_update else block.n_entries / block.n_rows
    row_length *= L1_WORK if rule.penalty.l1 else 1
    # A call also sweeps the whole model a few times, which must stay a small part of it.
    least = int(10 * block.n_features / budget.visit_work(row_length))
    return max(budget.visits_per_call(row_length, len(state.theta)), least)


def _intercept_loss(block: Block, loss: Loss, theta: Array) -> float:
    return float(_kernels.active.intercept_loss(block.table(), loss, theta))
