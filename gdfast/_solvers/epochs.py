"""Epochs of stochastic updates, wherever the rows are. When to stop is the solvers' business."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._data import RAW, Block, Data, Frame
from gdfast._losses import Loss
from gdfast._order import block_seed, sample_orders
from gdfast._problem import Penalty
from gdfast._solvers import budget
from gdfast._types import Array

Rates = Callable[[int, int], Array]  # of so many updates from a first: one for each, or one for all

# What is recorded of each output in each epoch: see src/sgd/epochs.pxi.
LOSS_MET, OBJECTIVE_MET, FINAL_PENALTY = map(int, _kernels.active.Record)
NO_RECORDS = np.empty((0, 0, 3))

L1_WORK = 8  # for each entry, since truncation may sweep columns that a sparse row lacks
JOINT_ROWS = 2**15  # epochs share a kernel call up to this many rows, whose order stays in cache
CACHED_ENTRIES = 2**15
LONG_RUN = 24  # so many consecutive rows are read as well by columns


class Sampling(NamedTuple):
    """Which rows each update sees."""

    order: str | None = None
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


class State(NamedTuple):
    """All that one epoch hands to the next. Each array has a line for each output."""

    theta: Array
    n_updates: int = 0
    paces: Array | None = None  # factors on the rate; an output at 0 has stopped
    mean: Array | None = None  # of the points visited
    paid: Array | None = None  # each weight's moves by L1 truncation
    lag: Array | None = None  # the extras' three running sums, if there are any; zeros at first


def run_epochs(
    data: Data, rule: Rule, state: State, first_epoch: int, limit: int
) -> tuple[State, Array]:
    """Run from one to `limit` epochs. Return the new state, and records indexed by output, epoch
    and kind. If the first epoch overflows, there are none, and the state is the old one.
    """
    n_epochs = 1
    if limit > 1 and isinstance(data, Block):  # on small data, Python would take most of the time
        fitting = min(JOINT_ROWS, _rows_per_call(data, rule, state)) // data.n_rows
        n_epochs = max(1, min(limit, fitting))
    order, seed, batch_size = rule.sampling
    epoch_seed = block_seed(order, seed, first_epoch)
    visit = partial(_visit, rule, first_epoch, n_epochs)
    after, records = data.carry(visit, (state, NO_RECORDS), epoch_seed, batch_size)
    is_finite = np.isfinite(records)
    if np.count_nonzero(is_finite) == records.size:
        return after, records
    n_finite = int(is_finite.all(axis=(0, 2)).argmin())
    if n_finite:
        return run_epochs(data, rule, state, first_epoch, n_finite)
    return state, records[:, :0]


def row_major(block: Data, rule: Rule) -> Data:
    """Data in memory with each row in one piece, or a shuffle misses the cache at every value."""
    is_read_in_place = rule.is_in_order and rule.frame.scale is None
    if not isinstance(block, Block) or (is_read_in_place and rule.sampling.batch_size >= LONG_RUN):
        return block
    X = block.X
    if block.is_sparse or X.strides[1] == X.itemsize or X.size <= CACHED_ENTRIES or X.shape[1] < 2:
        return block
    rows = np.empty(X.shape, X.dtype)
    step = budget.visits_per_call(block.n_features, 1)
    for start in range(0, block.n_rows, step):
        piece = slice(start, start + step)
        _kernels.active.copy_by_rows(X[piece], rows[piece], block.n_threads)
    return Block(
        rows, block.targets, block.weights, block.n_threads, block.is_flat, block.first_row
    )


def safe_rate(data: Data, rule: Rule) -> float:
    """A constant rate at which no update overshoots."""
    norm = max(data.map(_largest_row_norm, rule.frame)) * rule.weight_factor
    if rule.class_weights is not None:
        norm *= rule.class_weights.max()
    shrink = rule.penalty.l2 * (1 if rule.frame.scale is None else rule.frame.scale.max() ** 2)
    return 0.5 / (rule.loss.max_curvature * norm + shrink)


def _visit(
    rule: Rule, first_epoch: int, n_epochs: int, block: Block, carried: tuple[State, Array]
) -> tuple[State, Array]:
    """One block's share of the epochs."""
    kept = np.flatnonzero(block.weights) if rule.skips_weightless else None  # type: ignore[arg-type]
    n_rows = block.n_rows if kept is None else len(kept)
    if not n_rows:
        return carried
    state, records = carried
    state = State._make([part.copy() if isinstance(part, np.ndarray) else part for part in state])
    order, seed, batch_size = rule.sampling
    assert order is not None
    orders = sample_orders(order, n_rows, seed + block.first_row, first_epoch, n_epochs)
    orders = orders if kept is None else kept[orders]
    batch_size = min(batch_size, n_rows)
    step = batch_size * -(-_rows_per_call(block, rule, state) // batch_size)
    table = block.table(rule.frame)
    for first in range(0, n_rows, step):
        visits = orders[:, first : first + step]
        n_updates = n_epochs * -(-visits.shape[1] // batch_size)
        rates, earlier = rule.rates(state.n_updates, n_updates), records
        records = _kernels.active.sample_updates(
            table, rule, state, visits, rates, batch_size, block.n_threads
        )
        if earlier.size:
            with np.errstate(over="ignore", invalid="ignore"):
                records[..., :FINAL_PENALTY] += earlier[..., :FINAL_PENALTY]
        state = State(state.theta, state.n_updates + n_updates, *state[2:])
    return state, records


def _rows_per_call(block: Block, rule: Rule, state: State) -> int:
    is_dense_update = rule.penalty.l2 and rule.frame.scale is not None
    row_length = block.n_features if is_dense_update else block.n_entries / block.n_rows
    row_length *= L1_WORK if rule.penalty.l1 else 1
    # A call also sweeps the whole model a few times, which must stay a small part of it.
    least = int(10 * block.n_features / budget.visit_work(row_length))
    return max(budget.visits_per_call(row_length, len(state.theta)), least)


def _largest_row_norm(block: Block, frame: Frame) -> float:
    return float(_kernels.active.largest_row_norm(block.table(frame)))
