"""More columns than rows. The minimiser of least norm is a combination of the rows:

    w = A'a,  where  (AA' + ridge * I) a = t

A and t are X and y, centred, with each row multiplied by the root of its weight.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Frame, passes
from gdfast._data.rows import predict, transposed
from gdfast._inputs.ranges import HUGE_SQUARE, TINY_SQUARE
from gdfast._problem import Problem
from gdfast._solvers.least_squares.factor import factorise, products_of_rows
from gdfast._solvers.least_squares.products import (
    MAX_COMBINED_VALUES,
    Probe,
    Products,
    block_products,
    require_finite,
    require_in_range,
    transposed_times,
)
from gdfast._types import Array

REFINEMENTS = 4  # each gains at least a third of the digits


class RowSpace:
    """The factor of AA' + ridge * I, and the solutions that follow from it."""

    def __init__(self, problem: Problem, intercept: Array) -> None:
        block = problem.data
        assert isinstance(block, Block) and block.targets is not None
        self.problem, self.block, m = problem, block, block.n_rows
        self.ridge = problem.penalty.l2 * block.total_weight
        self.columns = transposed(block)
        matrix = passes.gram(self.columns)[:m, :m]
        # A row's share is that in the centre.
        self.filling, self.roots, self.shares, squares, bulk = _kernels.active.centre_row_products(
            matrix, block.weights, problem.fit_intercept / block.total_weight
        )
        y_alone = Block(np.empty((m, 0)), block.targets, block.weights, 1)
        y = block_products(y_alone, None if problem.fit_intercept else intercept)
        bulks = (bulk + self.ridge).tolist()
        require_finite(block, sum(bulks + y.bulk.tolist()))
        require_in_range(y_alone, y, 0.0)
        self.level = y.origin + y.offset
        self.targets = (block.targets - y.origin[:, None] - y.offset[:, None]) * self.roots

        zeros = np.zeros(m)
        products = Products(1.0, zeros, zeros, matrix, squares, bulk)
        self.factor, is_sharp = factorise(products, self.probe, block.n_threads, self.ridge)
        # Nor may squares have underflowed, or one row be beyond the digits of the others.
        least = min(filter(None, bulks), default=0)
        self.is_sharp = is_sharp and TINY_SQUARE < max(bulks) < HUGE_SQUARE * least

    def cost(self, theta: Array) -> float:
        """The usual start, with no weights, needs no pass."""
        if np.count_nonzero(theta):
            return self.problem.cost(theta)
        spread = float(np.vdot(self.targets, self.targets)) / self.block.total_weight
        return (spread + sum(level * level for level in self.level.tolist())) / 2

    def minimum(self) -> tuple[Array, float]:
        """The minimiser and its cost."""
        duals = self.solve(self.targets)
        if not self.is_sharp:
            return self.refined(duals)
        # The centre comes from the same pass. It has no part in A'a, since roots . a is zero.
        sums = predict(self.columns, np.concatenate((duals * self.roots, self.shares[None])))
        total = self.ridge * float(np.vdot(duals, self.targets))
        return self.theta(sums[:-1], sums[-1]), total / (2 * self.block.total_weight)

    def refined(self, duals: Array) -> tuple[Array, float]:
        """A'a loses digits along large columns. The errors of w's own predictions restore them."""
        w = self.combine(duals)
        for _ in range(REFINEMENTS):
            change = self.solve(self.targets - self.predict(w) - self.ridge * duals)
            duals += change
            w += self.combine(change)
        total = np.square(self.targets - self.predict(w)).sum() + self.ridge * np.square(w).sum()
        return self.theta(w, self.problem.spread()[0]), float(total) / (2 * self.block.total_weight)

    def solve(self, sides: Array) -> Array:
        factor = self.factor
        return factor.solve(factor.solve_transposed(factor.without_null_part(sides)))

    def theta(self, w: Array, centre: Array) -> Array:
        centre = np.concatenate((centre, self.level))
        theta: Array = _kernels.active.through_centre(w, centre, np.zeros(len(centre)))
        return theta

    def root(self) -> Array:
        """With no penalty, a matrix that has the singular values of A and a row for each."""
        rows = self.factor.rows
        if not (self.filling and len(rows)):
            return rows
        # A reflection gathers the filling into the first row.
        normal = np.einsum("ri,i", rows, self.roots)
        normal[0] += np.copysign(np.linalg.norm(normal), normal[0])
        shadow = np.einsum("ri,r", rows, normal) * (2 / np.square(normal).sum())
        root: Array = rows[1:] - np.outer(normal[1:], shadow)
        return root

    @cached_property
    def frame(self) -> Frame:
        return self.problem.moments.frame(self.problem.spread()[0], exact=True)

    def combine(self, duals: Array) -> Array:
        """A'a for each row a."""
        return transposed_times(self.block, duals * self.roots, self.frame)

    def predict(self, w: Array) -> Array:
        """Aw for each row w."""
        theta = np.column_stack((w, np.zeros(len(w))))
        values = passes.predictions(self.block, theta, frame=self.frame)[0]
        values -= np.einsum("ki,i", values, self.shares)[:, None]  # the centre's own rounding
        values *= self.roots
        return values

    def probe(self, directions: Array) -> Probe:
        along = np.einsum("ki,i", directions, self.roots)
        images, squares = self.filling * np.outer(along, self.roots), self.filling * along**2
        step = max(12, MAX_COMBINED_VALUES // self.block.n_features)
        for start in range(0, len(directions), step):
            w = self.combine(directions[start : start + step])
            images[start : start + step] += self.predict(w)
            squares[start : start + step] += np.einsum("kj,kj->k", w, w)
        cross = products_of_rows(directions, images)
        np.fill_diagonal(cross, squares)
        return Probe(images, cross, squares)
