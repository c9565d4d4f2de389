"""gdfast against whichever peer comes within 1e-6 of the optimum soonest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from bench.checks import Check, Digest
from bench.machine import version
from bench.peers import Peer
from bench.problem import Problem
from bench.report import duration
from bench.results import Row
from bench.runner import Runner
from bench.search import Search
from bench.store import Baseline, by_speed
from bench.timing import Call
from bench.worker import ProblemSource

ACCURACY = 1e-6


def optimum(runner: Runner, key: str, problem: Problem) -> Digest:
    def solve() -> Baseline:
        return Baseline("optimum", expected=[[problem.optimum()]])

    return runner.store.fetch(key, "optimum", solve).expected


@dataclass(frozen=True)
class Race:
    """Peers fit `remote` if there is one, and otherwise a copy of `problem`."""

    problem: Problem
    peers: Sequence[Peer]
    ours: Mapping[str, Call]
    remote: ProblemSource | None = None
    search_limit: float = 20.0

    def run(self, runner: Runner, section: str, case: str) -> Row:
        key = f"{section} | {case}"
        check = Check(ACCURACY, self.problem.objective, lower_is_fine=True)
        lowest = optimum(runner, key, self.problem)
        search = Search(
            self.remote or self.problem,
            lambda fit: check.error(fit, lowest) <= ACCURACY,
            self.search_limit,
        )
        entries: list[Baseline] = []
        for peer in self.peers:
            lead = min((entry.seconds for entry in entries if entry.seconds), default=float("inf"))
            if version(peer.distribution):
                entries.append(runner.store.fetch(key, peer.name, partial(search.run, peer, lead)))
            else:
                entries.append(Baseline(peer.name, note="not installed"))

        winner, *others = by_speed(entries)
        if runner.options.retime and winner.tol:
            peer = next(peer for peer in self.peers if peer.name == winner.name)
            winner = runner.store.put(key, search.retime(peer, winner.tol))
        outcomes = {name: runner.outcome(call, check, lowest) for name, call in self.ours.items()}
        if winner.seconds is None:
            return Row(case, "no peer arrived", None, outcomes, _standings([winner, *others]))
        name = f"{winner.name}, tol {winner.tol:.0e}"
        return Row(case, name, winner.seconds, outcomes, _standings(others))


def _standings(entries: list[Baseline]) -> str:
    names_by_result: dict[str, list[str]] = {}
    for entry in entries:
        names_by_result.setdefault(entry.note or duration(entry.seconds), []).append(entry.name)
    return "; ".join(f"{', '.join(names)}: {result}" for result, names in names_by_result.items())
