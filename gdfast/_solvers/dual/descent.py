"""Automatic stochastic descent: implicit, variance-reduced sample updates.

Each epoch takes dual coordinate steps (src/dual/steps.pxi) on the objective plus a tether to the last
epoch's point. The tether makes up for whatever curvature the penalty lacks, and sets the rates.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from gdfast import _kernels
from gdfast._data import Block, passes
from gdfast._driver import Solver
from gdfast._losses import LOG, Kind
from gdfast._order import block_seed
from gdfast._problem import Problem, recentre
from gdfast._solvers.convergence import ROUNDING
from gdfast._solvers.dual import visits
from gdfast._solvers.dual.axes import MAX_GRAM_FEATURES, Correlations, column_axes, without_outliers
from gdfast._solvers.dual.track import N_VECTORS, Track
from gdfast._solvers.epochs import Sampling
from gdfast._types import Array

DEFAULT_TOL = 1e-2
CAUTION = 0.25  # the share of `tol` that a test which proves nothing may use
PROOF_SHARE = 0.8  # the intercept's part in the duality gap is an estimate
MAX_REVISITS = 8  # a run earns them by proving hard
MAX_CARRIED_SLOPES = 2**18  # that travel from block to block
# Where the classes separate, a margin missed by a hair costs a hinge more than the whole penalty.
# So points are also judged a little longer than they are.
STRETCHES = 1 + np.append(0, 3.0 ** -np.arange(1, 8))


class DualDescent(Solver):
    """`tol` is how far above the least cost the run may end, relative to it.

    The point is the best one found. `sampling.batch_size` has no effect, since an implicit step
    on a batch is found by taking its rows in turn.
    """

    unit = "epoch"
    cap = 2000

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
        self.axes = column_axes(problem)
        is_hinge = problem.loss.kind == Kind.MARGIN and not problem.loss.smoothing
        may_stretch = is_hinge and (problem.fit_intercept or not start[:, -1].any())
        self.factors = STRETCHES if may_stretch else visits.AS_IT_IS
        points = recentre(start, self.axes.shift)
        self.outputs = list(range(len(start)))  # those that are still moving
        self.initial_costs = self._costs(points, self.outputs, visits.AS_IT_IS)[:, 0].tolist()
        self.initial_cost = problem.checked(sum(self.initial_costs))
        if start[:, :-1].any():
            self._drop_wild_starts(points)
        self._restart(points, self.initial_costs)

    def advance(self, limit: int) -> Array:
        data, outputs = self.problem.data, self.outputs
        resting = sum(t.best_cost for k, t in enumerate(self.tracks) if k not in outputs)
        with np.errstate(all="ignore"):  # what is not finite is never the best, and proves nothing
            loss_sum = self._run_epoch()
            self._choose_centres()
            penalty = sum(self.tracks[k].penalty(self.tracks[k].point) for k in outputs)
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

    def _drop_wild_starts(self, points: Array) -> None:
        """Begin from zero where that costs less: from far away, real progress looks like a lull."""
        zeros = np.zeros_like(points)
        if not self.problem.fit_intercept:
            zeros[:, -1] = points[:, -1]
        for k, cost in enumerate(self._costs(zeros, self.outputs, visits.AS_IT_IS)[:, 0]):
            if cost < self.initial_costs[k]:
                points[k], self.initial_costs[k] = zeros[k], float(cost)

    def _restart(self, points: Array, costs: Sequence[float]) -> None:
        data = self.problem.data
        is_mixed = isinstance(data, Block) and self.sampling.order != "cyclic"
        self.tracks = [
            Track(self.problem, self.axes, point, cost, is_mixed)
            for point, cost in zip(points, costs, strict=True)
        ]
        # Slopes taken afresh each epoch serve as well, but only if rows far outnumber columns.
        room = MAX_CARRIED_SLOPES * (1 if data.n_rows > 1000 * data.n_features else 64)
        has_room = isinstance(data, Block) or len(points) * data.n_rows <= room
        self.slopes = np.zeros((len(points), data.n_rows)) if has_room else None
        self.vectors = np.zeros((len(points), N_VECTORS, data.n_features + 1))

    def _run_epoch(self) -> float:
        """Visit every row, and return the sum of the losses met."""
        problem, data, order = self.problem, self.problem.data, self.sampling.order or "shuffle"
        if self.slopes is None:
            self._anchor()
        for k in self.outputs:
            if self.slopes is not None:
                self.tracks[k].shed_rounding(self.slopes[k])
            self.tracks[k].begin(self.vectors[k])
        rule = visits.Rule(
            problem.loss,
            problem.penalty.l1 * data.total_weight,
            self.axes.frame,
            self.axes.basis,
            np.array(self.outputs, np.intp),
            min(1 + self.epoch // MAX_REVISITS, MAX_REVISITS),
            order,
            self.sampling.seed,
            self.epoch,
        )
        seed = block_seed(order, rule.seed, self.epoch)
        state = visits.State(self.vectors, self.slopes)
        state = data.carry(partial(visits.visit, rule), state, seed)
        self.vectors, self.slopes, self.epoch = state.vectors, state.slopes, self.epoch + 1
        return state.loss_sum

    def _anchor(self) -> None:
        problem, axes = self.problem, self.axes
        centres = np.array([axes.to_model(track.centre) for track in self.tracks])
        gradients = problem.data.sum(passes.loss_and_gradient, problem.loss, centres, axes.frame)[1]
        for k in self.outputs:
            self.tracks[k].anchor(gradients[k])

    def _choose_centres(self) -> None:
        tracks, each = self.tracks, 2
        points = [p for k in self.outputs for p in tracks[k].candidates(self.vectors[k])]
        costs = self._costs(points, np.repeat(self.outputs, each), self.factors)
        for place, k in enumerate(self.outputs):
            own = costs[place * each : (place + 1) * each]
            which, stretch = divmod(int(own.argmin()), len(self.factors))
            point, cost = points[place * each + which], float(own[which, stretch])
            tracks[k].end(self.vectors[k], point, self.factors[stretch], cost)

    def _costs(self, points: Iterable[Array], outputs: ArrayLike, factors: Array) -> Array:
        """The cost of each point, for its output, with a column for each factor on the point."""
        problem, axes = self.problem, self.axes
        theta = np.array([axes.to_model(point) for point in points])
        which = np.asarray(outputs, np.intp)
        sums = problem.data.sum(visits.losses, problem.loss, axes.frame, theta, which, factors)
        costs: Array = sums / problem.data.total_weight
        w, (l2, l1) = theta[:, :-1], problem.penalty
        if l2:
            costs += l2 / 2 * np.einsum("kj,kj->k", w, w)[:, None] * factors**2
        if l1:
            costs += l1 * np.abs(w).sum(axis=1, keepdims=True) * factors
        return np.fmin(costs, math.inf)  # NaN is never the least

    def _retire(self, tol: float) -> None:
        """Stop the outputs that are done, and the run once they all are."""
        self.outputs = [
            k
            for k in self.outputs
            if not (self.tracks[k].has_settled(CAUTION * tol) or self._is_proven(k, tol))
        ]
        if not self.outputs and self.axes.basis is None and self.problem.loss == LOG:
            self._look_past_outliers(tol)
        if not self.outputs and self.axes.basis is None:
            self.outputs = [k for k in range(len(self.tracks)) if self._is_crawling(k, tol)]
            if self.outputs and not self.problem.penalty.l1:  # which only the columns' axes suit
                self._whiten()
        if not self.outputs:
            self.status = "converged"

    def _look_past_outliers(self, tol: float) -> None:
        doubtful = [k for k in range(len(self.tracks)) if not self._is_proven(k, tol)]
        if not doubtful:
            return
        points = np.array([track.best for track in self.tracks])
        costs = [track.best_cost for track in self.tracks]
        if axes := without_outliers(self.problem, self.axes, points, min(costs)):
            points = recentre(points, axes.shift - self.axes.shift)
            self.axes, self.outputs = axes, doubtful
            self.__dict__.pop("_correlations", None)
            self._restart(points, costs)

    def _is_proven(self, output: int, tol: float) -> bool:
        """Whether the fit is exact, or the duality gap is within `tol`."""
        data, track = self.problem.data, self.tracks[output]
        if track.best_cost <= ROUNDING**2 * self.initial_costs[output]:
            return True
        if self.slopes is None or not track.slack() <= tol * track.best_cost * data.total_weight:
            return False
        sums = data.sum(visits.conjugates, self.problem.loss, output, self.slopes[output])
        return track.best_cost <= track.lower_bound(*sums) * (1 + PROOF_SHARE * tol)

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
