"""The one loop that runs any solver: history, stopping, callback, progress and Ctrl-C."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gdfast._errors import DivergenceError, warn
from gdfast._fit import Status
from gdfast._inputs import settings
from gdfast._progress import Progress
from gdfast._types import Array

T = TypeVar("T")


class Solver:
    """How parameters move. The driver knows nothing more about the mathematics."""

    unit = "iteration"
    cap = 10_000  # of a run with no count
    initial_cost: float
    status: Status | None = None  # set by a solver that has finished; "diverged" is an overflow
    # A test of whether there is no minimum, to be made after so many iterations or at the end.
    review: tuple[int, Callable[[], bool]] | None = None

    def advance(self, limit: int) -> Array:
        """Take at least one and at most `limit` iterations, and return their history.

        It may take none only if it sets `status`. No kernel call may keep Ctrl-C waiting.
        """
        raise NotImplementedError

    def point(self) -> Array:
        """The current parameters, in the caller's units."""
        raise NotImplementedError

    def cost(self) -> float:
        """The cost at `point`."""
        raise NotImplementedError

    def is_unstable(self) -> bool:
        """Whether the run, though still finite, is growing or oscillating."""
        return False

    def advice(self) -> str:
        """What to change if the run has diverged."""
        return "Lower alpha."


class Run(NamedTuple):
    """A run so far, before a front end gives it its own shape."""

    point: Array
    cost: float
    initial_cost: float
    history: Array
    status: Status
    path: Array | None


class Watch:
    """The ways to follow a run."""

    def __init__(
        self,
        callback: Callable[[Any], object] | None = None,
        progress: bool | None = None,
        record_path: bool = False,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function or None, got {callback!r}")
        self.callback = callback
        self.progress = None if progress is None else settings.flag(progress, "progress")
        self.record_path = settings.flag(record_path, "record_path")
        self.is_wanted = callback is not None or bool(self.progress) or self.record_path

    def check_memory(self, count: int | None, point_size: int, may_stop: bool) -> None:
        """Refuse a count whose records could never be held."""
        if count is None or count < 2**16 or (not self.record_path and (may_stop or self.callback)):
            return
        size = 8 * count * (1 + point_size * self.record_path)
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if size > memory:
            raise ValueError(
                f"{'record_path' if self.record_path else 'the history'} over {count:,} steps "
                f"needs {size / 1e9:,.0f} GB of memory, and this machine has {memory / 1e9:.0f} GB"
            )


def drive(
    solver: Solver,
    count: int | None,
    watch: Watch,
    present: Callable[[Run], T],
    report: Callable[[str], None] = warn,
) -> T:
    """Run `count` iterations, or to the solver's end. `present` shapes what the caller sees,
    and `report` is told of an end away from a minimum.
    """
    history, path = _Log(), _Log() if watch.record_path else None
    limit = solver.cap if count is None else count
    callback, review, stopped = watch.callback, solver.review, False

    def so_far(status: Status) -> T:
        points = path.entries if path else None
        return present(
            Run(solver.point(), solver.cost(), solver.initial_cost, history.entries, status, points)
        )

    if path:
        path.extend(solver.point()[None])
    progress = Progress(watch.progress, count, solver.unit)
    try:
        while solver.status is None and history.length < limit and not stopped:
            until = min(limit, review[0]) if review else limit
            costs = solver.advance(1 if path or callback is not None else until - history.length)
            if not len(costs):
                continue
            history.extend(costs)
            progress.update(costs)
            if review and (history.length == until or solver.status == "converged"):
                solver.status, review = "no_minimum" if review[1]() else solver.status, None
            if path:
                path.extend(solver.point()[None])
            if callback is not None:
                answer = callback(so_far(solver.status or "max_iter"))
                stopped = answer is True or answer is np.True_
    finally:
        progress.close()

    if solver.status == "diverged":
        message = f"the cost overflowed after {_steps(solver, history)}. {solver.advice()}"
        raise DivergenceError(message, so_far("diverged"))
    status: Status = solver.status or ("stopped" if stopped else "max_iter")
    if status != "stopped" and history.length and solver.is_unstable():
        status = "diverged"
        report(
            f"the run diverged: its cost grows or oscillates after {_steps(solver, history)}. "
            + solver.advice()
        )
    elif status == "no_minimum":
        report(
            "the classes are separable, so no finite minimum exists: the cost falls for ever as "
            f"the weights grow. Stopped after {_steps(solver, history)}; a penalty gives a minimum."
        )
    elif status == "max_iter" and (count is None or solver.status):
        report(f"the run did not converge in {_steps(solver, history)}")
    return so_far(status)


def _steps(solver: Solver, history: _Log) -> str:
    return f"{history.length:,} {solver.unit}{'s' * (history.length != 1)}"


class _Log:
    """An array, `entries`, that grows at its end in amortised constant time."""

    def __init__(self) -> None:
        self.entries = self.room = np.empty(0)
        self.length = 0

    def extend(self, new: Array) -> None:
        start = self.length
        self.length += len(new)
        if not start:
            self.entries = self.room = new.copy()
            return
        if self.length > len(self.room):
            self.room = np.empty((max(self.length, 2 * start), *new.shape[1:]))
            self.room[:start] = self.entries
        self.room[start : self.length] = new
        self.entries = self.room[: self.length]
