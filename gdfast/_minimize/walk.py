"""What the solvers of `minimize` share: a point on a function, and when it is close enough."""

import math
from time import monotonic

import numpy as np

from gdfast._driver import Solver
from gdfast._minimize.function import Function
from gdfast._minimize.slopes import EPSILON, EstimatedSlopes, GivenSlopes
from gdfast._types import Array

NO_MINIMUM = "It fell at every step, so fun may have no minimum."
STRETCH = 0.05  # seconds of steps between two updates of the progress bar


class Walk(Solver):
    """A point that moves downhill. With a `tol` of None it has no convergence test."""

    def __init__(self, function: Function, start: Array, tol: float | None) -> None:
        self.function, self.start, self.tol = function, start, tol
        self.slopes = (EstimatedSlopes if function.grad is None else GivenSlopes)(function)
        self.x = self.lowest = self.highest = start
        self.gradient, self.widths = np.full_like(start, math.nan), np.ones_like(start)
        self.n_iter = 0
        with np.errstate(all="ignore"):
            self.value = self.initial_cost = function.value(start)
            if not self.move(start, self.value):
                self.status = "diverged"

    def check_start(self) -> None:
        """Raise an error if the run could not begin."""
        if not math.isfinite(self.initial_cost):
            raise ValueError(f"fun must be finite at x0, got {self.initial_cost}")
        if self.status == "diverged":
            raise ValueError("the gradient must be finite at x0, got NaN or infinity")

    def step(self) -> bool:
        """Take one iteration, or set `status` and return False."""
        raise NotImplementedError

    def advance(self, limit: int) -> Array:
        values, due = [], monotonic() + STRETCH
        # Overflow, ours or the function's, is found in the values.
        with np.errstate(all="ignore"):
            while self.step():
                self.n_iter += 1
                values.append(self.value)
                if len(values) == limit or self.status is not None or monotonic() > due:
                    break
        return np.array(values)

    def point(self) -> Array:
        return self.x

    def cost(self) -> float:
        return self.value

    def move(self, x: Array, value: float) -> bool:
        """Go to x, unless something there is not finite."""
        if not (math.isfinite(value) and is_finite(x)):
            return False
        gradient = self.slopes.gradient(x, value)
        if not is_finite(gradient):
            return False
        self.x, self.value, self.gradient = x, value, gradient
        if self.tol is not None:
            self.lowest, self.highest = np.minimum(self.lowest, x), np.maximum(self.highest, x)
        return True

    def rounding(self) -> float:
        """A change in the cost that means nothing."""
        return 4 * EPSILON * abs(self.value)

    def tolerance(self) -> Array:
        """How far each entry may be from the minimum. It follows the entry's units.

        It is `tol` times the entry, or times the ground it has covered if that is less, as for
        a timestamp. An entry that tends to 0 is held to a sliver of the whole journey instead.
        """
        covered = self.highest - self.lowest
        journey = self.widths * (covered / self.widths).max()
        scale = np.minimum(np.abs(self.x), covered) + 1e-5 * journey
        tolerance: Array = (self.tol or 0) * scale + 4 * np.spacing(np.abs(self.x))
        return tolerance

    def is_negligible(self, move: Array) -> bool:
        return bool((np.abs(move) <= self.tolerance()).all())


def is_finite(x: Array) -> bool:
    # The product is the quicker test, but finite entries can overflow it too.
    return math.isfinite(x.dot(x)) or bool(np.isfinite(x).all())
