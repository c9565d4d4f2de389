"""Dask arrays and frames, as blocks of whole rows with their targets and weights."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import collections_to_expr
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from gdfast import _kernels
from gdfast._data import Data
from gdfast._data.partitioned import PartitionedData
from gdfast._data.schedulers import Cluster, Graph, Key, attempt, current_scheduler, new_keys
from gdfast._inputs import chunk_tasks
from gdfast._inputs.sources import Reader, Source, check_shape, is_dask, rows_of, sliceable


class Chunks(NamedTuple):
    """One argument, cut into runs of whole rows."""

    keys: list[Key]
    lengths: list[Any]  # NaN where Dask does not know

    @property
    def starts(self) -> list[int]:
        """The first row of each chunk, and then the number of rows."""
        return [0, *accumulate(self.lengths)]

    def spans(self) -> Iterator[tuple[Key, slice]]:
        """Each chunk that has rows, and which they are."""
        for key, start, length in zip(self.keys, self.starts, self.lengths, strict=False):
            if length:
                yield key, slice(start, start + length)


class DaskSource(Source):
    def __init__(self, X: Any, others: dict[str, Any], n_threads: int | None) -> None:
        collections = {"X": X} | {name: v for name, v in others.items() if is_dask(v)}
        self.in_memory = {name: sliceable(v) for name, v in others.items() if not is_dask(v)}
        shapes = {name: shape_of(values, name) for name, values in collections.items()}
        graph, self.chunks = _chunks(collections)
        self.scheduler = current_scheduler(X, graph, n_threads)
        self.n_threads, self.is_measured = n_threads, False
        if any(math.isnan(shape[0]) for shape in shapes.values()):
            self._measure()

        n_rows = sum(self.chunks["X"].lengths)
        if not n_rows:
            raise ValueError(
                f"X has no rows (shape {(0, *shapes['X'][1:])}); at least one is needed"
            )
        for name, chunks in self.chunks.items():
            check_shape(name, (sum(chunks.lengths), *shapes[name][1:]), n_rows)
        for name, values in self.in_memory.items():
            check_shape(name, values.shape, n_rows)
        self.scheduler.start(self._keys())

    def map_targets(self, function: Callable[[Any, int], Any]) -> list[Any]:
        if "y" in self.in_memory:
            y = self.in_memory["y"]
            return [function(rows_of(y, rows), rows.start) for _, rows in self.chunks["X"].spans()]
        if not (self.is_measured or isinstance(self.scheduler, Cluster)):
            self._measure()  # what X and y share is then computed only once
        spans = list(self.chunks["y"].spans())
        keys = new_keys("labels", len(spans))
        tasks = [
            Task(key, attempt, function, TaskRef(chunk), rows.start)
            for key, (chunk, rows) in zip(keys, spans, strict=True)
        ]
        return self.scheduler.accept(self.scheduler.run(tasks, keys))

    def read(self, reader: Reader) -> Data:
        spans = list(self.chunks["X"].spans())
        keys = new_keys("read", len(spans))
        cutters = [self._cutter(name) for name in ("y", "sample_weight")]
        read = partial(chunk_tasks.read, reader, isinstance(self.scheduler, Cluster))
        for key, (chunk, rows) in zip(keys, spans, strict=True):
            others = (cut(rows) for cut in cutters)
            self.scheduler.graph[key] = Task(key, attempt, read, rows, TaskRef(chunk), *others)
        chunks = [chunk for chunk, _ in spans]
        return PartitionedData(self.scheduler, keys, chunks, _kernels.thread_count(self.n_threads))

    def _keys(self) -> list[Key]:
        """Those of all the chunks, matching rows side by side as far as we can tell."""
        ranked = [(i / len(c.keys), k) for c in self.chunks.values() for i, k in enumerate(c.keys)]
        return list(dict.fromkeys(key for _, key in sorted(ranked, key=lambda pair: pair[0])))

    def _measure(self) -> None:
        keys = self._keys()
        lengths = dict(zip(keys, self.scheduler.keep(keys, chunk_tasks.count_rows), strict=True))
        for chunks in self.chunks.values():
            chunks.lengths[:] = [lengths[key] for key in chunks.keys]
        self.is_measured = True

    def _cutter(self, name: str) -> Callable[[slice], Any]:
        """A function from some rows of X to the task that gives those rows of an argument."""
        if name in self.in_memory:
            return lambda rows: DataNode(None, rows_of(self.in_memory[name], rows))
        if name not in self.chunks:
            return lambda rows: None
        keys, starts = self.chunks[name].keys, self.chunks[name].starts

        def cut(rows: slice) -> Any:
            pieces = []
            for index in range(bisect_right(starts, rows.start) - 1, len(keys)):
                start, stop = starts[index : index + 2]
                if start >= rows.stop:
                    break
                if start < stop:
                    own = slice(max(rows.start - start, 0), rows.stop - start)
                    pieces.append(
                        Task(None, chunk_tasks.cut, name, TaskRef(keys[index]), stop - start, own)
                    )
            return Task(None, chunk_tasks.join_rows, *pieces)

        return cut


def shape_of(collection: Any, name: str) -> tuple[Any, ...]:
    """The checked shape of an array or frame, with NaN for an unknown number of rows."""
    if isinstance(collection, da.Array):
        shape = tuple(collection.shape)
    elif hasattr(type(collection), "map_partitions"):
        shape = (math.nan, len(collection.columns)) if collection.ndim == 2 else (math.nan,)
    else:
        raise TypeError(f"{name} must be a Dask array or frame, got {type(collection).__name__}")
    check_shape(name, shape)
    if math.isnan(shape[-1]) and len(shape) == 2:
        raise ValueError(f"{name} has an unknown number of columns: call compute_chunk_sizes()")
    return shape


def map_rows(X: Any, function: Callable[[Any, int], Any]) -> Any:
    """A lazy array of `function(some rows, the number of the first)` over all of X."""
    sample = function(np.zeros((1, *shape_of(X, "X")[1:])), 0)
    graph, chunks = _chunks({"X": X})
    sources, lengths = chunks["X"]
    name = new_keys("rows", 1)[0][0]
    for index, (source, start) in enumerate(zip(sources, chunks["X"].starts, strict=False)):
        key = (name, index, 0)[: 1 + sample.ndim]
        graph[key] = Task(
            key, chunk_tasks.apply, function, TaskRef(source), index, start, sample[:0]
        )
    layers = HighLevelGraph.from_collections(name, graph)
    return da.Array(layers, name, (tuple(lengths), *zip(sample.shape[1:])), meta=sample[:0])


def map_values(z: Any, function: Callable[[Any], Any]) -> Any:
    """A lazy array of a function that turns any array into float64 values of the same shape."""
    if isinstance(z, da.Array):
        return z.map_blocks(function, meta=np.empty((0,) * z.ndim))
    return map_rows(z, lambda rows, first_row: function(rows))


def _chunks(collections: dict[str, Any]) -> tuple[Graph, dict[str, Chunks]]:
    """One graph for all the collections, and the chunks of each."""
    graph: Graph = {}
    chunks = {}
    # Optimised together, X and y share their work and the order of rows out of a shuffle.
    for is_array in (True, False):
        kind = {n: c for n, c in collections.items() if isinstance(c, da.Array) == is_array}
        if not kind:
            continue
        expression = collections_to_expr(list(kind.values())).optimize()
        graph |= expression.__dask_graph__()
        for name, nested in zip(kind, expression.__dask_keys__(), strict=True):
            keys = [_whole_rows(list(flatten([row])), graph) for row in nested]
            lengths = kind[name].chunks[0] if is_array else [math.nan] * len(keys)
            chunks[name] = Chunks(keys, list(lengths))
    return graph, chunks


def _whole_rows(keys: list[Key], graph: Graph) -> Key:
    """The key of the chunks side by side."""
    if len(keys) == 1:
        return keys[0]
    (key,) = new_keys("join", 1)
    graph[key] = Task(key, chunk_tasks.join_columns, *map(TaskRef, keys))
    return key
