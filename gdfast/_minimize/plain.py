"""The caller's own steps: x -= alpha * gradient."""

import math

from gdfast._inputs import settings
from gdfast._minimize.function import Function
from gdfast._minimize.quasi_newton import QuasiNewtonWalk
from gdfast._minimize.walk import NO_MINIMUM, Walk, is_finite
from gdfast._types import Array, Schedule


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
        self.alpha, self.count = alpha, count
        self.largest_rate, self.last_overshoot, self.has_risen = 0.0, -math.inf, False
        self.scout: Walk | None = None
        self.next_scout = 0

    def step(self) -> bool:
        rate = self.alpha
        if callable(rate):
            rate = float(settings.rates(rate, self.n_iter, 1)[0])
        self.largest_rate = max(self.largest_rate, rate)
        value, gradient = self.value, self.gradient
        x = self.x - rate * gradient
        promise = rate * float(gradient.dot(gradient))
        if self.tol is not None and (promise <= self.rounding() or self.is_negligible(x - self.x)):
            is_stuck = self.count is None and not callable(self.alpha) and (x == self.x).all()
            if self._has_arrived(afresh=bool(is_stuck)):
                self.status = "converged"
            elif is_stuck:
                self.status = "max_iter"
            if self.status is not None:
                return False
        new_value = self.function.value(x) if is_finite(x) else -math.inf
        self.has_risen |= not new_value <= value
        has_gained = value - new_value > 1e-3 * promise
        if has_gained and self.n_iter + 1 == self.count and math.isfinite(new_value):
            self.x, self.value = x, new_value  # nothing would use the last gradient
            return True
        if not self.move(x, new_value):
            self.status = "diverged"
            return False
        # The bounces of a run that has settled are rounding.
        is_real = promise > 1e-10 * max(abs(value), abs(self.initial_cost))
        if not has_gained and is_real and gradient.dot(self.gradient) < 0:
            self.last_overshoot = self.n_iter
        return True

    def is_unstable(self) -> bool:
        # A schedule is meant to start with leaps.
        if self.status == "converged" or (callable(self.alpha) and self.value < self.initial_cost):
            return False
        return self.last_overshoot >= self.n_iter - max(2, self.n_iter // 10)

    def advice(self) -> str:
        if not self.has_risen and self.last_overshoot < 0:
            return NO_MINIMUM
        rate = self.largest_rate / 2
        while rate and not self._descends_with(rate):
            rate /= 4
        return (
            "The learning rate is too large for this function. Leave alpha out to have it "
            f"chosen, or try alpha={rate / 2:.2g}"
        )

    def _has_arrived(self, afresh: bool) -> bool:
        """Short steps may only mean a small alpha, so send a scout to find the minimum."""
        if self.scout is None or self.n_iter >= self.next_scout or afresh:
            self.scout = QuasiNewtonWalk(self.function, self.x, (self.tol or 0) / 10)
            self.scout.lowest, self.scout.highest = self.lowest, self.highest
            while self.scout.status is None and self.scout.n_iter < self.scout.cap:
                self.scout.advance(1)
            self.next_scout = 2 * self.n_iter + 1
        if self.scout.status != "converged":
            return False
        self.widths = self.scout.widths
        is_level = abs(self.value - self.scout.value) <= self.rounding()
        return is_level or self.is_negligible(self.scout.x - self.x)

    def _descends_with(self, rate: float) -> bool:
        """Whether a trial run from the same start goes without overshooting."""
        trial = PlainWalk(self.function, self.start, None, rate, None)
        while trial.status is None and trial.n_iter < 50 and trial.last_overshoot < 0:
            trial.advance(1)
        return trial.status is None and trial.last_overshoot < 0
