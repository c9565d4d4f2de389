"""Automatic stochastic descent on rows that arrive in pieces and are seen once.

The steps are implicit, scaled by running column statistics, and averaged: see
src/dual/stream.pxi. So raw units, drift and columns that start out constant need no care.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._data import RAW, Block, Data, Frame
from gdfast._data.rows import dense_row
from gdfast._inputs.data import check_finite
from gdfast._losses import Loss
from gdfast._order import block_seed, sample_order
from gdfast._problem import Penalty
from gdfast._solvers.dual import visits
from gdfast._solvers.epochs import Sampling
from gdfast._types import Array

LATEST, MEAN, HELD = map(int, _kernels.active.StreamVector)


class Stream(NamedTuple):
    """All that is kept between calls, as plain arrays and numbers.

    `Stream(**stream._asdict())` resumes exactly, so the dictionary is the thing to pickle.
    """

    vectors: Array  # for each output: LATEST, MEAN and HELD
    levels: Array  # each output's recent mean loss
    pivot: Array  # the first row. Sums around it keep the digits of timestamps
    sums: Array  # `column_sums` of every row so far
    n_rows: int = 0
    weight: float = 0.0
    loss_sum: float = 0.0  # met during the last call

    @classmethod
    def starting_at(cls, theta: Array) -> Stream:
        """A stream that has seen no rows. `theta` is (outputs, features + 1), intercept last."""
        n_outputs, n = len(theta), theta.shape[1] - 1
        vectors = np.stack((theta, theta, np.zeros_like(theta)), axis=1)
        return cls(vectors, np.zeros(n_outputs), np.zeros(n), np.zeros((3, n)))

    @property
    def model(self) -> Array:
        """The parameters to predict with, shaped like `theta`. It is a view."""
        return self.vectors[:, MEAN]


class _Rule(NamedTuple):
    loss: Loss
    penalty: Penalty
    fit_intercept: bool
    order: str
    seed: int


def learn(
    stream: Stream,
    data: Data,
    loss: Loss,
    penalty: Penalty,
    fit_intercept: bool,
    sampling: Sampling,
) -> tuple[Stream, float]:
    """Visit each row of `data` once. Return the new stream and the mean cost met.

    `stream` is left as it was, also when bad data raises a `ValueError`. The penalty stands
    against the mean loss. `sampling.batch_size` has no effect, and one seed serves every call.
    """
    rule = _Rule(loss, penalty, fit_intercept, sampling.order or "shuffle", sampling.seed)
    seed = block_seed(rule.order, rule.seed, stream.n_rows)
    stream = data.carry(partial(_visit, rule), Stream(*stream[:-1]), seed)
    cost = stream.loss_sum / data.total_weight + penalty.value(stream.model)
    if not math.isfinite(cost):
        check_finite(data)
        raise ValueError("X or y is too large: the squares of its values overflow float64")
    return stream, cost


def _visit(rule: _Rule, block: Block, stream: Stream) -> Stream:
    if not block.total_weight:
        return stream
    kernels, n_threads = _kernels.active, block.n_threads
    vectors, levels, pivot, earlier_sums, n_seen, weight_seen, loss_sum = stream
    if not n_seen:
        pivot = dense_row(block, 0 if block.weights is None else int(block.weights.argmax()))
        model, outputs = stream.model.copy(), np.arange(len(vectors))
        levels = visits.losses(block, rule.loss, RAW, model, outputs)[:, 0] / block.total_weight

    sums = kernels.column_sums(block.table(Frame(pivot)), n_threads)[1]
    weight = weight_seen + block.total_weight
    shift, mean_squares = kernels.stream_frame(
        pivot, sums, earlier_sums, weight, rule.fit_intercept
    )
    if mean_squares is None:
        return stream._replace(loss_sum=math.inf)

    vectors, levels, table = vectors.copy(), levels.copy(), block.table(Frame(shift))
    row_weight = block.total_weight / block.n_rows
    rows = sample_order(rule.order, block.n_rows, rule.seed, n_seen)
    for run in visits.runs(block, rows, len(vectors)):
        seen = n_seen, weight_seen
        loss_sum += kernels.stream_updates(
            table, rule, run, vectors, levels, mean_squares, seen, row_weight, n_threads
        )
        n_seen, weight_seen = n_seen + len(run), weight_seen + len(run) * row_weight
    return Stream(vectors, levels, pivot, sums, n_seen, weight, loss_sum)
