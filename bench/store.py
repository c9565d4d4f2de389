"""Baseline timings kept between runs, so that timing gdfast again takes seconds."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.checks import Digest


@dataclass(frozen=True)
class Baseline:
    """A rival's time and result; with no time, `note` says why."""

    name: str
    seconds: float | None = None
    expected: Digest = field(default_factory=list)
    tol: float | None = None
    note: str = ""


class Store:
    """Every entry is written at once, so an interrupted run resumes where it stopped."""

    def __init__(self, path: Path | None, threads: int) -> None:
        self._path = path
        self._prefix = f"{threads} threads"
        self._entries = json.loads(path.read_text()) if path and path.exists() else {}

    def fetch(self, key: str, name: str, measure: Callable[[], Baseline]) -> Baseline:
        entry = self._entries.get(self._full_key(key, name))
        return Baseline(**entry) if entry else self.put(key, measure())

    def put(self, key: str, baseline: Baseline) -> Baseline:
        self._entries[self._full_key(key, baseline.name)] = asdict(baseline)
        if self._path:
            draft = self._path.with_name(self._path.name + ".draft")
            draft.write_text(json.dumps(self._entries))
            draft.replace(self._path)
        return baseline

    def _full_key(self, key: str, name: str) -> str:
        return f"{self._prefix} | {key} | {name}"


def by_speed(baselines: list[Baseline]) -> list[Baseline]:
    return sorted(baselines, key=lambda baseline: baseline.seconds or float("inf"))
