"""The two places where Dask runs tasks: this machine, and a `distributed` cluster.

They differ in where values are kept between rounds, and in how threads are shared out.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias
from uuid import uuid4

import dask
from dask.base import get_scheduler
from dask.local import get_sync
from dask.optimization import cull
from dask.sizeof import sizeof
from dask.task_spec import DataNode, Task, TaskRef

from gdfast import _kernels
from gdfast._data import memory

Key: TypeAlias = Any
Graph: TypeAlias = dict[Key, Any]


class Place(NamedTuple):
    """Where some blocks are kept."""

    name: str
    n_slots: int  # tasks that it runs at once


class Failure(NamedTuple):
    """Bad input, sent back as a value: the first in row order counts, not the first to be met."""

    error: Exception


def attempt(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, or the failure of that or of an argument."""
    for arg in args:
        if isinstance(arg, Failure):
            return arg
    try:
        return function(*args)
    except (ValueError, TypeError) as error:
        return Failure(error)


def succeeded(results: list[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, Failure):
            raise result.error
    return results


def new_keys(purpose: str, count: int) -> list[Key]:
    name = f"gdfast-{purpose}-{uuid4().hex}"
    return [(name, index) for index in range(count)]


class Scheduler:
    """Runs tasks, which may refer to the keys of `graph` and to kept ones."""

    graph: Graph
    max_task_bytes: int  # of the blocks that one task visits
    round_work: float  # the fixed cost of a round, in multiplications
    task_work: float  # and of each task in it

    def run(self, tasks: Iterable[Any], keys: list[Key]) -> list[Any]:
        """One round: the values of `keys`."""
        raise NotImplementedError

    def accept(self, results: list[Any]) -> list[Any]:
        """A round's results. A `Failure` among them is raised, and is the end of this scheduler."""
        return succeeded(results)

    def keep(self, keys: list[Key], describe: Callable[[Any], Any]) -> list[Any]:
        """One round that saves values for later ones, room permitting, and describes each."""
        raise NotImplementedError

    def start(self, keys: list[Key]) -> None:
        """Have values that will be needed soon computed and kept, if that takes no round."""

    def keep_only(self, keys: Collection[Key]) -> None:
        """Let go of whatever these keys do not need."""
        raise NotImplementedError

    def places(self, keys: Sequence[Key]) -> list[Place | None]:
        """Where each value is kept, or None if it has to be computed."""
        raise NotImplementedError

    def threads_per_task(self, n_tasks: int) -> int:
        raise NotImplementedError


def current_scheduler(collection: Any, graph: Graph, n_threads: int | None) -> Scheduler:
    """The scheduler that `collection.compute()` would use."""
    get = get_scheduler(collections=[collection])
    client = getattr(get, "__self__", None)
    if hasattr(client, "who_has"):
        return Cluster(client, graph, n_threads)
    return Local(get, graph, n_threads)


class Local(Scheduler):
    """Keeps values in memory up to an allowance, and computes the rest afresh in each round."""

    max_task_bytes = 2**28  # a task that Ctrl-C abandons still runs to its end
    round_work, task_work = 3e6, 1e6

    def __init__(self, get: Callable[..., Any], graph: Graph, n_threads: int | None) -> None:
        self.get, self.graph = get, graph
        self.n_threads = _kernels.thread_count(n_threads)
        n_workers = dask.config.get("num_workers", None) or self.n_threads
        self.place = Place("local", 1 if get is get_sync else n_workers)

    def run(self, tasks: Iterable[Any], keys: list[Key]) -> list[Any]:
        needed, _ = cull(self.graph | {task.key: task for task in tasks}, keys)
        return list(self.get(needed, keys, num_workers=self.place.n_slots))

    def keep(self, keys: list[Key], describe: Callable[[Any], Any]) -> list[Any]:
        shelf, names = _Shelf(memory.allowance()), new_keys("keep", len(keys))
        tasks = [
            Task(name, shelf.offer, index, TaskRef(keys[index]), describe)
            for index, name in enumerate(names)
        ]
        descriptions = self.run(tasks, names)
        for index, value in shelf.values.items():
            self.graph[keys[index]] = DataNode(keys[index], value)
        return descriptions

    def keep_only(self, keys: Collection[Key]) -> None:
        self.graph, _ = cull(self.graph, list(keys))

    def places(self, keys: Sequence[Key]) -> list[Place | None]:
        return [self.place if isinstance(self.graph[key], DataNode) else None for key in keys]

    def threads_per_task(self, n_tasks: int) -> int:
        return max(1, self.n_threads // min(n_tasks, self.place.n_slots))


class _Shelf:
    """Holds on to the values that tasks offer it, while it has room."""

    def __init__(self, room: int) -> None:
        self.room, self.lock = room, threading.Lock()
        self.values: dict[int, Any] = {}

    def offer(self, index: int, value: Any, describe: Callable[[Any], Any]) -> Any:
        size = sizeof(value)
        with self.lock:
            if size <= self.room:
                self.values[index], self.room = value, self.room - size
        return describe(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shelf, (0,)  # the "processes" scheduler's workers do not outlive a round


class Cluster(Scheduler):
    """Keeps values on the workers, which spill them to disk and recompute those that are lost."""

    max_task_bytes = 2**32  # less on small workers: a task's blocks are all in memory at once
    round_work, task_work = 1e8, 1e7

    def __init__(self, client: Any, graph: Graph, n_threads: int | None) -> None:
        self.client, self.graph, self.n_threads = client, graph, n_threads
        self.futures: dict[Key, Any] = {}
        self.latest: list[Any] = []
        workers = client.scheduler_info(n_workers=-1)["workers"]
        self.n_slots = {address: worker["nthreads"] for address, worker in workers.items()}
        for worker in workers.values():
            if worker["memory_limit"]:
                share = worker["memory_limit"] // (8 * worker["nthreads"])
                self.max_task_bytes = min(self.max_task_bytes, share)

    def run(self, tasks: Iterable[Any], keys: list[Key]) -> list[Any]:
        # The last round's results are let go only now. Dask spaces its messages out, and word
        # of that would hold up the new tasks.
        self.latest = self._submit({task.key: task for task in tasks}, keys)
        with self._emptied_on_error(), _yielding_slot():
            return list(self.client.gather(self.latest))

    def accept(self, results: list[Any]) -> list[Any]:
        with self._emptied_on_error():
            return succeeded(results)

    def keep(self, keys: list[Key], describe: Callable[[Any], Any]) -> list[Any]:
        self.start(keys)
        names = new_keys("describe", len(keys))
        pairs = zip(names, keys, strict=True)
        return self.run((Task(name, describe, TaskRef(key)) for name, key in pairs), names)

    def start(self, keys: list[Key]) -> None:
        keys = [key for key in dict.fromkeys(keys) if key not in self.futures]
        if keys:
            self.futures.update(zip(keys, self._submit(self.graph, keys), strict=True))
            self.graph = {}  # the cluster knows it now

    def keep_only(self, keys: Collection[Key]) -> None:
        self.futures = {key: self.futures[key] for key in keys}

    def places(self, keys: Sequence[Key]) -> list[Place | None]:
        holders = self.client.who_has([self.futures[key] for key in keys])
        addresses = (min(holders.get(key) or [""]) for key in keys)
        return [Place(name, self.n_slots.get(name, 1)) if name else None for name in addresses]

    def threads_per_task(self, n_tasks: int) -> int:
        return self.n_threads or 1  # a worker runs a task on each of its threads

    def _submit(self, graph: Graph, keys: list[Key]) -> list[Any]:
        # Parameters and an in-memory y go in the graph on purpose, however large: scattered
        # data would be lost with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return list(self.client.get(graph, keys, sync=False))

    @contextmanager
    def _emptied_on_error(self) -> Iterator[None]:
        """A notebook keeps the last traceback, which would keep tasks running and blocks held."""
        try:
            yield
        except BaseException:
            for future in (*self.latest, *self.futures.values()):
                future.release()
            raise


@contextmanager
def _yielding_slot() -> Iterator[None]:
    """A fit that is itself a task gives up its worker's thread, which its rounds may need."""
    from distributed import rejoin, secede
    from distributed.worker import thread_state  # type: ignore[attr-defined]

    if not getattr(thread_state, "key", None):
        yield
        return
    secede()
    try:
        yield
    finally:
        rejoin()
