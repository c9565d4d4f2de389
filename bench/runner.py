"""Time gdfast beside a baseline on one case."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial

from bench.checks import Check, Digest
from bench.datasets import Dataset, Source
from bench.options import Options
from bench.results import Outcome, Row, Target
from bench.store import Baseline, Store, by_speed
from bench.timing import Call, Timer, best_time


@dataclass(frozen=True)
class Section:
    title: str
    about: str
    targets: dict[str, Target]
    rows: Callable[["Runner"], Iterable[Row]]


@dataclass(frozen=True)
class Comparison:
    """gdfast's calls by column, and the forms of the baseline, of which the fastest counts."""

    ours: Mapping[str, Call]
    baselines: Mapping[str, Call]
    check: Check


class Runner:
    def __init__(self, options: Options, budget: float = 0.25) -> None:
        self.options = options
        self.budget = budget
        self.timer: Timer = best_time
        self.store = Store(options.baselines, options.threads)

    def with_budget(self, budget: float) -> "Runner":
        """The same runner, spending `budget` seconds on the repeats of each call."""
        runner = copy(self)
        runner.budget = budget
        return runner

    def timing(self, timer: Timer) -> "Runner":
        """The same runner, with another way to time each call."""
        runner = copy(self)
        runner.timer = timer
        return runner

    def wants(self, case: str) -> bool:
        return not self.options.case or any(text in case for text in self.options.case)

    def datasets(self, sources: Iterable[Source]) -> Iterator[Dataset]:
        """Load, one at a time, the data sets that are selected and at hand."""
        for source in sources:
            if self.wants(source.name) and (self.options.data or not source.needs_directory):
                yield Dataset(source.name, *source.load(self.options.data))

    def compare(self, section: str, case: str, comparison: Comparison) -> Row:
        check = comparison.check
        baseline = self.fastest(f"{section} | {case}", comparison.baselines, check)
        outcomes = {
            column: self.outcome(call, check, baseline.expected)
            for column, call in comparison.ours.items()
        }
        return Row(case, baseline.name, baseline.seconds, outcomes)

    def fastest(self, key: str, forms: Mapping[str, Call], check: Check) -> Baseline:
        def measure(name: str) -> Baseline:
            seconds, result = self.timer(forms[name], self.budget)
            return Baseline(name, seconds, check.digest(result))

        best = by_speed([self.store.fetch(key, name, partial(measure, name)) for name in forms])[0]
        return self.store.put(key, measure(best.name)) if self.options.retime else best

    def outcome(self, call: Call, check: Check, expected: Digest) -> Outcome:
        try:
            seconds, result = self.timer(call, self.budget)
            error = check.error(result, expected)
        except Exception as exception:  # One broken call should not cost the whole report.
            return Outcome.of_exception(exception)
        if error <= check.tolerance:
            return Outcome(seconds, error)
        return Outcome(fault=f"off by {error:.1e}, where {check.tolerance:.0e} is allowed")
