"""The spring that ties an epoch's point to where it began. Its stiffness is one over the rate."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._problem import Problem
from gdfast._solvers.dual.axes import Axes
from gdfast._types import Array

MAX_CHANGE = 4.0  # of a stiffness in one epoch
INTERCEPT_SHARE = 0.25  # of the weights' effect on a row's prediction
# One parameter's move is a noisy sign, worth heeding only while the run is far from its end.
SHARE_EPOCHS = 6
SHARE_MEMORY = 0.8


class Temper(NamedTuple):
    """How a tether answers an epoch."""

    boldness: float  # how much slacker than the balance it aims to be
    least_change: float


BOLD = Temper(2.0, 1 / MAX_CHANGE)
EVEN = Temper(1.0, 1 / MAX_CHANGE)
CHASTENED = Temper(2.0, 2.0)
# Rows in a fixed order, or block by block, pull the same way for long. That looks like progress.
WARY = Temper(2.0, 0.7)
ALARMED = Temper(2.0, MAX_CHANGE)


class Tether:
    """Keeps noise and progress in balance, with no setting and no units.

    With stiffness K, what is left to do after an epoch is bounded by K * move**2 for the way the
    point must go, plus effort / K for the pushes the rows must change. That is least at
    K = sqrt(effort) / |move|: pushes that add up slacken the tether, and pushes that cancel
    stiffen it. The whole tether follows that rule, and so does each parameter's share of it.
    """

    def __init__(self, problem: Problem, axes: Axes) -> None:
        data = problem.data
        self.loss, self.axes, self.n_epochs = problem.loss, axes, 0
        n_varying = np.count_nonzero(axes.mean_square) + 1
        self.size = data.total_weight * math.sqrt(n_varying / data.n_rows) / BOLD.boldness
        self.units = np.append(np.where(axes.mean_square > 0, axes.mean_square, 1.0), 1.0)
        self.tension, self.shares = 1.0, np.ones(len(self.units))

    def stiffness(self, cost: float) -> Array:
        base = self.size * _kernels.active.typical_curvature(self.loss, cost)
        stiffness: Array = base * self.tension * self.units * self.shares
        # An L2 penalty holds the weights however slack the tether is, but not the intercept.
        reach = float((self.axes.mean_square / (stiffness + self.axes.ridge)[:-1]).sum())
        stiffness[-1] = max(stiffness[-1], 1 / max(INTERCEPT_SHARE * reach, 1 / base))
        return stiffness

    def adapt(self, effort: Array, rates: Array, strain: Array, temper: Temper) -> None:
        """Learn from an epoch's sum of squared pushes on each parameter, and from the
        `strain`, stiffness * move**2, of its net move.
        """
        self.n_epochs += 1
        steps = effort * rates
        all_steps, all_strain = float(steps.sum()), float(strain.sum())
        change = 1.0
        if all_steps < math.inf and 0 < all_strain < math.inf:
            change = math.sqrt(math.sqrt(all_steps / all_strain) / temper.boldness)  # half way
            if all_steps:
                self._share_out(steps / all_steps, strain / all_strain)
        change = min(max(change, temper.least_change), MAX_CHANGE)
        self.tension = min(max(self.tension * change, 1e-30), 1e6)

    def _share_out(self, steps: Array, strain: Array) -> None:
        little = 0.1 / len(steps)  # a parameter with less part in both keeps its share
        changes = ((steps + little) / (strain + little)).clip(MAX_CHANGE**-2, MAX_CHANGE**2)
        heed = min(1, SHARE_EPOCHS / self.n_epochs) ** 2
        self.shares = self.shares**SHARE_MEMORY * changes ** (heed / 2)
