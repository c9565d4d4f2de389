"""`learning_rate="auto"`: the automatic solvers, fronted as the SGD estimators need them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gdfast._data import Block, Data
from gdfast._data.moments import Moments
from gdfast._driver import Run, Watch, drive
from gdfast._problem import Problem
from gdfast._solvers.dual.descent import DualDescent
from gdfast._solvers.dual.stream import Stream, learn
from gdfast._solvers.epochs import Sampling
from gdfast._solvers.scheduled import Patience, Stopping
from gdfast._types import Array
from gdfast.estimators._base import report
from gdfast.estimators._sgd_settings import Limits, Settings

Streams = list[dict[str, Any]]  # a `Stream` for each part, as it is pickled


def fit(
    data: Data,
    class_weights: Array | None,
    start: Array,
    chosen: Settings,
    limits: Limits,
    sampling: Sampling,
    stopping: Stopping | None,
    progress: bool,
) -> tuple[Array, Array, Streams]:
    """The model, its history, and streams that go on from it. `stopping` is early stopping."""
    theta, histories, streams = start.copy(), [], []
    count = limits.max_iter if limits.is_exact else None
    tol = None if stopping else limits.tol  # there it is a threshold on the held-out score
    for outputs, part in _parts(data, class_weights):
        if not part.total_weight:
            raise ValueError("class_weight leaves every row with a weight of zero")
        problem = Problem(part, chosen.loss, chosen.penalty, chosen.fit_intercept)
        solver = DualDescent(problem, start[outputs], count, tol, sampling)
        solver.cap = limits.max_iter or solver.cap
        watch = Watch(_early_stop(stopping, theta, outputs) if stopping else None, progress)
        run = drive(solver, count, watch, lambda run: run, report)
        theta[outputs] = run.point
        histories.append(run.history)
        mean_loss = max(run.cost - chosen.penalty.value(run.point), 0) / len(run.point)
        streams.append(_stream_after(run.point, mean_loss, part.n_rows, problem.moments)._asdict())
    return theta, _summed(histories), streams


def partial_fit(
    data: Data,
    class_weights: Array | None,
    theta: Array,
    chosen: Settings,
    sampling: Sampling,
    streams: Streams,
) -> tuple[Array, float, Streams]:
    """The model after these rows, the cost met, and the streams to keep."""
    parts, cost, later = list(_parts(data, class_weights)), 0.0, []
    for index, (outputs, part) in enumerate(parts):
        stream = Stream(**streams[index]) if len(streams) == len(parts) else None
        if stream is None or stream.model.tobytes() != theta[outputs].tobytes():  # set by hand
            stream = Stream.starting_at(theta[outputs])
        if part.total_weight:
            stream, met = learn(
                stream, part, chosen.loss, chosen.penalty, chosen.fit_intercept, sampling
            )
            theta[outputs], cost = stream.model, cost + met
        later.append(stream._asdict())
    return theta, cost, later


def _parts(data: Data, class_weights: Array | None) -> Iterator[tuple[slice, Data]]:
    """Outputs that share their rows' weights, with their data."""
    if class_weights is None:
        yield slice(None), data
        return
    for output, factors in enumerate(class_weights):
        yield slice(output, output + 1), data.transform(_weigh_output, output, factors)


def _weigh_output(block: Block, output: int, factors: Array) -> Block:
    assert block.targets is not None
    weights = np.where(block.targets[output] > 0, factors[1], factors[0])
    if block.weights is not None:
        weights *= block.weights
    targets = block.targets[output : output + 1]
    return Block(block.X, targets, weights, block.n_threads, False, block.first_row)


def _early_stop(stopping: Stopping, theta: Array, outputs: slice) -> Callable[[Run], bool]:
    patience = Patience(stopping)

    def should_stop(run: Run) -> bool:
        assert stopping.errors is not None
        theta[outputs] = run.point
        return patience.runs_out(float(stopping.errors(theta)[outputs].mean()))

    return should_stop


def _stream_after(theta: Array, mean_loss: float, n_rows: int, moments: Moments) -> Stream:
    """A stream that counts a fit's rows as seen, so that a few more cannot undo the fit."""
    weight, mean, variance, full = moments
    gap = np.where(full, 0.0, mean)
    return Stream.starting_at(theta)._replace(
        levels=np.full(len(theta), mean_loss),
        pivot=mean - gap,
        sums=weight * np.array((~full, gap, variance + gap**2)),
        n_rows=n_rows,
        weight=weight,
    )


def _summed(histories: list[Array]) -> Array:
    """The sum of histories, each of which stays at its last value once it has ended."""
    total = np.zeros(max(map(len, histories)))
    for history in histories:
        total[: len(history)] += history
        total[len(history) :] += history[-1]
    return total
