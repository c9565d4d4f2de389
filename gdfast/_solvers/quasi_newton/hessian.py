"""Passes that measure curvature. Each is a function of one block and sums over its rows."""

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Frame, passes
from gdfast._data.base import add_up
from gdfast._data.moments import Moments, block_moments
from gdfast._data.passes import Link
from gdfast._losses import SOFTMAX, Loss
from gdfast._types import Array

NEGLIGIBLE = 1e-3  # of the mean curvature; such rows are left out of a guess
COUPLING_BYTES = 2**24


def thinned(block: Block, step: int) -> Block:
    """Every `step`-th row, weighted to stand for them all."""
    if step == 1 or block.n_rows < 2 * step:
        return block
    sample = block.rows(slice(step // 2, None, step))
    weights = np.ones(sample.n_rows) if sample.weights is None else sample.weights
    return _reweighted(sample, weights * (block.total_weight / (sample.total_weight or 1)))


def whole(block: Block, loss: Loss, theta: Array, frame: Frame, step: int) -> Array:
    """The Hessian in all of theta, flattened, from every `step`-th row."""
    block = thinned(block, step)
    if loss != SOFTMAX:
        return passes.gram(_reweighted(block, _curvatures(block, loss, theta, frame)[0]), frame)
    pieces = block.pieces(8 * len(theta) * 1e9 / COUPLING_BYTES)
    matrix: Array = add_up(_softmax_hessian(piece, theta, frame) for piece in pieces)
    return matrix


def by_class(block: Block, theta: Array, frame: Frame, step: int) -> Array:
    """The softmax Hessian's block for each class, without the coupling between classes."""
    block, blocks = thinned(block, step), []
    for curvature in _curvatures(block, SOFTMAX, theta, frame):
        rows = np.flatnonzero(curvature > NEGLIGIBLE * curvature.sum() / max(block.n_rows, 1))
        blocks.append(
            passes.gram(Block(block.X[rows], None, curvature[rows], block.n_threads), frame)
        )
    return np.array(blocks)


def diagonal(block: Block, loss: Loss, theta: Array, frame: Frame) -> list[Moments]:
    """For each output, the columns' moments with each row weighted by its curvature."""
    return [
        block_moments(_reweighted(block, row)) for row in _curvatures(block, loss, theta, frame)
    ]


def sample_moments(block: Block, step: int) -> Moments:
    return block_moments(thinned(block, step))


def _curvatures(block: Block, loss: Loss, theta: Array, frame: Frame) -> Array:
    """Each row's weight times the loss's second derivative in each output."""
    assert block.targets is not None
    if loss == SOFTMAX:
        values = passes.predictions(block, theta, Link.NORMALISED, frame)[0]
        values *= 1 - values
    else:
        values = passes.predictions(block, theta, Link.IDENTITY, frame)[0]
        _kernels.active.curvatures(loss, values[0], block.targets[0])
    if block.weights is not None:
        values *= block.weights
    return values


def _softmax_hessian(block: Block, theta: Array, frame: Frame) -> Array:
    """The sum over rows of kron(diag(p) - outer(p, p), outer(x, x))."""
    n_classes, width = theta.shape
    p = passes.predictions(block, theta, Link.NORMALISED, frame)[0]
    columns = np.ones((width, block.n_rows))
    columns[:-1] = (block.X.toarray() if block.is_sparse else block.X).T
    for centre in (frame.shift, frame.offset):
        if centre is not None:
            columns[:-1] -= centre[:, None]
    products = (p[:, None] * columns).reshape(theta.size, block.n_rows)
    matrix = -passes.gram(Block(products.T, None, block.weights, block.n_threads))[:-1, :-1]
    # Each class's own block is minus the sum of the others in its row, which cancels no digits.
    blocks, own = matrix.reshape(n_classes, width, n_classes, width), np.arange(n_classes)
    blocks[own, :, own] = 0
    blocks[own, :, own] = -blocks.sum(axis=2)
    return matrix


def _reweighted(block: Block, weights: Array) -> Block:
    return Block(block.X, block.targets, weights, block.n_threads)
