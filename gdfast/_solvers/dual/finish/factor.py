"""The linear system of an interior-point step, whose rows' weights span many orders."""

from __future__ import annotations

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Frame, passes
from gdfast._data.columns import triangle
from gdfast._types import Array

DEPENDENT = 1e-12  # a smaller share of a column's sum of squares has too few digits left
MAX_QR_VALUES = 2**20  # at a time, so that Ctrl-C is seen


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
            least = DEPENDENT * np.sqrt(squares)
            self.root = _by_qr(rows, frame, diagonal + (least / 100) ** 2, fit_intercept)
            self.pivots = np.arange(len(matrix))
            # What is lost even there is no direction at all, and rounding must not move along it.
            lost = np.flatnonzero(np.abs(self.root.diagonal()) < least)
            self.root[lost, lost] = np.sqrt(squares[lost])

    def solve(self, side: Array) -> Array:
        kernels = _kernels.active
        half = kernels.substitute_forward(self.root, self.pivots, side[None])
        solution: Array = kernels.substitute_back(self.root, self.pivots, half, len(side))[0]
        return solution


def _by_qr(rows: Block, frame: Frame, diagonal: Array, fit_intercept: bool) -> Array:
    root, step = np.diag(np.sqrt(diagonal)), max(MAX_QR_VALUES // len(diagonal), 1)
    for first in range(0, rows.n_rows, step):
        some = rows.rows(slice(first, first + step))
        assert some.weights is not None
        X = some.X.toarray() if some.is_sparse else some.X
        X = np.c_[X if frame.shift is None else X - frame.shift, np.full(len(X), fit_intercept)]
        root = np.ascontiguousarray(triangle(X * np.sqrt(some.weights)[:, None], root))
    return root
