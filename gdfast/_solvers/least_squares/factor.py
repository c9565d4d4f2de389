"""A square root of a Gram matrix, as accurate as one from a QR factorisation of the rows.

Forming X'X squares the condition number, so a column that nearly depends on others is lost in
its rounding. Cholesky's method therefore stops short of such columns. A further pass, a probe,
subtracts from each the part that the others explain, row by row, and sums the products of what
is left; the factorisation goes on from those. A column with nothing left but the rounding of its
own values truly depends on the others. Targets are treated alike, which refines the solution.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels
from gdfast._data import Block
from gdfast._solvers.least_squares.products import Probe, Products, block_probe, block_products
from gdfast._types import Array

WEAK, SHARP, NOISE = _kernels.active.FACTOR_LIMITS  # src/algebra/normal.pxi explains them
DOUBT = 1e-9  # as a share of a sum of squares, the most error in what the pivots leave of it
MAX_REACH = 1e6  # of the terms of a fit, relative to y
MAX_PROBES = 6  # each gains at least 3 of the 16 digits
ALIKE = 1e-16  # columns that differ by this share of their squares have lost half their digits
NEGLIGIBLE = 1e-8  # a column's part in a dependence, relative to the largest part


class Factor(NamedTuple):
    """Rows [R, Z] with R'R = X'X and R'Z = X'y. R is triangular in the order of the pivots."""

    rows: Array
    pivots: NDArray[np.int64]
    residual: Array  # of each y, the sum of squares that X cannot explain

    @property
    def n_features(self) -> int:
        return int(self.rows.shape[1] - len(self.residual))

    def solve(self, sides: Array) -> Array:
        """For each b in `sides`, the w that uses only the pivots and has R @ w = b."""
        w: Array = _kernels.active.substitute_back(self.rows, self.pivots, sides, self.n_features)
        return w

    def solve_transposed(self, sides: Array) -> Array:
        """For each g in `sides`, the c for which c @ R equals g at the pivots."""
        c: Array = _kernels.active.substitute_forward(self.rows, self.pivots, sides)
        return c

    def remainders(self, columns: NDArray[np.intp]) -> Array:
        """For each column, the combination of X that takes away what the pivots explain of it."""
        directions = -self.solve(self.rows[:, columns].T)
        own = np.flatnonzero(columns < self.n_features)
        directions[own, columns[own]] = 1
        return directions

    def extended(self, columns: NDArray[np.intp], rest: Factor) -> Factor:
        """This factor followed by that of the remainders of some columns."""
        rows = np.zeros((len(rest.rows), self.rows.shape[1]))
        rows[:, columns] = rest.rows
        pivots = np.concatenate((self.pivots, columns[rest.pivots]))
        return Factor(np.vstack((self.rows, rows)), pivots, rest.residual)

    def errors(self, w: Array) -> Array:
        """R w - z for each y."""
        n = self.n_features
        return products_of_rows(w, self.rows[:, :n]) - self.rows[:, n:].T

    def is_alike(self, squares: Array) -> NDArray[np.bool_]:
        """Which columns of X take part in a combination, y's included, that all but vanishes."""
        n, diagonal = self.n_features, self.rows[np.arange(len(self.rows)), self.pivots]
        n_clear = np.logical_and.accumulate(diagonal**2 >= ALIKE * squares[self.pivots]).sum()
        left = np.square(self.rows[n_clear:]).sum(axis=0)
        left[n:] += self.residual
        is_faint = left < ALIKE * squares
        is_faint[self.pivots[:n_clear]] = False
        clear = Factor(self.rows[:n_clear], self.pivots[:n_clear], self.residual)
        parts = np.abs(clear.remainders(np.flatnonzero(is_faint))) * np.sqrt(squares[:n])
        return np.asarray((parts > 1e-6 * parts.max(axis=1, keepdims=True)).any(axis=0))

    def minimiser(self) -> Array:
        """The least-squares solution of least norm, a row for each y."""
        n = self.n_features
        w = self.solve(self.rows[:, n:].T)
        if len(self.pivots) == n:
            return w
        shortest = self.without_null_part(w)
        # Among columns of very different sizes, the shortest may need more digits than there are.
        explained = np.square(self.rows[:, n:]).sum(axis=0)
        excess = np.square(self.errors(shortest)).sum(axis=1)
        harmless = excess <= 1e-12 * self.residual + 1e-22 * explained
        return np.where(harmless[:, None], shortest, w)

    def without_null_part(self, vectors: Array) -> Array:
        """The vectors, projected on the span of R's rows."""
        R = self.rows[:, : self.n_features]
        if len(R) == R.shape[1]:
            return vectors
        norms = np.sqrt(np.einsum("ij,ij->j", R, R))
        is_dependent = norms > 0
        is_dependent[self.pivots] = False
        dependent = np.flatnonzero(is_dependent)
        vectors = np.where(norms > 0, vectors, 0.0)
        if not len(dependent):
            return vectors
        null = self.remainders(dependent)
        # Rounding gives every column a part, and for a tiny column that is a large coefficient.
        parts = np.abs(null) * norms
        null[parts < NEGLIGIBLE * parts.max(axis=1, keepdims=True)] = 0
        return vectors - products_of_rows(regress(null.T, np.ascontiguousarray(vectors), 1), null.T)


