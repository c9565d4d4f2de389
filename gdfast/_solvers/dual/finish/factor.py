"""The linear system of an interior-point step, whose rows' weights span many orders."""

from __future__ import annotations

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Frame, passes
from gdfast._types import Array

DEPENDENT = 1e-12  # a smaller share of a column's sum of squares has too few digits left
JITTER = 1e-26  # a share that only rounding leaves, even in the rows themselves
MAX_QR_VALUES = 2**22


class Factor:
    """The triangular root of a diagonal plus the weighted Gram matrix of [X, 1]."""

    def __init__(self, rows: Block, frame: Frame, diagonal: Array, fit_intercept: bool) -> None:
        matrix = passes.gram(rows, frame)
        if not fit_intercept:
            matrix[-1] = matrix[:, -1] = 0
        squares = matrix.diagonal() + diagonal
        squares[squares == 0] = 1
        matrix.flat[:: len(matrix) + 1] = squares
        cholesky = _kernels.active.pivoted_cholesky
        self.root, self.pivots, _ = cholesky(matrix, DEPENDENT * squares, rows.n_threads)
        if len(self.pivots) < len(matrix):
            # Sums of squares have lost a direction. The rows themselves hold twice the digits.
            self.root = np.diag(np.sqrt(diagonal + JITTER * squares))
            self.pivots = np.arange(len(matrix))
            step = max(MAX_QR_VALUES // len(matrix), 1)
            for first in range(0, rows.n_rows, step):
                some = _weighted(rows.rows(slice(first, first + step)), frame, fit_intercept)
                self.root = np.ascontiguousarray(np.linalg.qr(np.vstack((some, self.root)), "r"))

    def solve(self, side: Array) -> Array:
        kernels = _kernels.active
        half = kernels.substitute_forward(self.root, self.pivots, side[None])
        solution: Array = kernels.substitute_back(self.root, self.pivots, half, len(side))[0]
        return solution


def _weighted(rows: Block, frame: Frame, fit_intercept: bool) -> Array:
    assert rows.weights is not None
    X = rows.X.toarray() if rows.is_sparse else rows.X
    X = np.c_[X if frame.shift is None else X - frame.shift, np.full(len(X), fit_intercept)]
    weighted: Array = X * np.sqrt(rows.weights)[:, None]
    return weighted
