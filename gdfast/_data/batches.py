"""Mini-batches that span the end of a block, so that a run does not depend on where that is."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gdfast._data.base import Block

MAX_BATCH_ENTRIES = 2**22  # a longer batch ends with its block: its rows are too many to carry


class Carried(NamedTuple):
    state: Any
    unfinished: Block | None  # the first rows of a batch that the next block goes on with
    rows_to_come: int


def in_whole_batches(
    function: Callable[[Block, Any], Any], batch_size: int, block: Block, carried: Carried
) -> Carried:
    """Show `function` the block's rows in multiples of `batch_size`, but for the very last."""
    state, unfinished, start = carried.state, carried.unfinished, 0
    rows_to_come = carried.rows_to_come - block.n_rows
    if unfinished is not None:
        start = min(batch_size - unfinished.n_rows, block.n_rows)
        batch = _stack(unfinished, block.rows(slice(start)))
        if batch.n_rows < batch_size and rows_to_come:
            return Carried(state, batch, rows_to_come)
        state = function(batch, state)
    stop = block.n_rows - ((block.n_rows - start) % batch_size if rows_to_come else 0)
    if start < stop:
        is_whole = stop - start == block.n_rows
        state = function(block if is_whole else block.rows(slice(start, stop)), state)
    unfinished = block.rows(slice(stop, None)) if stop < block.n_rows else None
    return Carried(state, unfinished, rows_to_come)


def _stack(top: Block, bottom: Block) -> Block:
    if top.is_sparse or bottom.is_sparse:
        from scipy.sparse import csr_array, vstack

        X = vstack([csr_array(top.X), csr_array(bottom.X)], "csr")
    else:
        X = np.vstack([top.X, bottom.X])
    targets, weights = (
        None if first is None or second is None else np.concatenate([first, second], axis=-1)
        for first, second in ((top.targets, bottom.targets), (top.weights, bottom.weights))
    )
    return Block(X, targets, weights, bottom.n_threads, top.is_flat, top.first_row)
