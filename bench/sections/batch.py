"""Batch descent with a fixed learning rate, against the NumPy loop."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import gdfast
from bench import numpy_loops
from bench.checks import Check, parameters, parameters_and_history
from bench.datasets import Dataset, gaussian
from bench.results import Outcome, Row, Target
from bench.runner import Comparison, Runner, Section

ALPHA = 0.01
LINEAR_ITERS = 1000
LINEAR_SHAPES = [
    (100, 3, 1),
    (10_000, 20, 1),
    (100_000, 50, 1),
    (50_000, 100, 10),
    (10_000, 500, 1),
]
LOGISTIC_ITERS = {
    (1000, 5): 1000,
    (10_000, 20): 500,
    (1_000_000, 2): 30,
    (1_000_000, 10): 20,
    (1_000_000, 50): 20,
    (200_000, 200): 20,
}


def _streaming_passes(runner: Runner, data: Dataset) -> Outcome:
    arguments = data.X, data.y, *numpy_loops.zero_start(data.X, data.y)
    check = Check(1e-10, parameters)
    expected = check.digest(numpy_loops.gradient("linear", *arguments))
    one = runner.outcome(partial(gdfast.linear.compute_gradient, *arguments), check, expected)
    return replace(one, seconds=one.seconds and one.seconds * LINEAR_ITERS)


def _linear_rows(runner: Runner) -> Iterator[Row]:
    for data in runner.datasets(gaussian(m, n, "linear", k) for m, n, k in LINEAR_SHAPES):
        arguments = data.X, data.y, ALPHA, LINEAR_ITERS
        comparison = Comparison(
            {"gradient_descent": partial(gdfast.gradient_descent, *arguments)},
            {"NumPy loop": partial(numpy_loops.matrix_form, *arguments)},
            Check(1e-10),
        )
        row = runner.compare("linear batch", data.name, comparison)
        row.outcomes["streaming passes"] = _streaming_passes(runner, data)
        yield row


def _logistic_rows(runner: Runner) -> Iterator[Row]:
    sources = {gaussian(*shape, "logistic"): iters for shape, iters in LOGISTIC_ITERS.items()}
    named = [replace(s, name=f"{s.name}, {iters:,} iterations") for s, iters in sources.items()]
    for data in runner.datasets(named):
        settings = {"X": data.X, "y": data.y, "alpha": 0.1, "iters": LOGISTIC_ITERS[data.X.shape]}
        comparison = Comparison(
            {"gradient_descent": partial(gdfast.logistic.gradient_descent, **settings)},
            {"NumPy loop": partial(numpy_loops.descent, "logistic", **settings)},
            Check(1e-10, parameters_and_history),
        )
        yield runner.compare("logistic batch", data.name, comparison)


LINEAR = Section(
    "Linear batch descent",
    f"{LINEAR_ITERS:,} iterations of the matrix-form loop. Most of `gradient_descent`'s gain is a "
    "shortcut: it reaches the same iterates from X'X and X'y, without reading X again. "
    f'"Streaming passes" is the cost without it: {LINEAR_ITERS:,} times one `compute_gradient` '
    "call, input checks included.",
    {"gradient_descent": Target(100, 25), "streaming passes": Target()},
    _linear_rows,
)
LOGISTIC = Section(
    "Logistic batch descent",
    "With the cost's history, against an in-place NumPy loop that takes cost and gradient from "
    "one forward pass.",
    {"gradient_descent": Target(6, 2)},
    _logistic_rows,
)
