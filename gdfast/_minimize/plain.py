"""The caller's own steps: x -= alpha * gradient. The loop is in src/minimize/descent.pxi."""

import sys

import numpy as np

import _gdfast.minimize as kernels
from gdfast._inputs import settings
from gdfast._minimize.function import Function
from gdfast._minimize.quasi_newton import QuasiNewtonWalk
from gdfast._minimize.walk import NO_MINIMUM, STRETCH, Walk
from gdfast._types import Array, Schedule

CHUNK = 1024  # steps whose rates are asked for at once
TRIAL_STEPS = 50


class PlainWalk(Walk):
    cap = 100_000

    def __init__(
        self,
        function: Function,
        start: Array,
        tol: float | None,
        alpha: float | Schedule,
        count: int | None,
    ) -> None:
        super().__init__(function, start, tol)
        self.start, self.alpha, self.count = start, alpha, count
        self.steps = kernels.PlainSteps(self.value, count if count and count < sys.maxsize else -1)
        self.scout: QuasiNewtonWalk | None = None
        self.next_scout = 0

    def advance(self, limit: int) -> Array:
        limit = min(limit, CHUNK)
        rates = settings.rates(self.alpha, self.n_iter, limit)
        with np.errstate(all="ignore"):
            values: Array = self.steps.run(self, rates, limit, STRETCH, self._ends_here)
        if self.steps.has_overflowed:
            self.status = "diverged"
        return values

    def is_unstable(self) -> bool:
        # A schedule is meant to start with leaps.
        if self.status == "converged" or (callable(self.alpha) and self.value < self.initial_cost):
            return False
        return bool(self.steps.last_overshoot >= self.n_iter - max(2, self.n_iter // 10))

    def advice(self) -> str:
        if not self.steps.has_risen and self.steps.last_overshoot < 0:
            return NO_MINIMUM
        rate = self.steps.largest_rate / 2
        while rate and not self._descends_with(rate):
            rate /= 4
        return (
            "The learning rate is too large for this function. Pass alpha=None to have it "
            f"chosen, or try alpha={rate / 2:.2g}"
        )

    def _ends_here(self, is_still: bool) -> bool:
        """The next step is too short to matter, or even leaves x as it is."""
        is_stuck = is_still and self.count is None and not callable(self.alpha)
        if self._has_arrived(afresh=is_stuck):
            self.status = "converged"
        elif is_stuck:
            self.status = "max_iter"
        return self.status is not None

    def _has_arrived(self, afresh: bool) -> bool:
        """Short steps may only mean a small alpha, so send a scout to find the minimum."""
        if self.scout is None or self.n_iter >= self.next_scout or afresh:
            self.scout = QuasiNewtonWalk(self.function, self.x, self.tolerance.tol / 10)
            self.scout.tolerance.inherit(self.tolerance)
            while self.scout.status is None and self.scout.n_iter < self.scout.cap:
                self.scout.advance(self.scout.cap - self.scout.n_iter)
            self.next_scout = 2 * self.n_iter + 1
            if self.scout.status == "converged":
                self.tolerance.set_widths(self.scout.widths)
        if self.scout.status != "converged":
            return False
        is_level = abs(self.value - self.scout.value) <= self.rounding()
        return bool(is_level or self.is_negligible(self.scout.x - self.x))

    def _descends_with(self, rate: float) -> bool:
        """Whether a trial run from the same start goes without overshooting."""
        trial = PlainWalk(self.function, self.start, None, rate, None)
        while trial.status is None and trial.steps.last_overshoot < 0:
            if trial.n_iter == TRIAL_STEPS:
                return True
            trial.advance(1)
        return False
