"""Steps chosen for the caller: limited-memory BFGS directions and a line search."""

import math
from collections import deque

import numpy as np

from gdfast._minimize.function import Function
from gdfast._minimize.slopes import best_difference
from gdfast._minimize.walk import NO_MINIMUM, Walk
from gdfast._types import Array

MEMORY = 20  # pairs of a move and the change it made in the gradient
MAX_ESCAPES = 20  # a true gradient needs one for each saddle that it meets head on


class QuasiNewtonWalk(Walk):
    def __init__(self, function: Function, start: Array, tol: float | None) -> None:
        super().__init__(function, start, tol)
        self.pairs: deque[tuple[Array, Array]] = deque(maxlen=MEMORY)
        self.next_survey, self.escapes, self.is_finished = 16, 0, False

    def check_start(self) -> None:
        super().check_start()
        if self.function.grad is not None:
            with np.errstate(all="ignore"):
                self._check_gradient()

    def step(self) -> bool:
        if not self.is_finished and (self._descend() or self._second_look()):
            return True
        self.is_finished = True
        if self.status is None and self.tol is not None:
            self.status = "max_iter" if self._is_stuck() else "converged"
        return self.status is None  # with no test, the count is filled by standing still

    def advice(self) -> str:
        return NO_MINIMUM

    def _descend(self) -> bool:
        if self.n_iter == 0:
            # Feel the way out from a short step, so as to stay in the valley of the start.
            self._measure_widths()
            return self._search(self._in_widths(-(self.widths**2) * self.gradient))
        if self.n_iter >= self.next_survey:
            self.next_survey *= 2
            self._survey()
        return self._newton_step()

    def _second_look(self) -> bool:
        """The run looks finished. Measure the curvature afresh, and try for a lower point."""
        if self.status is not None:
            return False
        flattest = self._survey()
        if self._newton_step():
            return True
        # At a saddle or a summit the gradient is no guide.
        flattest = flattest * max(1, 10 / np.abs(flattest / self.tolerance()).max())
        self.escapes += 1
        return self.escapes <= MAX_ESCAPES and (self._search(flattest) or self._search(-flattest))

    def _is_stuck(self) -> bool:
        """Whether it ended for another reason: a wrong gradient, or the edge of the domain."""
        move = self._direction(self.gradient)
        return self.escapes > MAX_ESCAPES or not (
            self.is_negligible(move) or math.isfinite(self.function.value(self.x + move))
        )

    def _newton_step(self) -> bool:
        move = self._direction(self.gradient)
        return not self.is_negligible(move) and self._search(move)

    def _direction(self, gradient: Array) -> Array:
        """Minus the inverse Hessian, as the pairs know it, times a gradient."""
        metric = self.widths**2
        if not self.pairs:
            return self._in_widths(-metric * gradient)
        shares = []
        for move, change in reversed(self.pairs):
            shares.append(_dot(move, gradient) / _dot(move, change))
            gradient = gradient - shares[-1] * change
        move, change = self.pairs[-1]
        result = metric * gradient * (_dot(move, change) / _dot(change, metric * change))
        for (move, change), share in zip(self.pairs, reversed(shares), strict=True):
            result += (share - _dot(change, result) / _dot(move, change)) * move
        return -result

    def _search(self, move: Array) -> bool:
        """Go to a lower point along a move: shorten it until it gains, or lengthen it while so."""
        if self.status is not None or not np.isfinite(move).all():
            return False
        promise = max(0.0, -float(_dot(self.gradient, move)))
        length, value = 1.0, self.function.value(self.x + move)
        while not value < self.value - max(1e-4 * length * promise, self.rounding()):
            length /= 4
            if length * promise <= self.rounding() or self.is_negligible(length * move):
                return False
            value = self.function.value(self.x + length * move)
        # A parabola gains half of its promise at the bottom; more means that there is room.
        while self.value - value > 0.7 * length * promise:
            x = self.x + 2 * length * move
            further = self.function.value(x)
            if -math.inf in (value, further) or not np.isfinite(x).all():
                self.status = "diverged"
                return False
            if not further < value:
                break
            length, value = 2 * length, further
        x, gradient = self.x, self.gradient
        if not self.move(x + length * move, value):
            return False
        if not self._remember(self.x - x, self.gradient - gradient):
            self.pairs.clear()
        return True

    def _remember(self, move: Array, change: Array) -> bool:
        curves_up = bool(0 < _dot(move, change) < math.inf)
        if curves_up:
            self.pairs.append((move, change))
        return curves_up

    def _survey(self) -> Array:
        """Replace the pairs by probes around x, and return the direction that curves least.

        The probes are conjugate gradients on the local quadratic. They find a narrow valley's
        floor even where rounding hides from the line search that the cost still falls.
        """
        self._measure_widths()
        self.pairs.clear()
        # A random part reaches the directions in which the gradient is zero.
        stray = np.random.default_rng(0).standard_normal(len(self.x)) / self.widths
        residual = self.gradient + 1e-3 * (np.abs(self.gradient * self.widths).max() or 1) * stray
        flattest, least = self.widths, math.inf
        for _ in range(min(len(self.x), MEMORY)):
            probe = self.x + self._in_widths(self._direction(residual))
            move = probe - self.x
            if not (np.isfinite(move).all() and move.any()):
                break
            change = self.slopes.gradient(probe, self.function.value(probe)) - self.gradient
            if (bend := _dot(move, change)) < least:
                flattest, least = move, float(bend)
            if not self._remember(move, change):
                break
            residual = residual - _dot(residual, move) / bend * change
        return flattest

    def _measure_widths(self) -> None:
        self.gradient, self.widths = self.slopes.survey(self.x, self.value, self.gradient)

    def _in_widths(self, direction: Array) -> Array:
        """The direction, one width long."""
        return direction / (float(np.abs(direction / self.widths).max()) or 1)

    def _check_gradient(self) -> None:
        """Refuse a `grad` that points downhill, which no line search can follow."""
        uphill = self.gradient / (np.abs(self.gradient).max() or 1)
        if uphill.any():
            found = best_difference(
                lambda distance: self.function.value(self.x + distance * uphill), 0.0, self.value
            )
            if found.error < 1e-6 and found.slope * found.step < -found.signal / 2:
                raise ValueError(
                    "grad does not match fun: at x0, fun falls where grad says it rises"
                )


def _dot(left: Array, right: Array) -> np.float64:
    return np.float64(np.einsum("i,i", left, right))
