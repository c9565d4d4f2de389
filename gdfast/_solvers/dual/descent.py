"""Automatic stochastic descent: implicit, variance-reduced sample updates.

Each epoch takes dual coordinate steps (src/dual/steps.pxi) on the objective plus a tether to the
last epoch's point. The tether makes up for the curvature the penalty lacks, and sets the rates.

An output is done once its duality gap is small. If its cost settles without that proof, or its
epochs drag on, `finish` checks it with curvature and takes it the rest of the way.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from gdfast._data import Block, passes
from gdfast._driver import Solver
from gdfast._fit import Status
from gdfast._inputs import ranges
from gdfast._losses import Kind
from gdfast._order import block_seed
from gdfast._problem import Problem, recentre
from gdfast._solvers.convergence import ROUNDING
from gdfast._solvers.dual import untangle, visits
from gdfast._solvers.dual.axes import column_axes
from gdfast._solvers.dual.finish import Finisher, Request
from gdfast._solvers.dual.track import N_VECTORS, Found, Track
from gdfast._solvers.epochs import Sampling
from gdfast._types import Array

DEFAULT_TOL = 1e-2
LULL_SHARE = 0.25  # of `tol`, for a test that proves nothing
PROOF_SHARE = 0.8  # the intercept's part in the duality gap is an estimate
NEARLY_PROVEN = 10  # times `tol`; a few more epochs are then cheaper than a check
MAX_PROOF_EPOCHS = 64
SETTLED_DOUBT = 0.1  # how far off a settled point is taken to be, as a share of its cost
MAX_REVISITS = 8  # a run earns them by proving hard
MAX_CARRIED_SLOPES = 2**18  # that travel from block to block
# Where the classes separate, a margin missed by a hair costs a hinge more than the whole penalty.
# So points are also judged a little longer than they are.
STRETCHES = 1 + np.append(0, 3.0 ** -np.arange(1, 8))


class DualDescent(Solver):
    """`tol` is how far above the least cost the run may end, relative to it.

    The point is the best one found, and finishing counts as one more epoch. `sampling.batch_size`
    has no effect, since an implicit step on a batch is found by taking its rows in turn.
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
        self.sampling, self.start, self.epoch = sampling, start, 0
        self.tol = DEFAULT_TOL if tol is None and count is None else tol
        _require_resolvable(problem)
        self.axes = column_axes(problem)
        self.rotation = untangle.if_tangled(problem, self.axes.loose[:-1])
        if self.rotation:
            problem, start = self.rotation.problem, self.rotation.forth(start)
            self.axes = column_axes(problem)
        self.problem, data = problem, problem.data
        is_hinge = problem.loss.kind == Kind.MARGIN and not problem.loss.smoothing
        may_stretch = is_hinge and (problem.fit_intercept or not start[:, -1].any())
        self.stretches = STRETCHES if may_stretch else visits.AS_IT_IS
        self.is_mixed = isinstance(data, Block) and sampling.order != "cyclic"

        self.moving = list(range(len(start)))  # the outputs that take part in the next epoch
        self.waiting: list[Request] = []  # those to be finished
        self.resumed: set[int] = set()  # after a check that could take on only part of the problem
        self.verdict: Status = "converged"
        self.spent = 0.0  # epochs' worth of visits to rows

        points = recentre(start, self.axes.shift)
        self.initial_costs = self._costs(points, self.moving)[:, 0].tolist()
        self.initial_cost = problem.checked(sum(self.initial_costs))
        if min(self.initial_costs) <= ranges.TINY_SQUARE and not problem.loss.margin:
            ranges.require_visible_targets(data, *problem.target_moments.about(True))
        if start[:, :-1].any():
            self._drop_wild_starts(points)
        self.tracks = list(map(self._track, points, self.initial_costs))
        self.vectors = np.zeros((len(start), N_VECTORS, data.n_features + 1))
        # Slopes taken afresh each epoch serve as well, but only if rows far outnumber columns.
        room = MAX_CARRIED_SLOPES * (1 if data.n_rows > 1000 * data.n_features else 64)
        has_room = isinstance(data, Block) or len(start) * data.n_rows <= room
        self.slopes = np.zeros((len(start), data.n_rows)) if has_room else None

    def advance(self, limit: int) -> Array:
        with np.errstate(all="ignore"):  # what is not finite is never the best, and proves nothing
            cost = self._take_epoch() if self.moving else self._finish()
        if not (self.moving or self.waiting):
            self.status = self.verdict
        return np.array((cost,))

    def point(self) -> Array:
        if not self.epoch:
            return self.start
        theta = recentre(np.array([track.best for track in self.tracks]), -self.axes.shift)
        return self.rotation.back(theta) if self.rotation else theta

    def cost(self) -> float:
        return sum(track.best_cost for track in self.tracks)

    def _track(self, point: Array, cost: float) -> Track:
        return Track(self.problem, self.axes, point, cost, self.is_mixed)

    def _drop_wild_starts(self, points: Array) -> None:
        """Begin from zero where that costs less: from far away, real progress looks like a lull."""
        zeros = np.zeros_like(points)
        if not self.problem.fit_intercept:
            zeros[:, -1] = points[:, -1]
        for k, cost in enumerate(self._costs(zeros, self.moving)[:, 0]):
            if cost < self.initial_costs[k]:
                points[k], self.initial_costs[k] = zeros[k], float(cost)

    def _take_epoch(self) -> float:
        """Return the mean cost met."""
        tracks, problem = self.tracks, self.problem
        self._prepare_tracks()
        state = self._visit_rows()
        self._recentre_tracks(state.efforts)
        cost = state.loss_sum / problem.data.total_weight
        for k, track in enumerate(tracks):
            is_moving = k in self.moving
            cost += problem.penalty.value(track.point[None]) if is_moving else track.best_cost
        if self.tol is not None:
            self.moving = [k for k in self.moving if self._goes_on(k, self.tol)]
        return cost

    def _prepare_tracks(self) -> None:
        problem, tracks = self.problem, self.tracks
        if self.slopes is None:
            centres, frame = np.array([track.centre for track in tracks]), self.axes.frame
            loads = problem.data.sum(passes.loss_and_gradient, problem.loss, centres, frame)[1]
        for k in self.moving:
            if self.slopes is None:
                tracks[k].anchor(loads[k], self.vectors[k])
            else:
                tracks[k].shed_rounding(self.slopes[k])
            tracks[k].begin(self.vectors[k])

    def _visit_rows(self) -> visits.State:
        problem, data, order = self.problem, self.problem.data, self.sampling.order or "shuffle"
        rule = visits.Rule(
            problem.loss,
            problem.penalty.l1 * data.total_weight,
            self.axes.frame,
            np.array(self.moving, np.intp),
            min(1 + self.epoch // MAX_REVISITS, MAX_REVISITS),
            order,
            self.sampling.seed,
            self.epoch,
        )
        state = visits.State(self.vectors, self.slopes, np.zeros(len(self.tracks)))
        seed = block_seed(order, rule.seed, self.epoch)
        state = data.carry(partial(visits.visit, rule), state, seed)
        self.vectors, self.slopes = state.vectors, state.slopes  # copies, if they travelled
        self.epoch += 1
        self.spent += 1 + state.n_revisited / data.n_rows
        return state

    def _recentre_tracks(self, efforts: Array) -> None:
        """Give each track the better of its two candidates, and the best stretch of it."""
        pairs = np.array([self.tracks[k].candidates(self.vectors[k]) for k in self.moving])
        outputs = [k for k in self.moving for _ in range(2)]
        costs = self._costs(pairs.reshape(len(outputs), -1), outputs, self.stretches)
        for k, pair, own in zip(self.moving, pairs, costs.reshape(len(pairs), -1), strict=True):
            best = int(own.argmin())
            which, stretch = divmod(best, len(self.stretches))
            found = Found(pair[which], self.stretches[stretch], float(own[best]))
            self.tracks[k].end(self.vectors[k], float(efforts[k]), found)

    def _costs(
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

    def _goes_on(self, output: int, tol: float) -> bool:
        """Whether an output needs more epochs. If it needs finishing instead, it is set waiting."""
        track, gap = self.tracks[output], self._gap(output, tol)
        has_loose = gap > 0 and len(self.axes.loose) > 1  # weights that the gap says little about
        is_closed = gap <= PROOF_SHARE * tol / (2 if has_loose else 1)
        if is_closed and not has_loose:
            return False
        patience = math.inf if output in self.resumed else self._finisher.patience
        is_patient = self.spent < patience
        is_closing = not is_closed and gap <= NEARLY_PROVEN * tol
        if is_closing and self.spent < min(2 * patience, MAX_PROOF_EPOCHS):
            return True
        has_settled = is_closed or track.has_settled(LULL_SHARE * tol)
        if is_patient and not has_settled:
            return True
        doubt = SETTLED_DOUBT if has_settled else 1.0
        self.waiting.append(Request(output, track.best, doubt, is_closed and is_patient))
        return False

    def _gap(self, output: int, tol: float) -> float:
        """A bound on how far the cost is above its least, relative to that. Far ones are inf."""
        data, track = self.problem.data, self.tracks[output]
        if track.best_cost <= ROUNDING**2 * self.initial_costs[output]:
            return 0.0
        if self.slopes is None:
            return math.inf
        slack = track.slack() / track.best_cost
        if not slack <= NEARLY_PROVEN * tol:
            return math.inf
        sums = data.sum(visits.conjugates, self.problem.loss, output, self.slopes[output])
        bound = track.lower_bound(*sums)
        gap = track.best_cost / bound - 1 if bound > 0 else math.inf
        return max(gap, PROOF_SHARE * slack)

    def _finish(self) -> float:
        """Return the cost afterwards."""
        requests, self.waiting = sorted(self.waiting, key=lambda request: request.output), []
        endings = self._finisher.finish(requests)
        points = np.array([ending.point for ending in endings])
        costs = self._costs(points, [request.output for request in requests])[:, 0].tolist()
        for request, ending, cost in zip(requests, endings, costs, strict=True):
            k = request.output
            is_better = cost * (1 + ending.leeway) < self.tracks[k].best_cost
            if is_better:
                self.tracks[k] = self._track(ending.point, cost)
            if ending.status is None and (is_better or request.doubt > SETTLED_DOUBT):
                self.resumed.add(k)
                self.moving.append(k)
                if is_better and self.slopes is not None:
                    self.slopes[k] = 0
            elif ending.status and self.verdict == "converged":
                self.verdict = ending.status
        return self.cost()

    @cached_property
    def _finisher(self) -> Finisher:
        assert self.tol is not None
        return Finisher(self.problem, self.axes, PROOF_SHARE * self.tol)


def _require_resolvable(problem: Problem) -> None:
    centre, mean_square = problem.spread()
    if sum(problem.penalty) < 1e-140:
        ranges.require_visible(problem.data, centre, mean_square)
    ranges.require_no_fill_values(problem.data, mean_square)
