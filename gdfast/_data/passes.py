"""Passes that involve a model. Each is a function of one block, for `Data.sum` or `Data.map`."""

from typing import Any

import numpy as np

from gdfast import _kernels
from gdfast._data.base import RAW, Block, Data, Frame, add_up
from gdfast._losses import Loss
from gdfast._types import Array

Link = _kernels.active.Link


def loss_sum(block: Block, loss: Loss, theta: Array, frame: Frame = RAW) -> float:
    """The weighted sum of the loss."""
    total = 0.0
    for piece in block.pass_pieces(len(theta)):
        total += _kernels.active.sum_loss(piece.table(frame), loss, theta, None, piece.n_threads)
    return total


def loss_and_gradient(
    block: Block, loss: Loss, theta: Array, frame: Frame = RAW
) -> tuple[float, Array]:
    """The weighted sum of the loss, and its gradient in theta."""

    def evaluate(piece: Block) -> tuple[float, Array]:
        gradient = np.empty(theta.shape)
        table = piece.table(frame)
        return _kernels.active.sum_loss(table, loss, theta, gradient, piece.n_threads), gradient

    return add_up(map(evaluate, block.pass_pieces(len(theta))))


def objective(data: Data, loss: Loss, shape: tuple[int, ...], frame: Frame) -> Any:
    """`loss_and_gradient` as a function of theta alone, which the descent kernel can call too."""
    kernels = _kernels.active
    if isinstance(data, Block) and next(data.pass_pieces(shape[0])) is data:
        return kernels.TableObjective(data.table(frame), loss, shape[0], data.n_threads)
    return kernels.PythonObjective(
        lambda theta: data.sum(loss_and_gradient, loss, theta, frame), shape
    )


def predictions(
    block: Block, theta: Array, link: int = Link.IDENTITY, frame: Frame = RAW
) -> tuple[Array, bool]:
    """Predictions with a row for each output, and whether the raw ones were all finite."""
    parts, finite = [], True
    for piece in block.pass_pieces(len(theta)):
        parts.append(np.empty((_kernels.active.count_results(link, len(theta)), piece.n_rows)))
        table = piece.table(frame)
        finite &= _kernels.active.predict(table, theta, link, parts[-1], piece.n_threads)
    return parts[0] if len(parts) == 1 else np.hstack(parts), finite


def gram(block: Block, frame: Frame = RAW) -> Array:
    """sum(weight * outer(x, x)), each row x having a 1 appended."""
    matrix: Array = _kernels.active.gram(block.table(frame), block.n_threads)
    return matrix
