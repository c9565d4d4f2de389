"""Steps for wide data with an L2 penalty, whose minimum is at

    w = X'a,  where  ridge * a = weight * (y - p)

An iteration finds the a that each row would choose if the others stood still, pays one pass for
what that move does to the predictions, and takes the best mix of all the moves so far. Long rows
are nearly orthogonal, so this takes few iterations, and the duality gap proves when it is done.

Arrays are (classes, rows), even for two classes. With an intercept, X is taken as centred.
"""

from __future__ import annotations

import math

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, rows
from gdfast._driver import Solver
from gdfast._problem import Problem
from gdfast._types import Array

MAX_MOVES = 32
MAX_TRIALS = 30


class RowSteps(Solver):
    """It converges once (cost - minimum) / minimum is proven to be below `accuracy`, and ends as
    "max_iter" if the rows are too alike for that.
    """

    def __init__(self, problem: Problem, start: Array, accuracy: float, totals: Array) -> None:
        block = problem.data
        assert isinstance(block, Block) and block.targets is not None
        self.start, self.accuracy, self.fit_intercept = start, accuracy, problem.fit_intercept
        n_classes, m, y = len(totals), block.n_rows, block.targets[0]
        self.y = np.array([1 - y, y]) if n_classes == 2 else 1.0 * (y == np.c_[:n_classes])
        self.weights = (np.ones(m) if block.weights is None else block.weights) / block.total_weight
        self.ridge = problem.penalty.l2 * (2 if n_classes == 2 else 1)  # each has half of w

        self.block, self.shares = block, self.weights * self.fit_intercept  # in the centre
        self.squares, self.with_centre = rows.squares(block), np.zeros(m)
        self.bulk = float(self.squares.max())
        if not self.bulk < 1e100 * self.ridge:
            self.status = "max_iter"
        elif self.fit_intercept:
            self.with_centre = self._products(self.shares[None])[0]
            self.squares += self._mean(self.with_centre[None]) - 2 * self.with_centre
            np.maximum(self.squares, 0, out=self.squares)

        self.a, self.first_z = np.zeros((2, n_classes, m))
        self.first_z[-len(start) :] = start[:, -1:]
        self.z = self.first_z
        self.initial_cost = self.value = self._evaluate(self.a, self.z)[0]
        if self.fit_intercept:
            self.z = np.log(totals)[:, None] + self.a
        # Each move of a, its image in z, and their products. The first few move the intercepts.
        self.n_moves = self.n_intercepts = (n_classes - 1) * self.fit_intercept
        size = self.n_intercepts + MAX_MOVES
        self.moves, self.images = np.zeros((2, size, n_classes, m))
        self.overlaps, self.lengths = np.zeros((size, size)), np.zeros(size)
        self.gain = math.inf  # of the last iteration
        self.travel = 0.0  # the lengths of all that was added to a
        self.images[range(self.n_intercepts), range(self.n_intercepts)] = 1
        self.here = self._evaluate(self.a, self.z)

    def advance(self, limit: int) -> Array:
        before = self.a, self.z
        is_near = self.gain < 10 * math.sqrt(self.accuracy) * self.value
        bound = self._add_move(is_near)
        if self.n_moves == self.n_intercepts + 1:  # Newton's steps would creep towards it
            self._take(np.eye(self.n_moves)[-1])
        for _ in range(MAX_TRIALS):
            if self._mix() < 0.1 * self.here[0]:
                break
        # Rounding spoils the products of very long rows, and the bound on a very small cost.
        noise = self.bulk * self.travel + 1 / max(self.here[0], 1e-100)
        if not 1e-15 * noise < self.accuracy:
            (self.a, self.z), self.status = before, "max_iter"
            return np.empty(0)
        self.value, self.gain = self.here[0], self.value - self.here[0]
        is_stalled = is_near and bound < 0 and self.gain < 1e-3 * self.value
        if self.value - bound <= self.accuracy * bound:
            self.status = "converged"
        elif is_stalled or self.n_moves == len(self.moves):
            self.status = "max_iter"
        return np.array((self.value,))

    def point(self) -> Array:
        if not self.value < self.initial_cost:
            return self.start
        a, b = self.a, self._mean(self.z) - np.einsum("ki,i", self.a, self.with_centre)
        if len(self.start) == 1:
            a, b = a[1:] - a[0], b[1:] - b[0]
        b = b if self.fit_intercept else self.start[:, -1]
        return np.column_stack((rows.combine(self.block, a), b))

    def cost(self) -> float:
        return self.value

    def _evaluate(self, a: Array, z: Array) -> tuple[float, Array, Array]:
        """The cost, and the probabilities' logarithms and values."""
        inner, (logs, p) = _kernels.active.inner, _kernels.active.probabilities(z)
        loss = -inner((self.y * self.weights).ravel(), logs.ravel())
        return loss + self.ridge / 2 * inner(a.ravel(), (z - self.first_z).ravel()), logs, p

    def _add_move(self, needs_bound: bool) -> float:
        """Add the move to each row's own choice, and return its lower bound on the cost."""
        value, logs, p = self.here
        kernels, rates = _kernels.active, self.weights / self.ridge
        reach, own_logs, own = self.squares * rates, logs.copy(), p.copy()
        pull = self.z - self.squares * self.a + reach * self.y
        kernels.implicit_softmax(pull, reach, own_logs, own)
        is_feasible = not self.fit_intercept or (
            needs_bound and self._balance(own_logs, own, reach)
        )

        last, self.n_moves = self.n_moves, self.n_moves + 1
        move, image = self.moves[last], self.images[last]
        np.subtract((self.y - own) * rates, self.a, out=move)
        move -= np.add.reduce(move, 1)[:, None] * self.shares
        move[0] = -np.add.reduce(move[1:])  # as it is but for rounding, which saves a product
        self.lengths[last] = math.sqrt(kernels.inner(move.ravel(), move.ravel()))
        image[1:] = self._products(move[1:])
        image[1:] -= self._mean(image[1:])[:, None]
        image[0] = -np.add.reduce(image[1:])
        overlaps = self.ridge * np.einsum("ski,ki", self.moves[: last + 1], image)
        self.overlaps[last, : last + 1] = self.overlaps[: last + 1, last] = overlaps

        divergence = kernels.inner((own * self.weights).ravel(), (own_logs - logs).ravel())
        return float(value - divergence - overlaps[-1] / 2) if is_feasible else -math.inf

    def _balance(self, logs: Array, p: Array, reach: Array) -> bool:
        """Shift the intercepts under the rows' choices, until each class has its true total. Only
        then do they bound the cost. Return False if that would make a probability negative.
        """
        softness = 1 / (1 + reach * p)
        give = softness * p
        parts = give / np.add.reduce(give)
        couplings = np.einsum("ki,li", give * self.weights, parts)
        np.fill_diagonal(couplings, 0)
        hessian = np.diag(np.add.reduce(couplings)) - couplings
        lack, shifts = np.einsum("ki,i", self.y - p, self.weights), np.zeros(len(p))
        shifts[1:] = _kernels.active.Factorised(hessian[None, 1:, 1:], 1).solve(lack[1:])
        growth = softness * (shifts[:, None] - np.einsum("k,ki", shifts, parts))
        if not growth.min() > -1:
            return False
        p += p * growth
        logs += np.log1p(growth)
        return True

    def _mix(self) -> float:
        """Take a Newton step among the moves, and return its gain."""
        kernels, count, (value, _, p) = _kernels.active, self.n_moves, self.here
        images = self.images[:count]
        descent = np.einsum("ski,ki", images, (self.y - p) * self.weights - self.ridge * self.a)
        hessian = kernels.curvatures_along(images, p, self.weights) + self.overlaps[:count, :count]
        self._take(kernels.Factorised(hessian[None], 1).solve(descent))
        return value - self.here[0]

    def _take(self, mix: Array) -> None:
        """Add so much of each move, or as large a part of that as lowers the cost."""
        count = self.n_moves
        for _ in range(MAX_TRIALS):
            a = self.a + np.einsum("s,ski->ki", mix, self.moves[:count])
            z = self.z + np.einsum("s,ski->ki", mix, self.images[:count])
            there = self._evaluate(a, z)
            if there[0] < self.here[0]:
                self.a, self.z, self.here = a, z, there
                self.travel += _kernels.active.inner(np.abs(mix), self.lengths[:count])
                return
            mix /= 2

    def _products(self, a: Array) -> Array:
        """XX'a."""
        return rows.predict(self.block, rows.combine(self.block, a))

    def _mean(self, values: Array) -> Array:
        return np.asarray(np.einsum("ki,i", values, self.shares))
