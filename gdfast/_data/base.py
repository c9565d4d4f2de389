"""Data is a sequence of blocks. A pass is a function of one block, run on each."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gdfast import _kernels
from gdfast._types import Array

T = TypeVar("T")

MAX_CALL_WORK = float(_kernels.active.MAX_CALL_WORK)


class Frame(NamedTuple):
    """Coordinates in which the kernels see a row: (x - shift) * scale - offset.

    The shift and scale apply to each stored value as it is read. The offset is algebra on the
    sums: it is free, and reaches a sparse row's zeros, but loses digits if it is large.
    """

    shift: Array | None = None
    scale: Array | None = None
    offset: Array | None = None


RAW = Frame()


class Data:
    """What solvers know about their rows."""

    n_rows: int
    n_features: int
    n_targets: int  # columns of y
    n_entries: int  # stored values of X
    total_weight: float
    is_sparse: bool
    is_flat: bool  # X came as one column of shape (rows,)
    n_threads: int
    pass_overhead = 0.0  # the fixed cost of any pass, in multiplications

    def map(self, function: Callable[..., T], *args: Any) -> list[T]:
        """`function(block, *args)` for each block, in order."""
        raise NotImplementedError

    def sum(self, function: Callable[..., T], *args: Any) -> T:
        """The results of `map`, added in order. Tuples are added entry by entry."""
        total: T = self.reduce(_add, function, *args)
        return total

    def reduce(self, merge: Callable[[T, T], T], function: Callable[..., T], *args: Any) -> T:
        """The results of `map`, merged with their neighbours, and never all held at once."""
        raise NotImplementedError

    def carry(
        self, function: Callable[[Block, T], T], state: T, seed: int | None, batch_size: int = 1
    ) -> T:
        """Hand a state from block to block: in stored order, or in one drawn from `seed`.

        Blocks are recut so that all but the last hold a multiple of `batch_size` rows.
        """
        raise NotImplementedError

    def transform(self, function: Callable[..., Block], *args: Any) -> Data:
        """The data whose blocks are `function(block, *args)`: the same rows, relabelled, say."""
        raise NotImplementedError


class Block(Data):
    """Rows in this process's memory: a float array or a CSR matrix, with targets and weights.

    An array may hold whole numbers, unless a solver is to see it.
    """

    def __init__(
        self,
        X: Any,
        targets: Array | None,
        weights: Array | None,
        n_threads: int | None = None,
        is_flat: bool = False,
        first_row: int = 0,
    ) -> None:
        self.X, self.targets, self.weights = X, targets, weights
        self.n_rows, self.n_features = X.shape
        self.n_targets = 0 if targets is None else len(targets)
        self.is_sparse = not isinstance(X, np.ndarray)
        self.n_entries = int(X.indptr[-1]) if self.is_sparse else X.size
        self.total_weight = (
            float(self.n_rows) if weights is None else _kernels.active.add_up(weights)
        )
        self.n_threads = _kernels.thread_count(n_threads)
        self.is_flat, self.first_row = is_flat, first_row

    def map(self, function: Callable[..., T], *args: Any) -> list[T]:
        return [function(self, *args)]

    def sum(self, function: Callable[..., T], *args: Any) -> T:
        return function(self, *args)

    def reduce(self, merge: Callable[[T, T], T], function: Callable[..., T], *args: Any) -> T:
        return function(self, *args)

    def carry(
        self, function: Callable[[Block, T], T], state: T, seed: int | None, batch_size: int = 1
    ) -> T:
        return function(self, state)

    def transform(self, function: Callable[..., Block], *args: Any) -> Data:
        return function(self, *args)

    def table(self, frame: Frame = RAW) -> Any:
        """The kernels' view of these rows."""
        return _kernels.active.Table(self.X, self.targets, self.weights, *frame)

    def rows(self, which: slice) -> Block:
        """Some of the rows. Dense ones are a view."""
        return self._part(self.X[which], which)

    def pieces(self, work_per_entry: float) -> Iterator[Block]:
        """Views of these rows, in runs short enough for one kernel call each."""
        work = work_per_entry * self.n_entries
        if work <= MAX_CALL_WORK:
            yield self
            return
        step = max(1, int(self.n_rows * MAX_CALL_WORK / work))
        for start in range(0, self.n_rows, step):
            which = slice(start, start + step)
            yield self._part(_csr_view(self.X, which) if self.is_sparse else self.X[which], which)

    def pass_pieces(self, n_outputs: int) -> Iterator[Block]:
        """The `pieces` for a pass with a model. On narrow data its loss is most of the work."""
        work = _kernels.active.pass_work(self.n_entries, self.n_rows, 0, n_outputs)
        return self.pieces(work / (self.n_entries or 1))

    def _part(self, X: Any, which: slice) -> Block:
        return Block(
            X,
            None if self.targets is None else np.ascontiguousarray(self.targets[:, which]),
            None if self.weights is None else np.ascontiguousarray(self.weights[which]),
            self.n_threads,
            self.is_flat,
            self.first_row + (which.start or 0),
        )


def _csr_view(X: Any, which: slice) -> Any:
    """A run of rows. SciPy's slices and its constructor would both copy the entries."""
    indptr = X.indptr[which.start : which.stop + 1]
    view, entries = type(X)((len(indptr) - 1, X.shape[1])), slice(indptr[0], indptr[-1])
    view.data, view.indices, view.indptr = X.data[entries], X.indices[entries], indptr - indptr[0]
    return view


def add_up(terms: Iterable[T]) -> T:
    """The sum of numbers, of arrays, or of tuples of them."""
    return reduce(_add, terms)


def _add(left: Any, right: Any) -> Any:
    return tuple(map(operator.add, left, right)) if isinstance(left, tuple) else left + right
