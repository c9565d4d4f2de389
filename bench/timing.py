"""How one call is timed."""

import time
from collections.abc import Callable
from typing import Any

Call = Callable[[], Any]
Timer = Callable[[Call, float], tuple[float, Any]]  # as `best_time`

LONG_ENOUGH = 1.5  # seconds; one such run already averages out noise and a cold start
MIN_RUNS = 3


def wait_until_idle(interval: float = 0.015, patience: float = 1.0) -> None:
    """Sleep until BLAS and OpenMP threads stop spinning, as they would slow the next contender."""
    deadline = time.perf_counter() + patience
    while time.perf_counter() < deadline:
        cpu_before = time.process_time()
        time.sleep(interval)
        if time.process_time() - cpu_before < interval / 5:
            return


def time_once(call: Call) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call: Call, budget: float = 0.25) -> tuple[float, Any]:
    """The fastest of the runs that fill `budget` seconds, and the last run's result."""
    wait_until_idle()
    best, spent, runs = float("inf"), 0.0, 0
    while True:
        seconds, result = time_once(call)
        best, spent, runs = min(best, seconds), spent + seconds, runs + 1
        if spent >= (budget if runs >= MIN_RUNS else LONG_ENOUGH):
            return best, result


def mean_time(call: Call, budget: float, before: Call = lambda: None) -> tuple[float, Any]:
    """The mean of the runs that fill `budget` seconds after a first one. `before` is not timed."""
    call()
    start, spent, runs = time.perf_counter(), 0.0, 0
    while runs < MIN_RUNS or time.perf_counter() - start < budget:
        before()
        seconds, result = time_once(call)
        spent, runs = spent + seconds, runs + 1
    return spent / runs, result
