"""What `partial_fit` goes on from, as arrays and numbers, which is all that a pickle may hold."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from gdfast._data import Block
from gdfast._solvers.least_squares.factor import Factor
from gdfast._solvers.least_squares.summary import Summary


def pack_summary(summary: Summary) -> dict[str, Any]:
    """Its origin becomes the mean, so that it holds none of the rows."""
    return {**summary.about_mean()._asdict(), "factor": summary.factor._asdict()}


def unpack_summary(state: dict[str, Any]) -> Summary:
    return Summary(**{**state, "factor": Factor(**state["factor"])})


def pack_rows(block: Block) -> dict[str, Any]:
    X = block.X
    X = (X.data, X.indices, X.indptr) if block.is_sparse else X
    return {"X": X, "targets": block.targets, "weights": block.weights}


def unpack_rows(state: dict[str, Any], n_features: int, n_threads: int) -> Block:
    X, targets = state["X"], np.ascontiguousarray(state["targets"])
    if isinstance(X, tuple):
        X = sparse.csr_array(X, (targets.shape[1], n_features))
    return Block(X, targets, state["weights"], n_threads)


def stack(blocks: list[Any]) -> Block:
    """A copy of the blocks' rows, sparse if they all are."""
    if not all(b.is_sparse for b in blocks):
        X = np.concatenate([b.X.toarray() if b.is_sparse else b.X for b in blocks])
    else:
        X = sparse.vstack([b.X for b in blocks], "csr") if len(blocks) > 1 else blocks[0].X.copy()
    weights = None
    if any(b.weights is not None for b in blocks):
        weights = np.hstack([np.ones(b.n_rows) if b.weights is None else b.weights for b in blocks])
    targets = np.ascontiguousarray(np.hstack([b.targets for b in blocks]))
    return Block(X, targets, weights, blocks[-1].n_threads)
