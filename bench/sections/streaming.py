"""One pass over data larger than the cache, against the fastest way to merely read it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import gdfast
from bench import numpy_loops
from bench.checks import Check, parameters
from bench.datasets import LOSSES, Dataset, Loss, gaussian
from bench.results import Outcome, Row, Target
from bench.runner import Runner, Section
from bench.timing import Call, best_time

ROUNDS = 5
BUDGET = 0.05  # seconds of repeats in each round
SOURCES = [
    gaussian(1_000_000, 50, "logistic"),
    gaussian(250_000, 200, "logistic"),
    gaussian(25_000, 2000, "logistic"),
    gaussian(500_000, 100, "logistic").changed(
        "500,000 x 100, F order", lambda X, y: (np.asfortranarray(X), y)
    ),
    gaussian(1_000_000, 100, "logistic").changed(
        "1,000,000 x 100, float32", lambda X, y: (X.astype(np.float32), y)
    ),
]


def _readers(X: np.ndarray, pool: ThreadPoolExecutor, threads: int) -> dict[str, Call]:
    """Ways to read every byte of `X` on all threads. Which one wins depends on the processor."""
    flat = X.ravel(order="K")
    parts = np.array_split(flat, threads)
    long_rows = flat.reshape(-1, 10_000)
    ones = np.ones(10_000, X.dtype)

    def on_each_thread(read: Callable[[np.ndarray], object]) -> Call:
        return lambda: list(pool.map(read, parts))

    return {
        "BLAS dot": lambda: flat @ flat,
        "BLAS dot of halves": lambda: flat[: flat.size // 2] @ flat[flat.size // 2 :],
        "BLAS matrix-vector": lambda: long_rows @ ones,
        "BLAS vector-matrix": partial(np.dot, np.ones(len(long_rows), X.dtype), long_rows),
        "threaded max": on_each_thread(np.max),
        "threaded bitwise or": on_each_thread(lambda x: np.bitwise_or.reduce(x.view(np.uint8))),
    }


def _gradient_pass(runner: Runner, data: Dataset, loss: Loss) -> Callable[[], Outcome]:
    n = data.X.shape[1]
    arguments = data.X, data.y, np.random.default_rng(0).standard_normal(n) / np.sqrt(n), 0.1
    check = Check(1e-10 if data.X.dtype == np.float64 else 1e-3, parameters)
    expected = check.digest(numpy_loops.gradient(loss, *arguments))
    call = partial(getattr(gdfast, loss).compute_gradient, *arguments)
    return partial(runner.with_budget(BUDGET).outcome, call, check, expected)


def _rows(runner: Runner) -> Iterator[Row]:
    threads = runner.options.threads
    for data in runner.datasets(SOURCES):
        passes = {f"{loss} gradient": _gradient_pass(runner, data, loss) for loss in LOSSES}
        with ThreadPoolExecutor(threads) as pool:
            readers = _readers(data.X, pool, threads)
            name = min(readers, key=lambda name: best_time(readers[name], 2 * BUDGET)[0])
            # The rate drifts with the machine's other load, so the contenders take turns.
            rounds = [
                (best_time(readers[name], BUDGET)[0], {key: run() for key, run in passes.items()})
                for _ in range(ROUNDS)
            ]
        seconds = min(seconds for seconds, _ in rounds)
        outcomes = {
            key: min((found[key] for _, found in rounds), key=lambda each: each.seconds or 0)
            for key in passes
        }
        rate = data.X.nbytes / seconds / 1e9
        yield Row(data.name, f"{name}, {rate:.1f} GB/s", seconds, outcomes)


SECTION = Section(
    "Share of the streaming read rate",
    "`compute_gradient` on 400 MB, against the fastest of six ways to read the same array. "
    "A ratio of 1x is the machine's measured read rate, and 0.8x is 80% of it.",
    {f"{loss} gradient": Target(0.8) for loss in LOSSES},
    _rows,
)
