"""What dual descent asks of each block of rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels
from gdfast._data import Block, Frame
from gdfast._data.base import add_up
from gdfast._losses import Loss
from gdfast._order import sample_order
from gdfast._solvers import budget
from gdfast._types import Array

AS_IT_IS = np.ones(1)


class Rule(NamedTuple):
    """All that an epoch needs to know. It travels to wherever the rows are."""

    loss: Loss
    l1: float  # against the sum of the losses
    frame: Frame
    outputs: NDArray[np.intp]
    revisits: int  # the most epochs' worth of extra visits to the rows that move
    order: str
    seed: int
    epoch: int


class State(NamedTuple):
    vectors: Array  # (outputs, N_VECTORS, parameters)
    slopes: Array | None  # (outputs, rows)
    efforts: Array  # for each output, the sum of its squared pushes times their rates
    n_seen: int = 0
    loss_sum: float = 0.0
    n_revisited: float = 0.0


def visit(rule: Rule, block: Block, state: State) -> State:
    """One block's share of an epoch. The state's arrays change in place."""
    vectors, slopes, efforts, n_seen, loss_sum, n_revisited = state
    span = slice(block.first_row, block.first_row + block.n_rows)
    own = None if slopes is None else np.ascontiguousarray(slopes[:, span])
    rows = sample_order(rule.order, block.n_rows, rule.seed + block.first_row, rule.epoch)
    table = block.table(rule.frame)
    for run in runs(block, rows, len(rule.outputs)):
        met, extra = _kernels.active.dual_epoch(
            table, rule, run, vectors, own, efforts, n_seen, block.n_threads
        )
        n_seen, loss_sum, n_revisited = n_seen + len(run), loss_sum + met, n_revisited + extra
    if slopes is not None:
        slopes[:, span] = own
    return State(vectors, slopes, efforts, n_seen, loss_sum, n_revisited)


def runs(block: Block, rows: NDArray[np.intp], n_visits: float) -> Iterator[NDArray[np.intp]]:
    """`rows` in runs short enough for one kernel call each. Each stands for `n_visits`."""
    step = budget.visits_per_call(block.n_entries / max(block.n_rows, 1), n_visits)
    for first in range(0, len(rows), step):
        yield rows[first : first + step]


def losses(
    block: Block,
    loss: Loss,
    frame: Frame,
    theta: Array,
    outputs: NDArray[np.intp],
    factors: Array = AS_IT_IS,
) -> Array:
    """The weighted sum of the loss for each row of `theta`, on the targets of its output. There is
    a column for each of `factors`, by which the row is multiplied.
    """
    sums: Array = add_up(
        _kernels.active.output_losses(
            piece.table(frame), loss, theta, outputs, factors, piece.n_threads
        )
        for piece in block.pieces(len(theta))
    )
    return sums


def conjugates(block: Block, loss: Loss, output: int, slopes: Array) -> tuple[float, float]:
    """The weighted sums of the loss's conjugate at the slopes, and of the slopes."""
    own = slopes[block.first_row : block.first_row + block.n_rows]
    sums: tuple[float, float] = _kernels.active.conjugate_sums(block.table(), loss, output, own)
    return sums
