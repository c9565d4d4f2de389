"""Solvers that give a direct solution the shape of a run."""

from collections.abc import Callable

import numpy as np

from gdfast._driver import Solver
from gdfast._types import Array

MAX_IDLE_STEPS = 2**16  # in one call


class NewtonStep(Solver):
    """One step to a known minimum. Any further steps that a count asks for have length zero."""

    def __init__(
        self, start: Array, initial_cost: float, theta: Array, least_cost: float, stops: bool
    ) -> None:
        self.initial_cost, self.stops = initial_cost, stops
        self.current, self.minimum = (start, initial_cost), (theta, least_cost)

    def advance(self, limit: int) -> Array:
        self.current = self.minimum
        if self.stops:
            self.status = "converged"
            return np.array([self.cost()])
        return np.full(min(limit, MAX_IDLE_STEPS), self.cost())

    def point(self) -> Array:
        return self.current[0]

    def cost(self) -> float:
        return self.current[1]


class Relay(Solver):
    """One solver, and another from its point if it `gives_up` after some number of steps."""

    cap = 100_000

    def __init__(
        self, first: Solver, gives_up: Callable[[int], bool], successor: Callable[[Array], Solver]
    ) -> None:
        self.current, self.gives_up, self.successor = first, gives_up, successor
        self.initial_cost, self.status = first.initial_cost, first.status
        self.n_steps, self.has_handed_over = 0, False

    def advance(self, limit: int) -> Array:
        if not self.has_handed_over and self.gives_up(self.n_steps):
            self.current, self.has_handed_over = self.successor(self.point()), True
        history = np.empty(0)
        if self.current.status is None:
            history = self.current.advance(limit if self.has_handed_over else 1)
        self.n_steps += len(history)
        self.status = self.current.status
        return history

    def point(self) -> Array:
        return self.current.point()

    def cost(self) -> float:
        return self.current.cost()
