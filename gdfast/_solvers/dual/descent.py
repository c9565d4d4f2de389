"""Automatic stochastic descent: `epochs` of sample updates, and the decision to end them.

An output is done once its duality gap is small. If its cost settles without that proof, or its
epochs drag on, `finish` checks it with curvature and takes it the rest of the way.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from gdfast._data import Block, Data
from gdfast._driver import Solver
from gdfast._fit import Status
from gdfast._inputs import ranges
from gdfast._problem import Problem, recentre
from gdfast._solvers.dual import untangle
from gdfast._solvers.dual.axes import column_axes
from gdfast._solvers.dual.epochs import Epochs
from gdfast._solvers.dual.finish import Finisher, Request
from gdfast._solvers.epochs import Sampling
from gdfast._types import Array

DEFAULT_TOL = 1e-2
# Shares of `tol`.
PROVEN = 0.8  # the intercept's part in the duality gap is an estimate
NEARLY_PROVEN = 10.0  # a few more epochs are then cheaper than a check
SETTLED = 0.25

MAX_PROOF_EPOCHS = 64
SETTLED_DOUBT = 0.1  # how far off a settled point is taken to be, as a share of its cost
MAX_CARRIED_SLOPES = 2**18  # that travel from block to block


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
        self.start, self.tol = start, DEFAULT_TOL if tol is None else tol
        self.is_tested = count is None or tol is not None
        ranges.require_resolvable(problem.data, *problem.spread(), sum(problem.penalty))
        self.axes = column_axes(problem)
        self.rotation = untangle.if_tangled(problem, self.axes.loose[:-1])
        if self.rotation:
            problem, start = self.rotation.problem, self.rotation.forth(start)
            self.axes = column_axes(problem)
        points, keeps_slopes = recentre(start, self.axes.shift), _has_room_for_slopes(problem.data)
        self.epochs = Epochs(problem, self.axes, points, sampling, keeps_slopes)
        self.initial_cost = self.epochs.initial_cost
        if min(self.epochs.first_costs) <= ranges.TINY_SQUARE and not problem.loss.margin:
            ranges.require_visible_targets(problem.data, *problem.target_moments.about(True))

        self.moving = list(range(len(start)))  # the outputs that take part in the next epoch
        self.waiting: list[Request] = []  # those to be finished
        self.resumed: set[int] = set()  # after a check that could take on only part of the problem
        self.verdict: Status = "converged"

    def advance(self, limit: int) -> Array:
        with np.errstate(all="ignore"):  # what is not finite is never the best, and proves nothing
            if self.moving:
                cost = self.epochs.take(self.moving)
                self.moving = [k for k in self.moving if not self.is_tested or self._goes_on(k)]
            else:
                self._finish()
                cost = self.cost()
        if not (self.moving or self.waiting):
            self.status = self.verdict
        return np.array((cost,))

    def point(self) -> Array:
        if not self.epochs.count:
            return self.start
        theta = recentre(np.array([track.best for track in self.epochs.tracks]), -self.axes.shift)
        return self.rotation.back(theta) if self.rotation else theta

    def cost(self) -> float:
        return sum(track.best_cost for track in self.epochs.tracks)

    def _goes_on(self, output: int) -> bool:
        """Whether an output needs more epochs. If it needs finishing instead, it is set waiting."""
        tol, track, spent = self.tol, self.epochs.tracks[output], self.epochs.spent
        gap = self.epochs.gap(output, NEARLY_PROVEN * tol)
        has_loose = gap > 0 and len(self.axes.loose) > 1  # weights that the gap says little about
        is_closed = gap <= PROVEN * tol / (2 if has_loose else 1)
        if is_closed and not has_loose:
            return False

        patience = math.inf if output in self.resumed else self._finisher.patience
        is_closing = not is_closed and gap <= NEARLY_PROVEN * tol
        if is_closing and spent < min(2 * patience, MAX_PROOF_EPOCHS):
            return True
        has_settled = is_closed or track.has_settled(SETTLED * tol)
        if spent < patience and not has_settled:
            return True

        doubt = SETTLED_DOUBT if has_settled else 1.0
        self.waiting.append(Request(output, track.best, doubt, is_closed and spent < patience))
        return False

    def _finish(self) -> None:
        requests, self.waiting = sorted(self.waiting, key=lambda request: request.output), []
        endings = self._finisher.finish(requests)
        points = np.array([ending.point for ending in endings])
        costs = self.epochs.costs(points, [request.output for request in requests])[:, 0].tolist()
        for request, ending, cost in zip(requests, endings, costs, strict=True):
            k = request.output
            is_better = cost * (1 + ending.leeway) < self.epochs.tracks[k].best_cost
            if is_better:
                self.epochs.restart(k, ending.point, cost)
            if ending.status is None and (is_better or request.doubt > SETTLED_DOUBT):
                self.resumed.add(k)
                self.moving.append(k)
            elif ending.status and self.verdict == "converged":
                self.verdict = ending.status

    @cached_property
    def _finisher(self) -> Finisher:
        return Finisher(self.epochs.problem, self.axes, PROVEN * self.tol)


def _has_room_for_slopes(data: Data) -> bool:
    """Slopes taken afresh each epoch serve as well, but only if rows far outnumber columns."""
    room = MAX_CARRIED_SLOPES * (1 if data.n_rows > 1000 * data.n_features else 64)
    return isinstance(data, Block) or data.n_targets * data.n_rows <= room
