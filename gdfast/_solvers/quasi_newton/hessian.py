"""Passes that measure curvature. Each is a function of one block and sums over its rows."""

from typing import Literal

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Data, Frame, passes
from gdfast._data.base import MAX_CALL_WORK, add_up
from gdfast._data.moments import Moments, block_moments
from gdfast._data.passes import Link
from gdfast._losses import SOFTMAX, Loss
from gdfast._types import Array

Form = Literal["whole", "by class"]

SLIGHT = 0.1  # of the mean curvature; rows with less are sampled in proportion to it
COUPLING_BYTES = 2**23  # of the products of probabilities and features, at a time


def sampled(
    block: Block, loss: Loss, theta: Array, frame: Frame, form: Form, step: int
) -> tuple[Array, Array]:
    """From every `step`-th row: the Hessian's matrices in that form, and each column's sum of
    squares in the frame, which shows whether the sample is fair.
    """
    sample, squares = block, np.zeros(block.n_features)
    if step > 1:
        sample = thinned(block, step)
        moments = block_moments(sample)
        squares = moments.weight * (moments.variance + (moments.mean - _centre(frame)) ** 2)
    if form == "by class" and theta[:, :-1].any():
        return _by_class(sample, theta, frame), squares
    if form == "whole" and loss == SOFTMAX:
        pieces = sample.pieces(8 * len(theta) * MAX_CALL_WORK / COUPLING_BYTES)
        return add_up(_softmax_hessian(piece, theta, frame) for piece in pieces)[None], squares
    # With one output, or with no weights yet to tell the classes apart, one matrix serves.
    curvatures = curvatures_of(sample, loss, theta, frame).mean(axis=0)
    return passes.gram(reweighted(sample, curvatures), frame)[None], squares


def diagonal(block: Block, loss: Loss, theta: Array, frame: Frame) -> Moments:
    """The columns' moments, each row weighted by its mean curvature over the outputs."""
    return block_moments(reweighted(block, curvatures_of(block, loss, theta, frame).mean(axis=0)))


def squared_predictions(block: Block, theta: Array, frame: Frame, step: int) -> float:
    """Their weighted sum, from every `step`-th row."""
    sample = thinned(block, step)
    squares = np.square(passes.predictions(sample, theta, Link.IDENTITY, frame)[0])
    return float((squares if sample.weights is None else squares * sample.weights).sum())


def sample_step(data: Data, n_rows: float) -> int:
    """A step that leaves at least so many rows. An even one would see half of an alternation."""
    step = max(1, int(data.n_rows / n_rows))
    return step - (step % 2 == 0)


def thinned(block: Block, step: int) -> Block:
    """Every `step`-th row, weighted to stand for them all."""
    if block.n_rows < 2 * step:
        return block
    sample = block.rows(slice(step // 2, None, step))
    weights = np.ones(sample.n_rows) if sample.weights is None else sample.weights
    weights = weights * (block.total_weight / (sample.total_weight or 1))
    return reweighted(sample, weights)


def _by_class(block: Block, theta: Array, frame: Frame) -> Array:
    """The softmax Hessian without the coupling between classes."""
    matrices = np.empty((len(theta), theta.shape[1], theta.shape[1]))
    for k, curvature in enumerate(curvatures_of(block, SOFTMAX, theta, frame)):
        least = SLIGHT * curvature.sum() / block.n_rows or 1.0
        chances = np.minimum(curvature / least, 1).cumsum().astype(np.intp)
        rows = np.flatnonzero(chances[1:] != chances[:-1]) + 1
        if len(rows) > 0.7 * block.n_rows:
            matrices[k] = passes.gram(reweighted(block, curvature), frame)
        else:
            few = Block(block.X[rows], None, np.maximum(curvature[rows], least), block.n_threads)
            matrices[k] = passes.gram(few, frame)
    return matrices


def _centre(frame: Frame) -> Array:
    return np.asarray(sum(part for part in (frame.shift, frame.offset) if part is not None))


def curvatures_of(block: Block, loss: Loss, theta: Array, frame: Frame) -> Array:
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
    columns[:-1] -= _centre(frame)[..., None]
    products = (p[:, None] * columns).reshape(theta.size, block.n_rows)
    matrix = -passes.gram(Block(products.T, None, block.weights, block.n_threads))[:-1, :-1]
    # Each class's own block is minus the sum of the others in its row, which cancels no digits.
    blocks, own = matrix.reshape(n_classes, width, n_classes, width), np.arange(n_classes)
    blocks[own, :, own] = 0
    blocks[own, :, own] = -blocks.sum(axis=2)
    return matrix


def reweighted(block: Block, weights: Array) -> Block:
    return Block(block.X, block.targets, weights, block.n_threads)
