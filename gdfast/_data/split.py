"""What all data in several blocks shares, wherever the blocks are."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gdfast._data.base import Block, Data
from gdfast._data.batches import MAX_BATCH_ENTRIES, Carried, in_whole_batches
from gdfast._order import sample_order

T = TypeVar("T")

Step = tuple[Callable[..., Block], tuple[Any, ...]]  # a transform and its arguments


class Summary(NamedTuple):
    """The attributes of `Data` that depend on its blocks."""

    n_rows: int
    n_features: int
    n_targets: int
    n_entries: int
    total_weight: float
    is_sparse: bool
    is_flat: bool


def summarise(block: Block) -> Summary:
    return Summary(*(getattr(block, name) for name in Summary._fields))


def total(summaries: Iterable[Summary]) -> Summary:
    rows, features, targets, entries, weights, sparse, flat = zip(*summaries, strict=True)
    for name, widths in (("X", set(features)), ("y", set(targets))):
        if len(widths) > 1:
            raise ValueError(f"the blocks of {name} differ in their columns: {sorted(widths)}")
    return Summary(
        sum(rows), features[0], targets[0], sum(entries), sum(weights), any(sparse), all(flat)
    )


class SplitData(Data):
    """Rows that are never in this process's memory all at once.

    Transforms are applied whenever a block is visited, so they take no lasting memory.
    """

    def __init__(self, n_blocks: int, summary: Summary, n_threads: int) -> None:
        self.n_blocks, self.n_threads = n_blocks, n_threads
        self.steps: tuple[Step, ...] = ()
        vars(self).update(summary._asdict())

    def __getattr__(self, name: str) -> Any:
        # What a transform changed costs a pass to learn, so we wait until someone asks.
        if name not in Summary._fields:
            raise AttributeError(name)
        vars(self).update(total(self.map(summarise))._asdict())
        return vars(self)[name]

    def transform(self, function: Callable[..., Block], *args: Any) -> Data:
        data = copy.copy(self)
        data.steps = (*self.steps, (function, args))
        for name in Summary._fields:
            vars(data).pop(name, None)
        return data

    def carry(
        self, function: Callable[[Block, T], T], state: T, seed: int | None, batch_size: int = 1
    ) -> T:
        order = sample_order("cyclic" if seed is None else "shuffle", self.n_blocks, seed or 0, 0)
        if batch_size == 1 or batch_size * self.n_entries > MAX_BATCH_ENTRIES * self.n_rows:
            return self.relay(function, state, order.tolist())
        visit = partial(in_whole_batches, function, batch_size)
        final: T = self.relay(visit, Carried(state, None, self.n_rows), order.tolist()).state
        return final

    def relay(self, function: Callable[[Block, T], T], state: T, order: Sequence[int]) -> T:
        """Hand a state to the blocks with these numbers in turn."""
        raise NotImplementedError


def transformed(block: Block, steps: Iterable[Step]) -> Block:
    for function, args in steps:
        block = function(block, *args)
    return block


def merged(merge: Callable[[T, T], T], terms: Iterable[T]) -> T:
    # Sums of a diverging run overflow. Solvers find that in the result, as with one block.
    with np.errstate(over="ignore", invalid="ignore"):
        return reduce(merge, terms)
