"""What the solvers of `minimize` share: a position on a function, under the driver."""

import math

import numpy as np

import _gdfast.minimize as kernels
from gdfast._driver import Solver
from gdfast._minimize.function import Function
from gdfast._minimize.slopes import EstimatedSlopes, GivenSlopes
from gdfast._types import Array

NO_MINIMUM = "It fell at every step, so fun may have no minimum."
STRETCH = 0.05  # seconds of steps between two updates of the progress bar


class Walk(kernels.Position, Solver):  # type: ignore[misc]
    """A point that moves downhill. Overflow, ours or the function's, is found in the values."""

    gradient: Array

    def __init__(self, function: Function, start: Array, tol: float | None) -> None:
        self.slopes = (EstimatedSlopes if function.grad is None else GivenSlopes)(function)
        tolerance = None if tol is None else kernels.Tolerance(tol, start)
        with np.errstate(all="ignore"):
            super().__init__(function, start, tolerance, self.slopes.gradient)
        self.initial_cost = self.value
        if not self.has_started:
            self.status = "diverged"

    def check_start(self) -> None:
        """Raise an error if the run could not begin."""
        if not math.isfinite(self.initial_cost):
            raise ValueError(f"fun must be finite at x0, got {self.initial_cost}")
        if not self.has_started:
            raise ValueError("the gradient must be finite at x0, got NaN or infinity")

    def point(self) -> Array:
        x: Array = self.x
        return x

    def cost(self) -> float:
        value: float = self.value
        return value
