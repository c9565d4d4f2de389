"""One output's progress from epoch to epoch.

An epoch works on the sum of the losses, plus the penalty, plus stiffness/2 * (point - centre)**2.
If the rows push with slopes whose weighted sum over the features is `load`, the best point is

    point = (stiffness * centre - load) / (stiffness + ridge), shrunk towards zero by L1.

Row visits keep that true as they change the slopes. Between epochs the centre and the stiffness
change, and the point then drifts to its new place in the course of the next epoch.
"""

from __future__ import annotations

import math

import numpy as np

from gdfast import _kernels
from gdfast._losses import SQUARED
from gdfast._problem import Problem
from gdfast._solvers.dual.axes import Axes
from gdfast._solvers.dual.tether import ALARMED, BOLD, CHASTENED, EVEN, WARY, Temper, Tether
from gdfast._types import Array

POINT, UNSHRUNK, RATES, DRIFT, AVERAGE, EFFORT, ANCHOR, N_VECTORS = map(
    int, _kernels.active.DualVector
)

MIN_EPOCHS = 4
MIN_SEPARATED_EPOCHS = 64
MAX_SLACKENING = 1e-10
# Without stored slopes:
JAM_TENSION = 0.05  # the most for each epoch, if the loss has corners
LULL_SHARE = 1 / 16  # the steps must be shorter, so a lull means less
JAM_LULL_SHARE = 1 / 4


class Track:
    def __init__(
        self, problem: Problem, axes: Axes, start: Array, cost: float, is_mixed: bool
    ) -> None:
        """`is_mixed` says that any row is as likely as any other to come next."""
        self.problem, self.axes, self.tether = problem, axes, Tether(problem, axes)
        self.best = self.centre = self.point = start
        self.best_cost, self.is_mixed = cost, is_mixed
        self.costs: list[float] = []
        self.top_tension, self.can_jam, self.lull_share = self.tether.tension, False, 1.0
        # `held` is the part of the load that L1 holds back, and `pull` what the tether bears.
        self.load = self.held = self.pull = self.stiffness = np.zeros_like(start)

    def anchor(self, gradient: Array) -> None:
        """For rows that keep no slopes: go on as if all had pushed from the centre."""
        self.load, self.point = self.axes.pull_back(gradient), self.centre
        self.can_jam = self.problem.loss.limit < math.inf
        self.lull_share = JAM_LULL_SHARE if self.can_jam else LULL_SHARE

    def shed_rounding(self, slopes: Array) -> None:
        """Start from no pushes once the load's rounding, from a far stiffer tether, could tell."""
        self.top_tension = max(self.top_tension, self.tether.tension)
        if self.tether.tension < MAX_SLACKENING * self.top_tension:
            slopes[:], self.top_tension = 0, self.tether.tension
            self.load = self.held = np.zeros_like(self.load)

    def begin(self, vectors: Array) -> None:
        """Write the kernel's state for the next epoch."""
        self.stiffness = self.tether.stiffness(self.best_cost)
        rates = np.divide(1, self.stiffness + self.axes.ridge, out=vectors[RATES])
        rates[-1] *= self.problem.fit_intercept
        vectors[POINT], vectors[ANCHOR], vectors[EFFORT] = self.point, self.centre, 0
        imbalance = self.stiffness * (self.centre - self.point) - self.axes.ridge * self.point
        imbalance -= self.load
        if self.problem.penalty.l1:
            vectors[UNSHRUNK] = self.point + self.held * rates
            imbalance -= self.held
        vectors[DRIFT] = imbalance * rates / self.problem.data.n_rows

    def candidates(self, vectors: Array) -> list[Array]:
        """The points worth a look after an epoch: its last, and its average."""
        point, average = vectors[POINT].copy(), vectors[AVERAGE].copy()
        if self.problem.penalty.l1:
            average[:-1][point[:-1] == 0] = 0
        return [point, average]

    def end(self, vectors: Array, candidate: Array, stretch: float, cost: float) -> None:
        """Read the kernel's state, and centre on the epoch's best point.

        `cost` is that of `stretch * candidate`.
        """
        self.point = vectors[POINT].copy()
        if self.problem.penalty.l1:
            self.held = (vectors[UNSHRUNK] - self.point) * (self.stiffness + self.axes.ridge)
        self.pull = self.stiffness * (self.centre - self.point)
        self.load = self.pull - self.axes.ridge * self.point - self.held
        strain, temper = self.stiffness * (candidate - self.centre) ** 2, self._temper(cost)
        self.tether.adapt(vectors[EFFORT], vectors[RATES], strain, temper)
        self.costs.append(cost)
        if cost < self.best_cost:
            self.best, self.best_cost = stretch * candidate, cost
        self.centre = candidate if temper is EVEN and cost < math.inf else self.best
        # Rows at a corner of their loss need stored slopes to come to rest. Their noise would
        # stiffen the tether until a point short of the minimum looked settled. So the steps shrink
        # no faster than 1 / epoch, which adds up to any distance, and a setback is not undone.
        if self.can_jam and self.tether.tension > (most := JAM_TENSION * len(self.costs)):
            self.tether.tension = most
            if cost < 2 * self.best_cost:
                self.centre = candidate

    def has_settled(self, tol: float) -> bool:
        """Whether the run's second half has gained less than `tol`, and mostly lost less too."""
        half, near = len(self.costs) // 2, self.best_cost * (1 + self.lull_share * tol)
        if len(self.costs) < MIN_EPOCHS or min(self.costs[:half]) > near:
            return False
        if len(self.costs) < MIN_SEPARATED_EPOCHS and self._is_separated():
            return False
        return sum(cost <= near for cost in self.costs[half:]) >= half / 2 + 1

    def slack(self) -> float:
        """The part of the duality gap that is due to the tether, in units of the sum of losses."""
        if not self.problem.penalty.l2:
            return math.inf
        # The intercept has no penalty to bound its error, so allow for ten more moves like this.
        intercept = float(10 * self.pull[-1] ** 2 / self.stiffness[-1])
        return self._ridge_conjugate(self.pull[:-1]) + intercept

    def lower_bound(self, conjugate_sum: float, slope_sum: float) -> float:
        """The dual objective, from sums over the rows' slopes and the loss's conjugate there."""
        total_weight = self.problem.data.total_weight
        excess = np.maximum(np.abs(self.load[:-1]) - self.problem.penalty.l1 * total_weight, 0)
        intercept = slope_sum * float(self.point[-1])
        return (intercept - conjugate_sum - self._ridge_conjugate(excess)) / total_weight

    def penalty(self, point: Array) -> float:
        return self.problem.penalty.value(self.axes.to_model(point)[None])

    def _ridge_conjugate(self, load: Array) -> float:
        return float(np.einsum("j,j", load, load / self.axes.ridge[:-1])) / 2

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
        data = self.problem.data
        can_be_flat = self.problem.loss != SQUARED or data.n_features >= data.n_rows
        return can_be_flat and self.penalty(self.best) > self.best_cost / 2
