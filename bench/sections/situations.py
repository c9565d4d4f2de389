"""The same few calls where threads can do harm. Both sides are timed in the same situation."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from statistics import mean
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed, parallel_config

from bench.results import Row, Target
from bench.runner import Runner, Section
from bench.sections.sweep import ENTRIES
from bench.sections.sweep_functions import COLUMN
from bench.sections.sweep_samples import Sample
from bench.timing import Call, mean_time

CALLS = [
    "logistic.compute_gradient",
    "logistic.gradient_descent",
    "logistic.stochastic_gradient_descent (shuffle)",
    "LogisticRegression.fit",
    "Ridge.fit",
    "SGDClassifier.fit",
]
SAMPLES = [
    Sample(m, n, "C order", weighted=False, outputs=1, iters=iters, batch_size=512, seed=0)
    for m, n, iters in [(5000, 20, 200), (100_000, 50, 10)]
]


def _after_blas(call: Call, budget: float) -> tuple[float, Any]:
    matrix = np.ones((300, 300))
    return mean_time(call, budget, before=lambda: matrix @ matrix)


def _beside_a_busy_process(call: Call, budget: float) -> tuple[float, Any]:
    with subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]) as busy:
        try:
            return mean_time(call, budget)
        finally:
            busy.kill()


def _in_workers(backend: str, call: Call, budget: float) -> tuple[float, Any]:
    """One worker for each core, all making the same call."""
    # joblib's default, which the report's own thread settings would override.
    with parallel_config(backend, inner_max_num_threads=1 if backend == "loky" else None):
        timings = Parallel(-1)([delayed(mean_time)(call, budget)] * cpu_count())
    return mean(seconds for seconds, _ in timings), timings[0][1]


SITUATIONS = {
    "right after BLAS": _after_blas,
    "beside a busy process": _beside_a_busy_process,
    "in joblib processes": partial(_in_workers, "loky"),
    "in joblib threads": partial(_in_workers, "threading"),
}


def _rows(runner: Runner) -> Iterator[Row]:
    for situation, timer in SITUATIONS.items():
        for sample in SAMPLES:
            for call in CALLS:
                case = f"{situation}: {call}, {sample.name}"
                if runner.wants(case) and (prepared := ENTRIES[call](sample)):
                    yield runner.timing(timer).compare("situations", case, prepared[1])


SECTION = Section(
    "On a busy machine",
    "Calls of the sweep, where other threads want the same cores. These are mean times, not best "
    "ones, so that rare stalls count.",
    {COLUMN: Target(worst=1)},
    _rows,
)
