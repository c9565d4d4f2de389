"""One output's progress from epoch to epoch.

An epoch works on the sum of the losses, plus the penalty, plus stiffness/2 * (point - centre)**2.
The rows push on the parameters with a `load`, the weighted sum of slope * row. It is in balance
with the `pull` of the tether, the ridge, and the part that L1 has `held` back:

    pull = stiffness * (centre - point) = load + ridge * point + held

Row visits keep that true as they change the slopes. Between epochs the centre and the stiffness
change, and the point then drifts to its new place in the course of the next epoch.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._losses import SQUARED
from gdfast._problem import Problem
from gdfast._solvers.convergence import ROUNDING
from gdfast._solvers.dual.axes import Axes
from gdfast._solvers.dual.tether import ALARMED, BOLD, CHASTENED, EVEN, WARY, Temper, Tether
from gdfast._types import Array

POINT, UNSHRUNK, RATES, DRIFT, AVERAGE, ANCHOR, N_VECTORS = map(int, _kernels.active.DualVector)

MIN_EPOCHS = 4
MIN_SEPARATED_EPOCHS = 64
MAX_SLACKENING = 1e-10
LOOSE_MOVES = 10  # no penalty bounds their error, so we allow for so many more like the last
# Without stored slopes:
JAM_TENSION = 0.05  # the most for each epoch, if the loss has corners
LULL_SHARE = 1 / 16  # the steps must be shorter, so a lull means less
JAM_LULL_SHARE = 1 / 4


class Found(NamedTuple):
    """An epoch's best point."""

    point: Array
    stretch: float
    cost: float  # of stretch * point


