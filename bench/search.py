"""Time one peer at the loosest tolerance that brings it close enough to the optimum."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from bench.peers import Parameters, Peer
from bench.store import Baseline
from bench.timing import LONG_ENOUGH
from bench.worker import PeerError, ProblemSource, Worker

TIGHTEST_TOL, LOOSEST_TOL = 1e-14, 1e5


@dataclass(frozen=True)
class Search:
    problem: ProblemSource
    close_enough: Callable[[Parameters], bool]
    limit: float  # seconds for each peer

    def run(self, peer: Peer, lead: float) -> Baseline:
        """Tighter tolerances only take longer, so a fit well behind `lead` ends the search."""
        fit_limit = 1.5 * lead + 0.2
        timings: dict[float, float] = {}
        note, deadline = "never accurate enough", 0.0

        def suffices(tol: float) -> bool:
            seconds, fit = worker.fit(tol, min(fit_limit, max(deadline - time.monotonic(), 0.0)))
            if self.close_enough(fit):
                timings[tol] = seconds
            return tol in timings

        with closing(Worker(peer, self.problem)) as worker:
            try:
                worker.wait_until_ready()
                deadline = time.monotonic() + self.limit
                _walk_tolerances(suffices, peer.first_tol)
                if timings and timings[tol := max(timings)] < LONG_ENOUGH:
                    timings[tol] = min(timings[tol], worker.fit(tol, None, repeat=True)[0])
            except TimeoutError:
                out_of_time = time.monotonic() >= deadline
                note = f"no result in {self.limit:.0f} s" if out_of_time else "slower"
            except PeerError as error:
                note = f"failed ({error})"
        if not timings:
            return Baseline(peer.name, note=note)
        return Baseline(peer.name, timings[max(timings)], tol=max(timings))

    def retime(self, peer: Peer, tol: float) -> Baseline:
        with closing(Worker(peer, self.problem)) as worker:
            worker.wait_until_ready()
            seconds, fit = worker.fit(tol, None, repeat=True)
        if self.close_enough(fit):
            return Baseline(peer.name, seconds, tol=tol)
        return self.run(peer, lead=float("inf"))  # A randomised solver can fall short this time.


def _walk_tolerances(suffices: Callable[[float], bool], tol: float) -> None:
    """Step by decades to the loosest sufficient tolerance, then try half a decade looser."""
    if suffices(tol):
        while tol < LOOSEST_TOL and suffices(tol * 10):
            tol *= 10
    else:
        while not suffices(tol := tol / 10):
            if tol <= TIGHTEST_TOL:
                return
    suffices(tol * 3)
