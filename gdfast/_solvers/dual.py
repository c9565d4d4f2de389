"""Automatic stochastic descent: implicit, variance-reduced sample updates.

Each epoch takes dual coordinate steps (src/dual.pxi) on the objective plus a tether to the last
epoch's point. The tether makes up for whatever curvature the penalty lacks, and sets the rates.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, passes
from gdfast._driver import Solver
from gdfast._losses import LOG
from gdfast._problem import Problem, recentre
from gdfast._solvers import dual_passes
from gdfast._solvers.convergence import ROUNDING
from gdfast._solvers.dual_axes import MAX_GRAM_FEATURES, Axes, Correlations, column_axes, ridge_of
from gdfast._solvers.dual_tether import InterceptTether, Tether
from gdfast._solvers.dual_track import N_VECTORS, Track
from gdfast._solvers.stochastic import Sampling
from gdfast._types import Array

DEFAULT_TOL = 1e-2
CAUTION = 0.25  # the share of `tol` that a test which proves nothing may use
MAX_CARRIED_SLOPES = 2**18  # no more of them travel from block to block


class DualDescent(Solver):
    """`tol` is how far above the least cost the run may end, relative to it.

    The point is the best one found. `sampling.batch_size` has no effect, since an implicit step
    on a batch is found by taking its rows in turn.
    """

    unit = "epoch"
    cap = 2000
    is_plain = False

    def __init__(
        self,
        problem: Problem,
        start: Array,
        count: int | None,
        tol: float | None,
        sampling: Sampling,
    ) -> None:
        self.problem, self.sampling, self.start, self.epoch = problem, sampling, start, 0
        self.tol = DEFAULT_TOL if tol is None and count is None else tol
        self.axes = self._axes()
        points = recentre(start, self.axes.shift)
        self.outputs = list(range(len(start)))  # those that are still moving
        self.initial_costs = self._costs(points, self.outputs)
        self.initial_cost = problem.checked(sum(self.initial_costs))
        self._restart(points, self.initial_costs)

    def advance(self, limit: int) -> Array:
        data, outputs = self.problem.data, self.outputs
        resting = sum(t.best_cost for k, t in enumerate(self.tracks) if k not in outputs)
        with np.errstate(over="ignore", invalid="ignore"):  # such a point is never the best
            loss_sum = self._run_epoch()
            self._choose_centres()
            penalty = sum(self._penalty(self.tracks[k].point) for k in outputs)
            if self.tol is not None:
                self._retire(self.tol)
        return np.array((loss_sum / data.total_weight + penalty + resting,))

    def point(self) -> Array:
        if not self.epoch:
            return self.start
        models = np.array([self.axes.to_model(track.best) for track in self.tracks])
        return recentre(models, -self.axes.shift)

    def cost(self) -> float:
        return sum(track.best_cost for track in self.tracks)

    def _axes(self) -> Axes:
        return column_axes(self.problem)

    def _tether(self) -> Tether | InterceptTether:
        return Tether(self.problem, self.axes)

    def _restart(self, points: Array, costs: Sequence[float]) -> None:
        data = self.problem.data
        self.tracks = [
            Track(self.problem, self.axes, self._tether(), point, cost)
            for point, cost in zip(points, costs, strict=True)
        ]
        has_room = isinstance(data, Block) or len(points) * data.n_rows <= MAX_CARRIED_SLOPES
        self.slopes = np.zeros((len(points), data.n_rows)) if has_room else None
        self.vectors = np.zeros((len(points), N_VECTORS, data.n_features + 1))

    def _run_epoch(self) -> float:
        """Visit every row, and return the sum of the losses met."""
        problem, data, order = self.problem, self.problem.data, self.sampling.order or "shuffle"
        if self.slopes is None:
            self._anchor()
        for k in self.outputs:
            self.tracks[k].begin(self.vectors[k])
        rule = dual_passes.Rule(
            problem.loss,
            problem.penalty.l1 * data.total_weight,
            self.axes.frame,
            self.axes.basis,
            np.array(self.outputs, np.intp),
            self.is_plain,
            order,
            self.sampling.seed,
            self.epoch,
        )
        block_seed = None if order == "cyclic" else hash((rule.seed, self.epoch))
        state = dual_passes.State(self.vectors, self.slopes)
        state = data.carry(partial(dual_passes.visit, rule), state, block_seed)
        self.vectors, self.slopes, self.epoch = state.vectors, state.slopes, self.epoch + 1
        return state.loss_sum

    def _anchor(self) -> None:
        problem, axes = self.problem, self.axes
        centres = np.array([axes.to_model(track.centre) for track in self.tracks])
        gradients = problem.data.sum(passes.loss_and_gradient, problem.loss, centres, axes.frame)[1]
        for k in self.outputs:
            self.tracks[k].anchor(gradients[k])

    def _choose_centres(self) -> None:
        each = 1 if self.is_plain else 2
        points = [
            p for k in self.outputs for p in self.tracks[k].candidates(self.vectors[k])[:each]
        ]
        costs = self._costs(points, [k for k in self.outputs for _ in range(each)])
        for place, k in enumerate(self.outputs):
            best = min(range(place * each, (place + 1) * each), key=costs.__getitem__)
            self.tracks[k].end(self.vectors[k], points[best], costs[best])

    def _costs(self, points: Sequence[Array] | Array, outputs: Sequence[int]) -> list[float]:
        problem, axes = self.problem, self.axes
        theta = np.array([axes.to_model(point) for point in points])
        which = np.array(outputs, np.intp)
        sums = problem.data.sum(dual_passes.losses, problem.loss, axes.frame, theta, which)
        costs = [
            total / problem.data.total_weight + problem.penalty.value(model[None])
            for total, model in zip(sums.tolist(), theta, strict=True)
        ]
        return [math.inf if math.isnan(cost) else cost for cost in costs]

    def _penalty(self, point: Array) -> float:
        return self.problem.penalty.value(self.axes.to_model(point)[None])

    def _retire(self, tol: float) -> None:
        """Stop the outputs that are done, and the run once they all are."""
        self.outputs = [
            k
            for k in self.outputs
            if not (self.tracks[k].has_settled(CAUTION * tol) or self._is_proven(k, tol))
        ]
        if not self.outputs and self.axes.basis is None:
            self.outputs = [k for k in range(len(self.tracks)) if self._is_crawling(k, tol)]
            if self.outputs and not self.problem.penalty.l1:  # which only the columns' axes suit
                self._whiten()
        if not self.outputs:
            self.status = "converged"

    def _is_proven(self, output: int, tol: float) -> bool:
        """Whether the fit is exact, or the duality gap is within `tol`."""
        data, track = self.problem.data, self.tracks[output]
        if track.best_cost <= ROUNDING**2 * self.initial_costs[output]:
            return True
        if self.slopes is None or not track.slack() <= tol * track.best_cost * data.total_weight:
            return False
        sums = data.sum(dual_passes.conjugates, self.problem.loss, output, self.slopes[output])
        return track.best_cost <= track.lower_bound(*sums) * (1 + tol)

    def _is_crawling(self, output: int, tol: float) -> bool:
        problem, track = self.problem, self.tracks[output]
        if problem.data.n_features > MAX_GRAM_FEATURES or self._is_proven(output, tol):
            return False
        free = np.flatnonzero((track.point[:-1] != 0) | (problem.penalty.l1 == 0))
        gradient = track.pull / problem.data.total_weight
        gain = self._correlations.hidden_gain(gradient, self._curvature(output), free)
        return gain > CAUTION * tol * track.best_cost

    def _whiten(self) -> None:
        curvature = min(map(self._curvature, self.outputs))
        models = np.array([track.best for track in self.tracks])
        self.axes, points = self._correlations.whitened(curvature, models)
        self._restart(points, [track.best_cost for track in self.tracks])

    def _curvature(self, output: int) -> float:
        cost = self.tracks[output].best_cost
        return float(_kernels.active.typical_curvature(self.problem.loss, cost))

    @cached_property
    def _correlations(self) -> Correlations:
        return Correlations(self.problem, self.axes)
