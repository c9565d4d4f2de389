"""What the solvers of `minimize` share: a point on a function, and when it is close enough."""

import math

import numpy as np

from gdfast._driver import Solver
from gdfast._minimize.function import Function
from gdfast._minimize.slopes import EPSILON, EstimatedSlopes, GivenSlopes
from gdfast._types import Array

NO_MINIMUM = "It fell at every step, so fun may have no minimum."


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
        # Overflow, ours or the function's, is found in the values.
        with np.errstate(all="ignore"):
            if not self.step():
                return np.empty(0)
        self.n_iter += 1
        return np.array([self.value])

    def point(self) -> Array:
        return self.x

    def cost(self) -> float:
        return self.value

    def move(self, x: Array, value: float) -> bool:
        """Go to x, unless something there is not finite."""
        if not (math.isfinite(value) and np.isfinite(x).all()):
            return False
        gradient = self.slopes.gradient(x, value)
        if not np.isfinite(gradient).all():
            return False
        self.x, self.value, self.gradient = x, value, gradient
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
