"""The spring that ties an epoch's point to where it began. Its stiffness is one over the rate."""

from __future__ import annotations

import math

import numpy as np

from gdfast import _kernels
from gdfast._problem import Problem
from gdfast._solvers.dual_axes import Axes
from gdfast._types import Array

BOLDNESS = 2.0  # how much slacker than the balance of noise and progress a tether is kept
MAX_CHANGE = 4.0  # in one epoch
INTERCEPT_SHARE = 0.25  # of the weights' effect on a row's prediction
O = dict(pc=0.5, pw=0.5, up=2, eps=0.1, lo=1e-4, hi=100, b=2)


class Tether:
    """Keeps noise and progress in balance, with no setting and no units.

    With stiffness K, what is left to do after an epoch is bounded by K * move**2 for the way the
    point must go, plus effort / K for the pushes the rows must change. That is least at
    K = sqrt(effort) / |move|: pushes that add up slacken the tether, and pushes that cancel
    stiffen it. The whole tether follows that rule, and so does each parameter's share of it.
    """

    def __init__(self, problem: Problem, axes: Axes) -> None:
        data = problem.data
        self.loss, self.axes = problem.loss, axes
        n_varying = np.count_nonzero(axes.mean_square) + 1
        self.size = data.total_weight * math.sqrt(n_varying / data.n_rows) / BOLDNESS
        self.units = np.append(np.where(axes.mean_square > 0, axes.mean_square, 1.0), 1.0)
        self.tension, self.shares = 1.0, np.ones(len(self.units))

    def stiffness(self, cost: float) -> Array:
        base = self.size * _kernels.active.typical_curvature(self.loss, cost)
        stiffness: Array = base * self.tension * self.units * self.shares
        # An L2 penalty holds the weights however slack the tether is, but not the intercept.
        reach = float((self.axes.mean_square / (stiffness + self.axes.ridge)[:-1]).sum())
        stiffness[-1] = max(stiffness[-1], 1 / max(INTERCEPT_SHARE * reach, 1 / base))
        return stiffness

    def adapt(self, effort: Array, move: Array, rates: Array, has_gained: bool) -> None:
        """Learn from an epoch's sum of squared pushes on each parameter, and its net move."""
        steps = effort * rates
        net = np.divide(move**2, rates, out=np.zeros_like(rates), where=rates > 0)
        all_steps, all_net = float(steps.sum()), float(net.sum())
        change = 1.0
        if 0 < all_steps < math.inf and 0 < all_net < math.inf:
            change = (all_steps / all_net / O["b"] ** 2) ** (O["pw"] / 2)
            # A parameter that has had little part in either keeps its share.
            little = O["eps"] / len(rates)
            ratios = np.sqrt((steps / all_steps + little) / (net / all_net + little))
            self.shares *= ratios.clip(1 / MAX_CHANGE, MAX_CHANGE)
            self.shares.clip(O["lo"], O["hi"], out=self.shares)
        change = min(max(change, 1 / MAX_CHANGE if has_gained else O["up"]), MAX_CHANGE)
        self.tension = min(max(self.tension * change, 1e-12), 1e6)


class InterceptTether:
    """For a penalty that holds the weights well enough alone."""

    def __init__(self, problem: Problem, reach: float) -> None:
        """`reach` is the most that a unit push from a row moves its prediction."""
        data = problem.data
        base = problem.loss.max_curvature * data.total_weight / math.sqrt(data.n_rows)
        self.fixed = np.zeros(data.n_features + 1)
        self.fixed[-1] = 1 / max(INTERCEPT_SHARE * reach, 1 / base)

    def stiffness(self, cost: float) -> Array:
        return self.fixed

    def adapt(self, effort: Array, move: Array, rates: Array, has_gained: bool) -> None:
        """There is nothing to learn."""