class Track:
    top_tension: float  # since the rows last had no pushes

    def __init__(
        self, problem: Problem, axes: Axes, start: Array, cost: float, is_mixed: bool
    ) -> None:
        """`is_mixed` says that any row is as likely as any other to come next."""
        self.problem, self.axes, self.tether = problem, axes, Tether(problem, axes)
        self.best = self.centre = self.point = start
        self.best_cost, self.is_mixed = cost, is_mixed
        self.costs: list[float] = []
        self.can_jam, self.lull_share = False, 1.0
        # Beside a huge column, the load's rounding would be enough to close a gap or to open one.
        self.has_gap = axes.ridge[0] > ROUNDING**2 * axes.units.max()
        self._unload()

    # An epoch: `anchor` or `shed_rounding`, `begin`, the rows' visits, `candidates`, `end`.

    def anchor(self, load: Array, vectors: Array) -> None:
        """For rows that keep no slopes: go on as if all had pushed from the centre."""
        self.point = vectors[ANCHOR] = self.centre
        self.pull = load + self.axes.ridge * self.point + self.held
        self.can_jam = self.problem.loss.limit < math.inf
        self.lull_share = JAM_LULL_SHARE if self.can_jam else LULL_SHARE

    def shed_rounding(self, slopes: Array) -> None:
        """Start from no pushes once the load's rounding, from a far stiffer tether, could tell."""
        self.top_tension = max(self.top_tension, self.tether.tension)
        if self.tether.tension < MAX_SLACKENING * self.top_tension:
            slopes[:] = 0
            self._unload()

    def begin(self, vectors: Array) -> None:
        """Write the kernel's state."""
        rates = vectors[RATES]
        self.stiffness = self.tether.stiffness(self.best_cost, rates)
        rates[-1] *= self.problem.fit_intercept
        vectors[POINT] = self.point
        if self.problem.penalty.l1:
            vectors[UNSHRUNK] = self.point + self.held * rates
        imbalance = self.stiffness * (self.centre - self.point) - self.pull
        vectors[DRIFT] = imbalance * rates / self.problem.data.n_rows

    def candidates(self, vectors: Array) -> tuple[Array, Array]:
        """The points worth a look: the epoch's last, and its average."""
        point, average = vectors[POINT], vectors[AVERAGE]
        if self.problem.penalty.l1:
            average[:-1][point[:-1] == 0] = 0
        return point, average

    def end(self, vectors: Array, effort: float, found: Found) -> None:
        """Read the kernel's state, adapt the tether, and move its centre."""
        self.point = vectors[POINT].copy()
        if self.problem.penalty.l1:
            self.held = (vectors[UNSHRUNK] - self.point) * (self.stiffness + self.axes.ridge)
        self.pull = self.stiffness * (self.centre - self.point)
        move, temper = found.point - self.centre, self._temper(found.cost)
        self.tether.adapt(effort, _kernels.active.inner(self.stiffness * move, move), temper)
        self.costs.append(found.cost)
        if found.cost < self.best_cost:
            self.best, self.best_cost = found.stretch * found.point, found.cost
        self.centre = found.point if temper is EVEN and found.cost < math.inf else self.best
        # Rows at a corner of their loss need stored slopes to come to rest. Their noise would
        # stiffen the tether until a point short of the minimum looked settled. So the steps shrink
        # no faster than 1 / epoch, which adds up to any distance, and a setback is not undone.
        if self.can_jam and self.tether.tension > (most := JAM_TENSION * len(self.costs)):
            self.tether.tension = most
            if found.cost < 2 * self.best_cost:
                self.centre = found.point

    # Signs of the end.

    def has_settled(self, tol: float) -> bool:
        """Whether the run's second half has gained less than `tol`, and mostly lost less too."""
        half, near = len(self.costs) // 2, self.best_cost * (1 + self.lull_share * tol)
        if len(self.costs) < MIN_EPOCHS or min(self.costs[:half]) > near:
            return False
        if len(self.costs) < MIN_SEPARATED_EPOCHS and self._is_separated():
            return False
        return sum(cost <= near for cost in self.costs[half:]) >= half / 2 + 1

    def slack(self) -> float:
        """The part of the duality gap that is due to the tether."""
        if not self.has_gap:
            return math.inf
        pull, stiffness = self.pull[self.axes.loose], self.stiffness[self.axes.loose]
        to_come = LOOSE_MOVES * _kernels.active.inner(pull, pull / stiffness)
        return float(self._ridge_conjugate(self.pull) + to_come) / self.problem.data.total_weight

    def lower_bound(self, conjugate_sum: float, slope_sum: float) -> float:
        """The dual objective with the loose parameters fixed, from sums over the rows' slopes and
        the loss's conjugate there.
        """
        total_weight, loose = self.problem.data.total_weight, self.axes.loose
        load = self.pull - self.axes.ridge * self.point
        if l1 := self.problem.penalty.l1:
            load = np.maximum(np.abs(load - self.held) - l1 * total_weight, 0)
        load[-1], point = slope_sum, self.point[loose]
        fixed = _kernels.active.inner(point, load[loose] + self.axes.ridge[loose] * point / 2)
        return float(fixed - conjugate_sum - self._ridge_conjugate(load)) / total_weight

    def _unload(self) -> None:
        self.pull, self.held = self.axes.ridge * self.point, np.zeros_like(self.point)
        self.top_tension = self.tether.tension

    def _ridge_conjugate(self, load: Array) -> float:
        firm = load.copy()
        firm[self.axes.loose] = 0
        return float(_kernels.active.inner(firm, firm) / (2 * self.axes.ridge[0]))

    def _temper(self, cost: float) -> Temper:
        if not self.is_mixed:
            return WARY if cost <= self.best_cost else ALARMED
        if self._is_separated():
            return EVEN
        return BOLD if cost <= self.best_cost else CHASTENED

    def _is_separated(self) -> bool:
        """Whether the cost is mostly penalty, as where a margin parts the classes.

        The cost then jumps with each missed margin, which says nothing of the rates. And the loss
        is flat, so the tether may have to slacken a millionfold before the point moves at all.
        """
        problem, data = self.problem, self.problem.data
        can_be_flat = problem.loss != SQUARED or data.n_features >= data.n_rows
        return can_be_flat and problem.penalty.value(self.best[None]) > self.best_cost / 2
