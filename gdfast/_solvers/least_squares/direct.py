"""Newton's method, whose first step lands on the minimum of squared loss."""

from typing import NamedTuple

import numpy as np

from gdfast._driver import Solver
from gdfast._types import Array

MAX_IDLE_STEPS = 2**16  # in one call


class Minimum(NamedTuple):
    theta: Array
    cost: float


class NewtonStep(Solver):
    """One step to a known minimum. Any further steps that a count asks for have length zero."""

    def __init__(self, start: Array, initial_cost: float, minimum: Minimum, stops: bool) -> None:
        self.initial_cost, self.minimum, self.stops = initial_cost, minimum, stops
        self.theta, self.value = start, initial_cost

    def advance(self, limit: int) -> Array:
        self.theta, self.value = self.minimum
        if self.stops:
            self.status = "converged"
        return np.full(1 if self.stops else min(limit, MAX_IDLE_STEPS), self.value)

    def point(self) -> Array:
        return self.theta

    def cost(self) -> float:
        return self.value
