"""Wide data as narrow data with the same minimum, if there is no L1 penalty.

The best weights are then a combination of the rows, so only the rows' products matter. With
X X' = R'R, the columns of R' can stand in for those of X, and there are no more of them than rows.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels
from gdfast._data import Block, passes
from gdfast._problem import Problem
from gdfast._solvers.dual.axes import Axes
from gdfast._types import Array

DWARFS = 1e6  # a ratio of mean squares
DEPENDENT = 1e-13  # a smaller share of a row's sum of squares is rounding


def dwarfing_columns(problem: Problem, axes: Axes) -> NDArray[np.intp]:
    """Those beside which others that matter would vanish in the rows' products."""
    place = problem.data.n_features - problem.data.n_rows
    least_needed = np.partition(problem.moments.variance, place)[place]
    return np.flatnonzero(axes.mean_square > DWARFS * least_needed)


class Narrowed:
    """`block` has the `kept` columns of x - shift, and then the stand-ins for all the others."""

    def __init__(self, wide: Block, shift: Array, kept: NDArray[np.intp]) -> None:
        m, n_threads, self.kept = wide.n_rows, wide.n_threads, kept
        if wide.is_sparse:
            others = wide.X.astype(np.float64)
            others.data -= shift[others.indices]
            large = others[:, kept].toarray()
            others.data[np.isin(others.indices, kept)] = 0
        elif len(kept) or shift.any():
            others = wide.X - shift
            large = others[:, kept]
            others[:, kept] = 0
        else:
            others, large = wide.X, np.empty((m, 0))
        self.rows = Block(others, None, None, n_threads)
        self.columns = Block(
            others.T.tocsr() if wide.is_sparse else others.T, None, None, n_threads
        )
        products = passes.gram(self.columns)[:m, :m]
        floors = DEPENDENT * products.diagonal()
        self.root, self.pivots, _ = _kernels.active.pivoted_cholesky(products, floors, n_threads)
        self.block = Block(np.c_[large, self.root.T], wide.targets, wide.weights, n_threads)

    def narrow(self, theta: Array) -> Array:
        """Parameters for `block` that make the same predictions."""
        return np.concatenate((theta[self.kept], self._stand_ins(theta[:-1]), theta[-1:]))

    def widen(self, theta: Array) -> Array:
        """The way back."""
        stand_ins = theta[len(self.kept) : -1]
        w = self._weights(stand_ins)
        w += self._weights(stand_ins - self._stand_ins(w))  # the products lost half the digits
        w[self.kept] = theta[: len(self.kept)]
        return np.append(w, theta[-1])

    def _stand_ins(self, w: Array) -> Array:
        effects = _times(self.rows, w)[None]
        stand_ins: Array = _kernels.active.substitute_forward(self.root, self.pivots, effects)[0]
        return stand_ins

    def _weights(self, stand_ins: Array) -> Array:
        m = self.rows.n_rows
        shares = _kernels.active.substitute_back(self.root, self.pivots, stand_ins[None], m)
        return _times(self.columns, shares[0])


def _times(block: Block, vector: Array) -> Array:
    product: Array = passes.predictions(block, np.append(vector, 0)[None])[0][0]
    return product
