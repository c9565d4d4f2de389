"""Least squares with no negative weight."""

from __future__ import annotations

from typing import Any

import numpy as np

from gdfast import _kernels
from gdfast._solvers.least_squares.conjugate import ConjugateGradients
from gdfast._solvers.least_squares.factor import DOUBT, Factor, regress
from gdfast._types import Array

MIN_GUESSED_RANK = 200  # below it, freeing one weight at a time is quicker
MAX_GUESSES = 12
FACE_STEPS = 50  # of conjugate gradients, before the bounds are looked at again
FACE_GAIN = 1e-3  # a step that gains less than this share of the best one ends them sooner
MAX_HALVINGS = 40


def nonnegative_minimiser(factor: Factor, n_threads: int) -> Array:
    """A row of weights for each y."""
    n = factor.n_features
    R, w = factor.rows[:, :n], np.empty((len(factor.residual), n))
    for k, z in enumerate(np.ascontiguousarray(factor.rows[:, n:].T)):
        guess = _guess(R, z, n_threads) if len(factor.pivots) > MIN_GUESSED_RANK else None
        w[k] = _kernels.active.nonnegative_least_squares(R, z) if guess is None else guess
    return w


def _guess(R: Array, z: Array, n_threads: int) -> Array | None:
    """Free all the weights that want to rise and hold all that turn negative, a few times over.

    Unless the columns are much alike, this ends at a point that is clearly the minimum.
    """
    norms, w = np.sqrt(np.einsum("ij,ij->j", R, R)), np.zeros(R.shape[1])
    for _ in range(MAX_GUESSES):
        pull = np.einsum("ij,i", R, z - np.einsum("ij,j", R, w))
        doubt = DOUBT * norms * np.linalg.norm(z)
        free = (w > 0) | ((w == 0) & (pull > -doubt))
        if w.min() >= 0 and np.array_equal(free, w > 0):
            return w
        w = np.zeros(len(w))
        if free.any():
            w[free] = regress(R.compress(free, axis=1), z[None], n_threads)[0]
    return None


class ProjectedGradients(ConjugateGradients):
    """For one output with too many columns for a factor, from a start with no negative weight.

    Each step runs conjugate gradients on the weights that are positive or want to rise, and
    searches along that move's projection on the bounds (Moré and Toraldo).
    """

    cap = 5000

    def step(self) -> None:
        before = self.measured_costs
        # One plain step takes to zero the tiny weights that would cut every long move short.
        self.search(self.face_move(1))
        self.search(self.face_move(FACE_STEPS))
        self.restart()
        if self.measured_costs >= before:  # nothing is left but rounding
            self.distance = [0]

    def restart(self) -> None:
        self.outputs = [self.on_face(np.zeros_like(self.theta))]
        self.judge()

    def on_face(self, move: Array) -> Any:
        """Conjugate gradients that write into `move`, and hold the other weights at zero."""
        free = (self.theta[0] > 0) | (self.gradient[0] < 0)
        gradient, metric = self.gradient[0] * free, self.metric * free[:-1]
        return self.conjugates(self.measured_costs[0], move[0], gradient, self.direction[0], metric)

    def face_move(self, steps: int) -> Array:
        move, best = np.zeros_like(self.theta), 0.0
        descent = self.on_face(move)
        for _ in range(steps):
            descent.cost = 0
            descent.move(self.gram_times(self.direction)[0])
            best = max(best, gain := -descent.cost)
            if gain <= FACE_GAIN * best:
                break
            descent.turn()
        return move

    def search(self, move: Array) -> None:
        for halvings in range(MAX_HALVINGS):
            theta = np.maximum(self.theta + move / 2**halvings, 0)
            costs, gradient = self.evaluate(theta)
            if costs < self.measured_costs:
                self.theta, self.measured_costs, self.gradient = theta, costs, gradient
                return
