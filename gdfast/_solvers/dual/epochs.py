"""The epochs of an automatic stochastic run, for all its outputs at once.

Each takes dual coordinate steps (src/dual/steps.pxi) on the objective plus a tether to the last
epoch's point. The tether makes up for the curvature the penalty lacks, and sets the rates.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from gdfast._data import Block, passes
from gdfast._losses import Kind
from gdfast._order import block_seed
from gdfast._problem import Problem
from gdfast._solvers.convergence import ROUNDING
from gdfast._solvers.dual import visits
from gdfast._solvers.dual.axes import Axes
from gdfast._solvers.dual.track import N_VECTORS, Found, Track
from gdfast._solvers.epochs import Sampling
from gdfast._types import Array

MAX_REVISITS = 8  # a run earns them by proving hard
# Where the classes separate, a margin missed by a hair costs a hinge more than the whole penalty.
# So points are also judged a little longer than they are.
STRETCHES = 1 + np.append(0, 3.0 ** -np.arange(1, 8))


class Epochs:
    """Points are for the features x - axes.shift. Each output has a `Track`."""

    def __init__(
        self, problem: Problem, axes: Axes, start: Array, sampling: Sampling, keeps_slopes: bool
    ) -> None:
        self.problem, self.axes, self.sampling, data = problem, axes, sampling, problem.data
        is_hinge = problem.loss.kind == Kind.MARGIN and not problem.loss.smoothing
        may_stretch = is_hinge and (problem.fit_intercept or not start[:, -1].any())
        self.stretches = STRETCHES if may_stretch else visits.AS_IT_IS
        self.is_mixed = isinstance(data, Block) and sampling.order != "cyclic"
        self.count, self.spent = 0, 0.0  # the latter counts extra visits to rows too

        self.first_costs = self.costs(start, range(len(start)))[:, 0].tolist()
        self.initial_cost = problem.checked(sum(self.first_costs))
        if start[:, :-1].any():
            start = self._tamed(start)
        self.tracks = list(map(self._track, start, self.first_costs))
        self.vectors = np.zeros((len(start), N_VECTORS, data.n_features + 1))
        self.slopes = np.zeros((len(start), data.n_rows)) if keeps_slopes else None

    def take(self, outputs: list[int]) -> float:
        """Take an epoch for some outputs. Return the mean cost met, with that of the others."""
        self._prepare_tracks(outputs)
        state = self._visit_rows(outputs)
        self._recentre_tracks(outputs, state.efforts)
        cost, penalty = state.loss_sum / self.problem.data.total_weight, self.problem.penalty
        for k, track in enumerate(self.tracks):
            cost += penalty.value(track.point[None]) if k in outputs else track.best_cost
        return cost

    def restart(self, output: int, point: Array, cost: float) -> None:
        self.tracks[output] = self._track(point, cost)
        if self.slopes is not None:
            self.slopes[output] = 0

    def gap(self, output: int, far: float) -> float:
        """The duality gap as a share of the cost, or inf if it is clearly beyond `far`."""
        data, track = self.problem.data, self.tracks[output]
        if track.best_cost <= ROUNDING**2 * self.first_costs[output]:
            return 0.0
        slack = track.slack() / track.best_cost
        if self.slopes is None or not slack <= far:
            return math.inf
        sums = data.sum(visits.conjugates, self.problem.loss, output, self.slopes[output])
        bound = track.lower_bound(*sums)
        return max(track.best_cost / bound - 1, slack) if bound > 0 else math.inf

    def costs(
        self, points: Array, outputs: Sequence[int], stretches: Array = visits.AS_IT_IS
    ) -> Array:
        """The cost of each point, for its output, with a column for each stretch of the point."""
        problem, which = self.problem, np.array(outputs, np.intp)
        frame, data = self.axes.frame, problem.data
        costs: Array = data.sum(visits.losses, problem.loss, frame, points, which, stretches)
        costs /= data.total_weight
        w, (l2, l1) = points[:, :-1], problem.penalty
        if l2:
            costs += l2 / 2 * np.einsum("kj,kj->k", w, w)[:, None] * stretches**2
        if l1:
            costs += l1 * np.abs(w).sum(axis=1, keepdims=True) * stretches
        return np.fmin(costs, math.inf)  # NaN is never the least

    def _track(self, point: Array, cost: float) -> Track:
        return Track(self.problem, self.axes, point, cost, self.is_mixed)

    def _tamed(self, start: Array) -> Array:
        """Begin from zero where that costs less: from far away, real progress looks like a lull."""
        points = np.zeros_like(start)
        if not self.problem.fit_intercept:
            points[:, -1] = start[:, -1]
        for k, cost in enumerate(self.costs(points, range(len(start)))[:, 0].tolist()):
            if cost < self.first_costs[k]:
                self.first_costs[k] = cost
            else:
                points[k] = start[k]
        return points

    def _prepare_tracks(self, outputs: list[int]) -> None:
        problem, tracks = self.problem, self.tracks
        if self.slopes is None:
            centres, frame = np.array([track.centre for track in tracks]), self.axes.frame
            loads = problem.data.sum(passes.loss_and_gradient, problem.loss, centres, frame)[1]
        for k in outputs:
            if self.slopes is None:
                tracks[k].anchor(loads[k], self.vectors[k])
            else:
                tracks[k].shed_rounding(self.slopes[k])
            tracks[k].begin(self.vectors[k])

    def _visit_rows(self, outputs: list[int]) -> visits.State:
        problem, data, order = self.problem, self.problem.data, self.sampling.order or "shuffle"
        rule = visits.Rule(
            problem.loss,
            problem.penalty.l1 * data.total_weight,
            self.axes.frame,
            np.array(outputs, np.intp),
            min(1 + self.count // MAX_REVISITS, MAX_REVISITS),
            order,
            self.sampling.seed,
            self.count,
        )
        state = visits.State(self.vectors, self.slopes, np.zeros(len(self.tracks)))
        seed = block_seed(order, rule.seed, self.count)
        state = data.carry(partial(visits.visit, rule), state, seed)
        self.vectors, self.slopes = state.vectors, state.slopes  # copies, if they travelled
        self.count += 1
        self.spent += 1 + state.n_revisited / data.n_rows
        return state

    def _recentre_tracks(self, outputs: list[int], efforts: Array) -> None:
        """Give each track the better of its two candidates, and the best stretch of it."""
        pairs = np.array([self.tracks[k].candidates(self.vectors[k]) for k in outputs])
        twice = [k for k in outputs for _ in range(2)]
        costs = self.costs(pairs.reshape(len(twice), -1), twice, self.stretches)
        for k, pair, own in zip(outputs, pairs, costs.reshape(len(pairs), -1), strict=True):
            best = int(own.argmin())
            which, stretch = divmod(best, len(self.stretches))
            found = Found(pair[which], self.stretches[stretch], float(own[best]))
            self.tracks[k].end(self.vectors[k], float(efforts[k]), found)
