"""Products with the rows of data in memory."""

import numpy as np

from gdfast import _kernels
from gdfast._data import RAW, Block, Frame, passes
from gdfast._data.base import add_up
from gdfast._data.moments import block_moments
from gdfast._types import Array


def combine(block: Block, a: Array, frame: Frame = RAW) -> Array:
    """X'a for each row a. Of a frame, only the shift counts."""

    def of_piece(piece: Block) -> Array:
        start = piece.first_row - block.first_row
        own = np.ascontiguousarray(a[:, start : start + piece.n_rows])
        return np.asarray(_kernels.active.combine_rows(piece.table(frame), own, piece.n_threads))

    return add_up(map(of_piece, block.pass_pieces(len(a))))


def predict(block: Block, w: Array) -> Array:
    """Xw for each row w."""
    theta = np.zeros((len(w), block.n_features + 1))
    theta[:, :-1] = w
    return passes.predictions(block, theta)[0]


def products(block: Block) -> Array:
    """XX'."""
    return passes.gram(transposed(block))[:-1, :-1]


def squares(block: Block) -> Array:
    """The squared length of each row."""
    if block.is_sparse or not block.X.flags.f_contiguous:
        return np.asarray(_kernels.active.row_squares(block.table()))
    with np.errstate(all="ignore"):  # bad values are found in the result
        return block.n_features * block_moments(transposed(block)).about(centred=False)[1]


def transposed(block: Block) -> Block:
    return Block(block.X.T.tocsr() if block.is_sparse else block.X.T, None, None, block.n_threads)


def dense_row(block: Block, index: int) -> Array:
    if not block.is_sparse:
        return np.array(block.X[index], np.float64)
    row, entries = np.zeros(block.n_features), slice(*block.X.indptr[index : index + 2])
    row[block.X.indices[entries]] = block.X.data[entries]
    return row
