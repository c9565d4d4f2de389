"""The spring that ties an epoch's point to where it began. Its stiffness is one over the rate."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._problem import Problem
from gdfast._solvers.dual.axes import Axes
from gdfast._types import Array

MAX_CHANGE = 4.0  # of the tension in one epoch
LOOSE_SHARE = 0.25  # of the other weights' effect on a row's prediction


class Temper(NamedTuple):
    """How a tether answers an epoch."""

    boldness: float  # how much slacker than the balance it aims to be
    least_change: float


# For rows in a random order: after a gain, where the classes separate, and after a setback.
BOLD = Temper(2.0, 1 / MAX_CHANGE)
EVEN = Temper(1.0, 1 / MAX_CHANGE)
CHASTENED = Temper(2.0, 2.0)
# Rows in a fixed order, or block by block, pull the same way for long, which looks like progress.
# After a gain, and after a setback.
WARY = Temper(2.0, 0.7)
ALARMED = Temper(2.0, MAX_CHANGE)


class Tether:
    """Keeps noise and progress in balance, with no setting and no units.

    With stiffness K, what is left to do after an epoch is bounded by K * move**2 for the way the
    point must go, plus sum(push**2) / K for the pushes that the rows must change. That is least
    where the two are equal: pushes that add up slacken the tether, and pushes that cancel stiffen
    it. The `tension` follows that rule, and each weight's stiffness is in its column's units.
    """

    def __init__(self, problem: Problem, axes: Axes) -> None:
        data, self.loss, self.axes = problem.data, problem.loss, axes
        columns_per_row = (int(np.count_nonzero(axes.mean_square)) + 1) / data.n_rows
        self.size = data.total_weight * math.sqrt(columns_per_row) / BOLD.boldness
        # With more columns than rows, the rows' pushes hardly clash, and a tether only slows them.
        self.tension = 1 / (1 + (3 * columns_per_row) ** 4)
        self.firm_squares = axes.mean_square.copy()
        self.firm_squares[axes.loose[:-1]] = 0

    def stiffness(self, cost: float, rates: Array) -> Array:
        """Each parameter's, at about that cost. The `rates` that follow from it are written too."""
        kernels, axes = _kernels.active, self.axes
        usual = self.size * kernels.typical_curvature(self.loss, cost)
        stiffness: Array = usual * self.tension * axes.units
        np.reciprocal(stiffness + axes.ridge, out=rates)
        # However slack the tether, an L2 penalty holds the other weights. Unless the loose
        # parameters are held too, they take up every push, and leave the others nothing to learn.
        reach = LOOSE_SHARE * kernels.inner(self.firm_squares, rates[:-1]) / len(axes.loose)
        least = axes.units[axes.loose] * min(usual, 1 / reach if reach else math.inf)
        stiffness[axes.loose] = np.maximum(stiffness[axes.loose], least)
        rates[axes.loose] = 1 / (stiffness[axes.loose] + axes.ridge[axes.loose])
        return stiffness

    def adapt(self, effort: float, strain: float, temper: Temper) -> None:
        """Learn from an epoch's sum of rate * push**2, and of stiffness * move**2."""
        change = 1.0
        if effort < math.inf and 0 < strain < math.inf:
            change = math.sqrt(math.sqrt(effort / strain) / temper.boldness)  # half way
        change = min(max(change, temper.least_change), MAX_CHANGE)
        self.tension = min(max(self.tension * change, 1e-30), 1e6)
