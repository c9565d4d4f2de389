"""Least squares with no negative weight."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block
from gdfast._solvers.least_squares.conjugate import ConjugateGradients, inner, ratio
from gdfast._solvers.least_squares.factor import NOISE, Factor
from gdfast._solvers.least_squares.summary import summarise
from gdfast._types import Array

FACE_STEPS = 50  # of conjugate gradients, before the bounds are looked at again
FACE_GAIN = 1e-3  # a step that gains less than this share of the best one ends them sooner
MAX_HALVINGS = 40


def nonnegative_minimiser(factor: Factor, n_threads: int) -> Array:
    """A row of weights for each y."""
    n = factor.n_features
    R = np.ascontiguousarray(factor.rows[:, :n])
    return np.array([ActiveSet(R, z, n_threads).solve() for z in factor.rows[:, n:].T])


class ActiveSet:
    """Minimises |R w - z| by moving between faces: sets of weights that are free to be positive.

    Every point that it accepts is the minimum of its face and lower than the last, so it ends.
    """

    def __init__(self, R: Array, z: Array, n_threads: int) -> None:
        self.R, self.z, self.n_threads = R, np.ascontiguousarray(z), n_threads

    def solve(self) -> Array:
        norms, size = np.sqrt(inner(self.R.T, self.R.T)), np.linalg.norm(self.z)
        w, errors = np.zeros(len(norms)), self.z
        while True:
            pull = ratio(np.einsum("ij,i", self.R, errors), norms) * (w == 0)
            wanted = pull > NOISE * (size + np.einsum("j,j", w, norms))
            # Freeing all that want to rise usually works. Freeing the keenest alone always does.
            while wanted.any():
                is_single = np.count_nonzero(wanted) == 1
                trial = self.walk(w, wanted) if is_single else self.leap((w > 0) | wanted)
                new_errors = self.z - np.einsum("ij,j", self.R, trial)
                if np.square(new_errors).sum() < np.square(errors).sum():
                    break
                wanted &= pull > np.median(pull[wanted])
                wanted[pull.argmax()] = not is_single
            else:
                return w
            w, errors = trial, new_errors

    def leap(self, free: NDArray[np.bool_]) -> Array:
        """The minimum of a face, after dropping every weight that turns out negative."""
        while (w := self.minimum(free)).min() < 0:
            free = w > 0
        return w

    def walk(self, w: Array, entering: NDArray[np.bool_]) -> Array:
        """Lawson and Hanson's step: towards the face's minimum, dropping weights as they hit 0."""
        free = (w > 0) | entering
        while (goal := self.minimum(free)).min() < 0:
            falling = np.flatnonzero(goal < 0)
            reach = w[falling] / (w[falling] - goal[falling])
            w = np.maximum(w + reach.min() * (goal - w), 0)
            free[falling[reach.argmin()]] = False
        return goal

    def minimum(self, free: NDArray[np.bool_]) -> Array:
        w = np.zeros(len(free))
        if free.any():
            block = Block(self.R.compress(free, axis=1), self.z[None], None, self.n_threads)
            factor = summarise(block, 0.0, np.zeros(1)).factor
            w[free] = factor.solve(factor.rows[:, -1:].T)[0]
        return w


class ProjectedGradients(ConjugateGradients):
    """For one output with too many columns for a factor, from a start with no negative weight.

    Each step runs conjugate gradients on the weights that are positive or want to rise, and
    searches along that move's projection on the bounds (Moré and Toraldo).
    """

    cap = 5000

    def step(self) -> None:
        before = self.costs
        # One plain step takes to zero the tiny weights that would cut every long move short.
        self.search(self.face_move(1))
        self.search(self.face_move(FACE_STEPS))
        self.restart()
        self.is_done |= self.costs >= before  # nothing is left but rounding

    def restart(self) -> None:
        self.is_done = self.is_flat(self.gradient * self.free())

    def free(self) -> NDArray[np.bool_]:
        return (self.theta > 0) | (self.gradient < 0)

    def face_move(self, steps: int) -> Array:
        metric, gradient = self.metric * self.free(), self.gradient.copy()
        move, direction, last, best = 0 * gradient, 0 * gradient, np.zeros(1), 0.0
        for _ in range(steps):
            promise = inner(metric * gradient, gradient)
            direction = ratio(promise, last) * direction - metric * gradient
            image, last = self.curvature_times(direction), promise
            length = ratio(promise, inner(direction, image))
            move += length * direction
            gradient += length * image
            best = max(best, gain := float((length * promise)[0]))
            if gain <= FACE_GAIN * best:
                break
        return move

    def search(self, move: Array) -> None:
        for halvings in range(MAX_HALVINGS):
            theta = np.maximum(self.theta + move / 2**halvings, 0)
            costs, gradient = self.evaluate(theta)
            if costs < self.costs:
                self.theta, self.costs, self.gradient = theta, costs, gradient
                return
