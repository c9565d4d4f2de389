"""A peer in its own process, where it can be stopped mid-fit and its threads disturb nobody."""

import multiprocessing
import os
import warnings
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from bench.blas import serial_scipy_blas
from bench.peers import Parameters, Peer
from bench.problem import Problem
from bench.timing import best_time, time_once, wait_until_idle

START_LIMIT = 120.0  # seconds, for imports and just-in-time compilation

# A problem, or a function that gets hold of one inside the worker.
ProblemSource = Problem | Callable[[], Problem]


class PeerError(Exception):
    """The peer raised or crashed."""


class Worker:
    def __init__(self, peer: Peer, problem: ProblemSource) -> None:
        context = _process_context()
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, peer, problem), daemon=True)
        self._process.start()
        far_end.close()

    def wait_until_ready(self) -> None:
        self._receive(START_LIMIT)

    def fit(
        self, tol: float, limit: float | None, repeat: bool = False
    ) -> tuple[float, Parameters]:
        """The time and result of a fit. After a `TimeoutError` the worker can only be closed."""
        wait_until_idle()
        self._pipe.send((tol, repeat))
        answer = self._receive(limit)
        self._receive(None)  # The worker's threads have gone to sleep.
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _receive(self, limit: float | None) -> Any:
        if not self._pipe.poll(limit):
            raise TimeoutError
        try:
            message = self._pipe.recv()
        except EOFError:
            raise PeerError("crashed") from None
        if isinstance(message, PeerError):
            raise message
        return message


def _process_context() -> Any:
    """A fork server where there is one: it imports scikit-learn once for all workers."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    return context


def _serve(pipe: Connection, peer: Peer, source: ProblemSource) -> None:
    warnings.simplefilter("ignore")
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # Some peers print from C, which would land in the report.
        os.dup2(nowhere, stream)
    try:
        serial_scipy_blas()
        solve = peer.solver()
        problem = source if isinstance(source, Problem) else source()
        if peer.compiles:
            solve(problem.thinned(200), peer.first_tol)
        while True:
            wait_until_idle()
            pipe.send(None)
            tol, repeat = pipe.recv()
            pipe.send((best_time if repeat else time_once)(partial(solve, problem, tol)))
    except Exception as exception:
        pipe.send(PeerError(f"{type(exception).__name__}: {exception}".splitlines()[0][:80]))