def regress(X: Array, targets: Array, n_threads: int) -> Array:
    """For each target, a w that minimises |X w - target|."""
    block, zeros = Block(X, targets, None, n_threads), np.zeros(X.shape[1] + len(targets))
    products = block_products(block, zeros[: len(targets)])
    factor, _ = factorise(products, lambda some: block_probe(block, some, zeros, zeros), n_threads)
    return factor.solve(factor.rows[:, X.shape[1] :].T)


def factorise(
    products: Products,
    probe: Callable[[Array], Probe],
    n_threads: int,
    ridge: float = 0.0,
    blur: Array | None = None,
) -> tuple[Factor, bool]:
    """The factor of `products` with a ridge added to those of X, and whether they were so well
    conditioned that nothing was in doubt. Only otherwise is `probe`, a pass over the rows, called.

    `blur` is any error in the columns beyond the rounding of their values, as a norm for each.
    """
    kernels, n = _kernels.active, len(products.cross)
    first, is_final, bulk, rounding = kernels.factor_products(products, ridge, blur, n_threads)
    rows, pivots, left, is_sharp = first
    factor, noise = Factor(rows, pivots, left[n:]), rounding
    if is_final:
        return factor, True

    columns = np.arange(len(bulk))  # those that `left`, `bulk` and `noise` describe
    norms, fits = np.sqrt(bulk), np.zeros((len(bulk) - n, n))
    for _ in range(MAX_PROBES):
        is_target = columns >= n
        is_open = is_target | (left + DOUBT * bulk > noise**2)
        is_open[pivots] = False
        has_cancelled = is_target & (SHARP * bulk > np.maximum(left, noise**2))
        if not is_open.any() or (is_sharp and not (is_open & ~is_target | has_cancelled).any()):
            break
        columns = columns[is_open]
        k = len(columns) - len(factor.residual)
        directions = factor.remainders(columns)
        # Subtracting a fit with huge weights would leave their rounding in y, so such a target
        # stays with its last fit.
        stays = np.einsum("kj,j", np.abs(directions[k:]), norms[:n]) > MAX_REACH * norms[n:]
        if not k and stays.all():
            break
        directions[k:][stays] = fits[stays]
        fits = directions[k:]
        noise = np.einsum("kj,j", np.abs(directions), rounding[:n])
        noise[k:] += rounding[n:]
        found = probe(directions)
        if ridge:
            found = found.merge(_ridge_probe(directions, k, ridge))
        with_features, cross, bulk = found

        # The factor's own errors leave a little of the pivots in each remainder.
        missed = factor.solve_transposed(with_features)
        missed[k:][stays] = 0
        factor.rows[:, columns] += missed.T
        missed[k:][stays] = -factor.errors(-fits)[stays]
        cross = cross - products_of_rows(missed[:k], missed)
        squares = bulk - np.einsum("kr,kr->k", missed, missed)
        # The clearest remainders go first. A faint pivot would pass its noise on to them.
        floors = np.maximum(noise[:k] ** 2, np.finfo(np.float64).tiny)
        floors *= WEAK * (bulk[:k] / floors).max(initial=1 / WEAK)
        rows, pivots, left, is_sharp = kernels.eliminate(cross, squares, floors, n_threads)
        factor = factor.extended(columns, Factor(rows, pivots, left[k:]))
    return factor, False


def _ridge_probe(directions: Array, n_of_x_alone: int, ridge: float) -> Probe:
    pulled = ridge * directions
    cross = products_of_rows(pulled[:n_of_x_alone], directions)
    return Probe(pulled, cross, np.einsum("kj,kj->k", pulled, directions))


def products_of_rows(left: Array, right: Array) -> Array:
    """left @ right.T. Only a large one is worth the threads that BLAS leaves spinning."""
    is_large = left.size * len(right) > 1e7
    products: Array = left @ right.T if is_large else np.einsum("ij,kj->ik", left, right)
    return products
