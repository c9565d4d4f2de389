"""For data too large both ways for any matrix: the problem in its largest columns.

Those are the ones that the penalty does not hold, so they are where sample updates crawl.
"""

from __future__ import annotations

import numpy as np

from gdfast._data import Block, Frame, passes
from gdfast._solvers.dual.axes import Axes
from gdfast._types import Array

N_COLUMNS = 64


class LargestColumns:
    """`block` has them, and then one column for all the others, whose weights move together."""

    def __init__(self, whole: Block, axes: Axes, theta: Array) -> None:
        self.columns = axes.loose[:-1]
        if not len(self.columns):
            self.columns = np.sort(np.argsort(-axes.mean_square)[:N_COLUMNS])
        others = np.append(theta[:-1], 0)
        others[self.columns] = 0
        length = float(np.sqrt(np.einsum("j,j", others, others)))
        self.direction = others / (length or 1)  # of length 1, so the L2 penalty keeps its form
        effects = passes.predictions(whole, self.direction[None], frame=axes.frame)[0][0]
        if whole.is_sparse:
            from scipy import sparse

            X = sparse.hstack((whole.X[:, self.columns], effects[:, None]), "csr")
        else:
            X = np.column_stack((whole.X[:, self.columns], effects))
        self.block = Block(X, whole.targets, whole.weights, whole.n_threads)
        self.frame = Frame(np.append(axes.shift[self.columns], 0))
        self.start = np.append(theta[self.columns], (length, theta[-1]))

    def expand(self, theta: Array) -> Array:
        """The same model on all the columns."""
        whole: Array = theta[-2] * self.direction
        whole[self.columns], whole[-1] = theta[:-2], theta[-1]
        return whole
