"""Wide data, cut down to about as many columns as it has rows.

Without an L1 penalty the best weights are a combination of the rows, so only the rows' products
matter. With XX' = R'R, the columns of R' can stand in for those of X: the cost and the L2 penalty
keep their form. A column so large that others would vanish beside it in XX' is kept as it is.
Where the products still lose too much, R comes from X' = QR.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels
from gdfast._data import Block, rows
from gdfast._problem import Problem, recentre
from gdfast._types import Array

DWARFS = 1e6  # a ratio of mean squares
DEPENDENT = 1e-13  # a smaller share of a row's sum of squares is rounding
SHARP = 1e-9  # a row with this share of it to itself leaves enough digits
NEGLIGIBLE = 1e-8  # of the L2 penalty
MAX_QR_WORK = 6e8  # multiplications; Ctrl-C cannot interrupt it


def dwarfing_columns(problem: Problem) -> NDArray[np.intp]:
    """Those to keep, for data with more columns than rows."""
    moments, place = problem.moments, problem.data.n_features - problem.data.n_rows
    # It may take as many columns as rows to fit them, but none that the penalty holds at zero.
    least_needed = max(np.partition(moments.variance, place)[place], problem.penalty.l2)
    mean_square = moments.variance + (moments.mean - _shift(problem)) ** 2
    return np.flatnonzero(mean_square > DWARFS * least_needed)


class Root:
    """`block` has the `kept` columns of `source`, the problem's rows, and then the stand-ins."""

    def __init__(self, problem: Problem, source: Block, kept: NDArray[np.intp]) -> None:
        m, n_threads, self.kept, self.shift = source.n_rows, source.n_threads, kept, _shift(problem)
        large, others = _split(source, self.shift, kept)
        self.others = Block(others, None, None, n_threads)
        products = rows.products(self.others)
        floors = DEPENDENT * products.diagonal()
        root, pivots, margin = _kernels.active.pivoted_cholesky(products, floors, n_threads)
        self.factor, self.basis = (root, pivots), None
        # Centring takes one dimension. More may mean rows so alike that products blur them.
        is_sharp = len(pivots) >= np.count_nonzero(floors) - 1 and margin * DEPENDENT > SHARP
        is_harmless = floors.max() < NEGLIGIBLE * problem.penalty.l2
        if not (is_sharp or is_harmless) and m * m * source.n_features <= MAX_QR_WORK:
            dense = others.toarray() if source.is_sparse else others
            self.basis, root = np.linalg.qr(np.asarray(dense.T, np.float64))
        X = np.ascontiguousarray(np.hstack((large, root.T)))
        self.block = Block(X, source.targets, source.weights, n_threads)

    def project(self, theta: Array) -> Array:
        """The model on `block` that makes the same predictions."""
        theta = recentre(theta, self.shift)
        return np.hstack((theta[:, self.kept], self._stand_ins(theta[:, :-1]), theta[:, -1:]))

    def expand(self, theta: Array) -> Array:
        """The same model, or stack of models, on the columns of X."""
        flat = theta.reshape(-1, theta.shape[-1])
        stand_ins = flat[:, len(self.kept) : -1]
        w = self._weights(stand_ins)
        w += self._weights(stand_ins - self._stand_ins(w))  # the products lost half the digits
        w[:, self.kept] = flat[:, : len(self.kept)]
        return recentre(np.hstack((w, flat[:, -1:])), -self.shift).reshape(*theta.shape[:-1], -1)

    def _stand_ins(self, w: Array) -> Array:
        if self.basis is not None:
            return np.asarray(np.einsum("kj,ji->ki", w, self.basis))
        effects = rows.predict(self.others, w)
        return np.asarray(_kernels.active.substitute_forward(*self.factor, effects))

    def _weights(self, stand_ins: Array) -> Array:
        if self.basis is not None:
            return np.asarray(np.einsum("ki,ji->kj", stand_ins, self.basis))
        shares = _kernels.active.substitute_back(*self.factor, stand_ins, self.others.n_rows)
        return rows.combine(self.others, shares)


def _shift(problem: Problem) -> Array:
    shift = problem.moments.frame(problem.spread()[0]).shift
    return np.zeros(problem.data.n_features) if shift is None else shift


def _split(block: Block, shift: Array, kept: NDArray[np.intp]) -> tuple[Array, Any]:
    """X - shift as its kept columns, and as a matrix with zeros in their place."""
    if not (len(kept) or shift.any()):
        return np.empty((block.n_rows, 0)), block.X
    if block.is_sparse:
        others = block.X.astype(np.float64)
        others.data -= shift[others.indices]
        large = others[:, kept].toarray()
        others.data[np.isin(others.indices, kept)] = 0
    else:
        others = block.X - shift
        large = others[:, kept]
        others[:, kept] = 0
    return large, others
