"""Data in a memory-mapped file, read one block at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from gdfast._data.base import Block
from gdfast._data.split import SplitData, Summary, merged, transformed

T = TypeVar("T")

READ_WORK = 8  # to read and convert one value, in multiplications


class MappedData(SplitData):
    def __init__(
        self, load: Callable[[int], Block], n_blocks: int, summary: Summary, n_threads: int
    ) -> None:
        super().__init__(n_blocks, summary, n_threads)
        self.load = load
        self.pass_overhead = float(READ_WORK * summary.n_entries)

    def map(self, function: Callable[..., T], *args: Any) -> list[T]:
        return [function(block, *args) for block in self._blocks(range(self.n_blocks))]

    def reduce(self, merge: Callable[[T, T], T], function: Callable[..., T], *args: Any) -> T:
        terms = (function(block, *args) for block in self._blocks(range(self.n_blocks)))
        return merged(merge, terms)

    def relay(self, function: Callable[[Block, T], T], state: T, order: Sequence[int]) -> T:
        for block in self._blocks(order):
            state = function(block, state)
        return state

    def _blocks(self, order: Iterable[int]) -> Iterator[Block]:
        return (transformed(self.load(index), self.steps) for index in order)
