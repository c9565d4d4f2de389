"""A rotation of the few loose columns among many, if they nearly cancel, as two timestamps do.

Steps scaled column by column would never find their difference, and with so many other columns no
matrix may be at hand to find it later. A rotation leaves the L2 penalty as it is.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block
from gdfast._data.columns import dense_columns, triangle
from gdfast._problem import Problem
from gdfast._types import Array

TANGLED = 0.1  # the least singular value of the columns, each scaled to length 1


class Rotation:
    """`problem` has (x - centre) @ turn in place of those columns."""

    def __init__(
        self, problem: Problem, columns: NDArray[np.intp], centre: Array, turn: Array
    ) -> None:
        self.columns, self.centre, self.turn = columns, centre, turn
        data = problem.data.transform(_rotated, columns, centre, turn)
        self.problem = Problem(data, problem.loss, problem.penalty, problem.fit_intercept)

    def forth(self, theta: Array) -> Array:
        turned, w = theta.copy(), theta[:, self.columns]
        turned[:, self.columns] = w @ self.turn
        turned[:, -1] += w @ self.centre
        return turned

    def back(self, turned: Array) -> Array:
        theta, w = turned.copy(), turned[:, self.columns] @ self.turn.T
        theta[:, self.columns] = w
        theta[:, -1] -= w @ self.centre
        return theta


def if_tangled(problem: Problem, columns: NDArray[np.intp]) -> Rotation | None:
    if len(columns) < 2:
        return None
    centre = problem.spread()[0][columns]
    root = problem.data.reduce(triangle, _root, columns, centre)
    if np.linalg.svd(root / np.linalg.norm(root, axis=0), compute_uv=False)[-1] > TANGLED:
        return None
    return Rotation(problem, columns, centre, np.linalg.svd(root)[2].T)


def _root(block: Block, columns: NDArray[np.intp], centre: Array) -> Array:
    values = dense_columns(block, columns) - centre
    return triangle(values if block.weights is None else values * np.sqrt(block.weights)[:, None])


def _rotated(block: Block, columns: NDArray[np.intp], centre: Array, turn: Array) -> Block:
    values = np.einsum("ij,jk", dense_columns(block, columns) - centre, turn)
    X = block.X.astype(np.float64)
    if block.is_sparse:
        X.data[np.isin(X.indices, columns)] = 0
        starts = np.arange(block.n_rows + 1) * len(columns)
        X = X + type(X)((values.ravel(), np.tile(columns, block.n_rows), starts), X.shape)
    else:
        X[:, columns] = values
    return Block(X, block.targets, block.weights, block.n_threads, False, block.first_row)
