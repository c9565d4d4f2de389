"""First guesses of the Hessian in the flattened theta, from exact to rough and cheap."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from gdfast import _kernels
from gdfast._types import Array


class Guess:
    @property
    def sharpness(self) -> float:
        """The least share of its curvature that any column is known to have to itself."""
        return 0.0

    def solve(self, vector: Array) -> Array:
        raise NotImplementedError


class Whole(Guess):
    def __init__(self, matrix: Array, n_threads: int) -> None:
        self.matrix, self.n_threads = matrix, n_threads

    @cached_property
    def factorised(self) -> Any:
        return _kernels.active.Factorised(self.matrix[None], self.n_threads)

    @property
    def sharpness(self) -> float:
        return float(self.factorised.sharpness)

    def solve(self, vector: Array) -> Array:
        solution: Array = self.factorised.solve(vector)
        return solution


class ByClass(Guess):
    """A matrix for each class, or one for them all."""

    def __init__(self, matrices: Array, n_threads: int) -> None:
        self.factorised = _kernels.active.Factorised(matrices, n_threads)
        self.width = matrices.shape[1]

    @property
    def sharpness(self) -> float:
        return float(self.factorised.sharpness)

    def solve(self, vector: Array) -> Array:
        return _balanced(self.factorised.solve(vector).reshape(-1, self.width))


class Diagonal(Guess):
    """One for all the classes. Columns are taken as uncorrelated, about `means` if given."""

    def __init__(self, diagonal: Array, means: Array | None) -> None:
        self.diagonal, self.means = diagonal, means
        self.inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-307)

    def solve(self, vector: Array) -> Array:
        gradient = vector.reshape(-1, len(self.inverse))
        if self.means is None:
            return _balanced(gradient * self.inverse)
        step = self.means * -gradient[:, -1:]
        step += gradient
        step *= self.inverse
        step[:, -1] -= np.einsum("kj,j->k", step, self.means)
        return _balanced(step)


def _balanced(step: Array) -> Array:
    """Flatten a step. Softmax ignores what is added to every class, so that part is dropped."""
    if len(step) > 1:
        step -= np.add.reduce(step) / len(step)
    return step.ravel()
