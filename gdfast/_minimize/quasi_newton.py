"""Steps chosen for the caller: limited-memory BFGS directions and a line search."""

import math
from time import monotonic

import numpy as np

from gdfast import _kernels
from gdfast._minimize.function import Function
from gdfast._minimize.slopes import best_difference, longest
from gdfast._minimize.walk import NO_MINIMUM, STRETCH, Walk
from gdfast._types import Array

MEMORY = 20  # secants
MAX_ESCAPES = 20  # a true gradient needs one for each saddle that it meets head on


class QuasiNewtonWalk(Walk):
    def __init__(self, function: Function, start: Array, tol: float | None) -> None:
        super().__init__(function, start, tol or 0.0)
        self.is_tested, self.random = tol is not None, np.random.default_rng(0)
        self.widths = np.ones_like(start)
        self.secants = _Secants(self.widths)
        self.next_survey, self.escapes = 16, 0
        self.is_finished = self.doubts_gradient = False

    def check_start(self) -> None:
        super().check_start()
        self.doubts_gradient = self.function.grad is not None

    def advance(self, limit: int) -> Array:
        values, due = [], monotonic() + STRETCH
        with np.errstate(all="ignore"):
            while self._step():
                self.n_iter += 1
                values.append(self.value)
                if len(values) == limit or self.status is not None or monotonic() > due:
                    break
        return np.array(values)

    def advice(self) -> str:
        return NO_MINIMUM

    def _step(self) -> bool:
        """Take one iteration, or set `status` and return False."""
        if not self.is_finished and (self._descend() or self._second_look()):
            return True
        self.is_finished = True
        if self.status is None and self.is_tested:
            self.status = "max_iter" if self._is_stuck() else "converged"
        return self.status is None  # with no test, the count is filled by standing still

    def _descend(self) -> bool:
        if self.n_iter == 0:
            # Feel the way out from a short step, so as to stay in the valley of the start.
            self._measure_widths()
            has_moved = self._search(self._direction(self.gradient))
            if self.doubts_gradient and not has_moved:
                self._check_gradient()
            return has_moved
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
        flattest = flattest * max(1, np.divide(10, longest(flattest / self.tolerance.at(self.x))))
        self.escapes += 1
        return self.escapes <= MAX_ESCAPES and (self._search(flattest) or self._search(-flattest))

    def _is_stuck(self) -> bool:
        """Whether it ended for another reason: a wrong gradient, or the edge of the domain."""
        if self.escapes > MAX_ESCAPES:
            return True
        # A search gives up within a few tolerances of an edge, which a loose `tol` must not blur.
        x, move = self.x, self._direction(self.gradient)
        reach = 16 * self.tolerance.at(x) / max(1, self.tolerance.tol / 1e-6)
        probes = [reach, -reach, -np.copysign(reach, self.gradient)]
        if not self.is_negligible(move):
            probes.append(move)
        return not all(self._is_in_domain(x + probe) for probe in probes)

    def _is_in_domain(self, x: Array) -> bool:
        if not math.isfinite(self.function.value(x)):
            return False
        return self.function.grad is None or bool(np.isfinite(self.function.gradient(x)).all())

    def _newton_step(self) -> bool:
        move = self._direction(self.gradient)
        return not self.is_negligible(move) and self._search(move)

    def _direction(self, gradient: Array) -> Array:
        """Minus the inverse Hessian, as the secants know it, times a gradient."""
        if not self.secants.moves:
            return self._in_widths(-self.secants.metric * gradient)
        return self.secants.solve(-gradient)

    def _search(self, move: Array) -> bool:
        """Go to a lower point along a move: shorten it until it gains, or lengthen it while so."""
        if self.status is not None or not longest(move) < math.inf:
            return False
        x, gradient, rounding = self.x, self.gradient, self.rounding()
        promise = max(0.0, -_kernels.active.inner(gradient, move))
        length, end = 1.0, x + move
        value = self.function.value(end)
        while not value < self.value - max(1e-4 * length * promise, rounding):
            length /= 4
            if length * promise <= rounding or self.is_negligible(length * move):
                return False
            end = x + length * move
            value = self.function.value(end)
        # A parabola gains half of its promise at the bottom; more means that there is room.
        while self.value - value > 0.7 * length * promise:
            beyond = x + 2 * length * move
            further = self.function.value(beyond)
            if -math.inf in (value, further) or not longest(beyond) < math.inf:
                self.status = "diverged"
                return False
            if not further < value:
                break
            length, end, value = 2 * length, beyond, further
        while not self.move(end, value):  # the gradient is not finite there
            length /= 2
            end = x + length * move
            value = self.function.value(end)
            if not value < self.value - rounding or self.is_negligible(length * move):
                return False
        if not 0 < self.secants.add(end - x, self.gradient - gradient) < math.inf:
            self.secants = _Secants(self.widths)
        return True

    def _survey(self) -> Array:
        """Replace the secants by probes around x, and return the direction that curves least.

        The probes are conjugate gradients on the local quadratic. They find a narrow valley's
        floor even where rounding hides from the line search that the cost still falls.
        """
        self._measure_widths()
        x, gradient = self.x, self.gradient
        # A random part reaches the directions in which the gradient is zero.
        stray = self.random.standard_normal(len(x)) / self.widths
        residual = gradient + 1e-3 * (longest(gradient * self.widths) or 1) * stray
        flattest, least = self.widths, math.inf
        for _ in range(min(len(x), MEMORY)):
            probe = x + self._in_widths(self._direction(residual))
            move = probe - x
            if not 0 < longest(move) < math.inf:
                break
            change = self.slopes.gradient(probe) - gradient
            bend = self.secants.add(move, change)
            if bend < least:
                flattest, least = move, bend
            if not 0 < bend < math.inf:
                break
            residual = residual - _kernels.active.inner(residual, move) / bend * change
        return flattest

    def _measure_widths(self) -> None:
        self.gradient, self.widths = self.slopes.survey(
            self.x, self.value, self.gradient, self.random
        )
        self.tolerance.set_widths(self.widths)
        self.secants = _Secants(self.widths)

    def _in_widths(self, direction: Array) -> Array:
        """The direction, one width long."""
        scaled: Array = direction / (longest(direction / self.widths) or 1)
        return scaled

    def _check_gradient(self) -> None:
        """Refuse a `grad` that points downhill, which no line search can follow."""
        if steepest := longest(self.gradient):
            x, uphill = self.x, self.gradient / steepest
            found = best_difference(
                lambda distance: self.function.value(x + distance * uphill), 0.0, self.value
            )
            if found.error < 1e-6 and found.slope * found.step < -found.signal / 2:
                raise ValueError(
                    "grad does not match fun: at x0, fun falls where grad says it rises"
                )


class _Secants:
    """The latest moves and the changes that they made in the gradient."""

    def __init__(self, widths: Array) -> None:
        self.metric = widths * widths
        self.moves: list[Array] = []
        self.changes: list[Array] = []
        self.bends: list[float] = []

    def add(self, move: Array, change: Array) -> float:
        """Return move . change. The secant is kept only if that shows an upward curve."""
        bend: float = _kernels.active.inner(move, change)
        if 0 < bend < math.inf:
            self.moves = [*self.moves[1 - MEMORY :], move]
            self.changes = [*self.changes[1 - MEMORY :], change]
            self.bends = [*self.bends[1 - MEMORY :], bend]
        return bend

    def solve(self, vector: Array) -> Array:
        """The inverse Hessian times a vector, which is spoilt."""
        solution: Array = _kernels.active.apply_inverse_hessian(
            self.moves, self.changes, self.bends, self._first_guess, vector
        )
        return solution

    def _first_guess(self, vector: Array) -> Array:
        change = self.changes[-1]
        stiffness = _kernels.active.inner(change, self.metric * change)
        return self.metric * vector * (self.bends[-1] / stiffness if stiffness else math.inf)
