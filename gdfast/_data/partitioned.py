"""Data in the chunks of a Dask collection. A pass is one round of tasks that go to the rows."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np
from dask.sizeof import sizeof
from dask.task_spec import Task, TaskRef

from gdfast._data.base import Block
from gdfast._data.checked import Checked
from gdfast._data.schedulers import Key, Place, Scheduler, attempt, new_keys, succeeded
from gdfast._data.split import SplitData, Step, Summary, merged, total, transformed

T = TypeVar("T")

# Sums always follow one tree over the blocks' numbers, so where a block is cannot change a bit.
FAN_IN = 16
MAX_GATHERED_BYTES = 2**23  # more than this is added up on the workers
RECOMPUTE_WORK = 50  # a guess for one value that is not kept, in multiplications


class Part(NamedTuple):
    """The keys of one block."""

    checked: Key
    chunk: Key | None  # of X, if `Checked` leaves that out
    n_bytes: int

    @property
    def rows(self) -> Key:
        return self.chunk or self.checked


class _Visit:
    """What a task does with each of its blocks."""

    def __init__(self, function: Callable[..., Any], steps: Sequence[Step], n_threads: int) -> None:
        self.function, self.steps, self.n_threads = function, steps, n_threads

    def __call__(self, checked: Checked, chunk: Any, *args: Any) -> Any:
        return self.function(transformed(checked.block(chunk, self.n_threads), self.steps), *args)


class PartitionedData(SplitData):
    def __init__(
        self, scheduler: Scheduler, checked: list[Key], chunks: list[Key | None], n_threads: int
    ) -> None:
        """Compute and keep the `Checked` blocks, which were read from `chunks` of X."""
        descriptions = scheduler.accept(scheduler.keep(checked, partial(attempt, _describe)))
        summaries, borrows, sizes = zip(*descriptions, strict=True)
        super().__init__(len(checked), total(summaries), n_threads)
        self.scheduler = scheduler
        self.parts = [
            Part(key, chunk if is_borrowed else None, size)
            for key, chunk, is_borrowed, size in zip(checked, chunks, borrows, sizes, strict=True)
        ]
        scheduler.keep_only([*checked, *(part.chunk for part in self.parts if part.chunk)])
        self.result_bytes: dict[Hashable, int] = {}  # for one block, of each kind of sum so far

        places = self._places()
        unkept = sum(s.n_entries for s, place in zip(summaries, places, strict=True) if not place)
        self.pass_overhead = scheduler.round_work + RECOMPUTE_WORK * unkept
        self.pass_overhead += scheduler.task_work * len(set(places))

    def map(self, function: Callable[..., T], *args: Any) -> list[T]:
        tasks = self._visits(function, args, self.n_blocks)
        keys = [task.key for task in tasks.values()]
        return self.scheduler.accept(_in_order(*self.scheduler.run(tasks.values(), keys)))

    def reduce(self, merge: Callable[[T, T], T], function: Callable[..., T], *args: Any) -> T:
        kind = getattr(function, "func", function).__qualname__
        gathered_bytes = self.n_blocks * self.result_bytes.get(kind, MAX_GATHERED_BYTES)
        if self.n_blocks <= FAN_IN or gathered_bytes <= MAX_GATHERED_BYTES:
            terms = self.map(function, *args)
        else:
            terms = self._merge_on_workers(merge, function, args)
        while len(terms) > 1:
            terms = [merged(merge, run) for run in _runs(terms)]
        self.result_bytes[kind] = sizeof(terms[0])
        return terms[0]

    def relay(self, function: Callable[[Block, T], T], state: T, order: Sequence[int]) -> T:
        visit = _Visit(function, self.steps, self.scheduler.threads_per_task(1))
        places, tasks = self._places(), list[Any]()
        for place, neighbours in groupby(order, places.__getitem__):
            for group in self._share_out(list(neighbours), place and place._replace(n_slots=1)):
                before = tasks[-1].ref() if tasks else _Boxed(state)
                tasks.append(
                    Task(new_keys("carry", 1)[0], _relay, visit, before, *self._refs(group))
                )
                if place is None:  # left to itself, Dask might compute every block at once
                    state, tasks = self.scheduler.run(tasks, [tasks[-1].key])[0].value, []
        return self.scheduler.run(tasks, [tasks[-1].key])[0].value if tasks else state

    def _merge_on_workers(
        self, merge: Callable[[T, T], T], function: Callable[..., T], args: tuple[Any, ...]
    ) -> list[T]:
        """The tree's lower levels. The few terms that are left come back."""
        visits = self._visits(function, args, FAN_IN)
        inputs: list[list[Any]] = [[] for _ in range(0, self.n_blocks, FAN_IN)]
        for group, task in visits.items():
            inputs[group[0] // FAN_IN].append(task.ref())
        tasks, node = list(visits.values()), partial(_merge_groups, merge)
        while True:
            keys = new_keys("sum", len(inputs))
            tasks += [Task(k, attempt, node, *refs) for k, refs in zip(keys, inputs, strict=True)]
            if len(keys) <= FAN_IN:
                return self.scheduler.accept(self.scheduler.run(tasks, keys))
            inputs, node = _runs([TaskRef(key) for key in keys]), partial(_merge, merge)

    def _visits(
        self, function: Callable[..., Any], args: tuple[Any, ...], span: int
    ) -> dict[tuple[int, ...], Any]:
        """A task for each group of blocks that are in one place, and in one run of `span`.

        Dask spends about a millisecond on a task, so one for each block would cost far more.
        """
        together = defaultdict(list)
        for index, place in enumerate(self._places()):
            together[place, index // span].append(index)
        groups = [g for (place, _), some in together.items() for g in self._share_out(some, place)]
        visit = _Visit(function, self.steps, self.scheduler.threads_per_task(len(groups)))
        return {
            group: Task(key, _visit_each, visit, _Boxed(args), group, *self._refs(group))
            for key, group in zip(new_keys("pass", len(groups)), groups, strict=True)
        }

    def _share_out(self, indices: list[int], place: Place | None) -> Iterator[tuple[int, ...]]:
        """Runs of blocks of about equal size: enough for each slot, and none too large."""
        sizes = np.array([self.parts[index].n_bytes for index in indices])
        if place is None:
            shares = np.arange(len(indices))
        else:
            rounds = -(-sizes.sum() // (place.n_slots * self.scheduler.max_task_bytes))
            shares = (sizes.cumsum() - sizes / 2) * (place.n_slots * rounds) // sizes.sum()
        for run in np.split(indices, np.flatnonzero(np.diff(shares)) + 1):
            yield tuple(run.tolist())

    def _places(self) -> list[Place | None]:
        return self.scheduler.places([part.rows for part in self.parts])

    def _refs(self, group: Sequence[int]) -> list[Any]:
        """The two keys of each block, one after the other."""
        keys = (key for index in group for key in self.parts[index][:2])
        return [key and TaskRef(key) for key in keys]


class _Boxed:
    """A value that Dask passes on without looking inside."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _describe(checked: Checked) -> tuple[Summary, bool, int]:
    summary = checked.summary
    return summary, checked.needs_chunk, 8 * (summary.n_entries + summary.n_rows)


def _visit_each(visit: _Visit, args: _Boxed, indices: Sequence[int], *kept: Any) -> dict[int, Any]:
    blocks = zip(indices, kept[::2], kept[1::2], strict=True)
    return {index: attempt(visit, checked, chunk, *args.value) for index, checked, chunk in blocks}


def _relay(visit: _Visit, before: _Boxed, *kept: Any) -> _Boxed:
    state = copy.deepcopy(before.value)  # a task may be run twice
    for checked, chunk in zip(kept[::2], kept[1::2], strict=True):
        state = visit(checked, chunk, state)
    return _Boxed(state)


def _in_order(*groups: dict[int, Any]) -> list[Any]:
    results = {index: result for group in groups for index, result in group.items()}
    return [results[index] for index in sorted(results)]


def _merge_groups(merge: Callable[[Any, Any], Any], *groups: Any) -> Any:
    return merged(merge, succeeded(_in_order(*groups)))


def _merge(merge: Callable[[Any, Any], Any], *terms: Any) -> Any:
    return merged(merge, terms)


def _runs(items: list[T]) -> list[list[T]]:
    return [items[start : start + FAN_IN] for start in range(0, len(items), FAN_IN)]
