"""A constant rate that works, for the message of a stochastic run that has diverged."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Data, Frame
from gdfast._inputs import settings
from gdfast._losses import LOG, Kind
from gdfast._solvers.epochs import Rule, State, run_epochs
from gdfast._types import Array

MAX_TRIALS = 12
ALLOWED_RISE = 1.2  # of the cost in a trial; a run counts as diverged at 2


def working_rate(data: Data, rule: Rule, start: State, cost: Callable[[Array], float]) -> float:
    """A stable rate can still leave the model at the mercy of the last rows, above all if they
    are sorted. So it is lowered until a trial epoch ends well.
    """
    ceiling = ALLOWED_RISE * max(cost(start.theta), cost(np.zeros_like(start.theta)))
    rate = _stable_rate(data, rule)
    for _ in range(MAX_TRIALS):
        trial = rule._replace(rates=partial(settings.rates, rate), aggression=0)
        if cost(run_epochs(data, trial, start, 0, 1)[0].theta) <= ceiling:
            break
        rate /= 4
    return rate


def _stable_rate(data: Data, rule: Rule) -> float:
    """No update at this rate overshoots, and none adds more than about the cost at zero."""
    norm = max(data.map(_largest_row_norm, rule.frame)) * rule.weight_factor
    if rule.class_weights is not None:
        norm *= rule.class_weights.max()
    shrink = rule.penalty.l2 * (1 if rule.frame.scale is None else rule.frame.scale.max() ** 2)
    share = 0.25
    if rule.loss != LOG and rule.loss.kind != Kind.MARGIN:  # an outlier's slope has no bound
        largest, totals = zip(*data.map(_target_squares), strict=True)
        if 0 < sum(totals) < math.inf:
            share = min(share, 0.5 * math.sqrt(sum(totals) / max(largest) / data.n_rows))
    return share / (rule.loss.max_curvature * norm + shrink)


def _largest_row_norm(block: Block, frame: Frame) -> float:
    return float(_kernels.active.largest_row_norm(block.table(frame)))


def _target_squares(block: Block) -> tuple[float, float]:
    """The largest of the rows' weighted squares, and their sum."""
    assert block.targets is not None
    weights = np.ones(block.n_rows) if block.weights is None else block.weights
    squares = np.einsum("ki,ki,i->i", block.targets, block.targets, weights)
    return float(squares.max(initial=0)), float(np.einsum("i->", squares))
