"""Every other public call, on shapes and forms drawn from `--seed`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bench.results import Outcome, Row, Target
from bench.runner import Runner, Section
from bench.sections import sweep_estimators, sweep_functions
from bench.sections.sweep_functions import COLUMN, Entry
from bench.sections.sweep_samples import FORMS, SIZES, Sample, draw

ENTRIES = sweep_functions.ENTRIES | sweep_estimators.ENTRIES
BUDGET = 0.02  # seconds of repeats for each call; there are hundreds
# On a shared machine a time can double from one budget to the next, so close races are run again.
CLOSE, RACES = 1.5, 4


def _deal(seed: int) -> Iterator[tuple[str, Sample, list[str]]]:
    """One sample of each form in each size, with the calls dealt out among a size's samples."""
    rng = np.random.default_rng(seed)
    for size in SIZES:
        hands = np.array_split(rng.permutation(list(ENTRIES)), len(FORMS))
        for form, calls in zip(FORMS, hands, strict=True):
            yield size, draw(size, form, rng), sorted(calls)


def _row(runner: Runner, case: str, entry: Entry, sample: Sample) -> Row | None:
    try:
        prepared = entry(sample)
    except Exception as exception:  # Preparing a prediction fits a model, which can fail too.
        return Row(case, "-", None, {COLUMN: Outcome.of_exception(exception)})
    if prepared is None:
        return None
    details, comparison = prepared
    name = f"{case}, {details}".rstrip(", ")
    # Each has a key of its own, or the baseline's first time would be reused.
    races = (runner.compare(f"sweep {sample.seed}.{k}", name, comparison) for k in range(RACES))
    first = next(races)
    return _best_of([first, *races]) if 0 < (first.ratio(COLUMN) or 0) < CLOSE else first


def _best_of(rows: list[Row]) -> Row:
    """Each side's best time, or the first fault."""
    theirs = min(rows, key=lambda row: row.baseline_seconds or 0)
    ours = min(rows, key=lambda row: row.outcomes[COLUMN].seconds or 0)
    return replace(theirs, outcomes=ours.outcomes)


def _rows(runner: Runner) -> Iterator[Row]:
    runner = runner.with_budget(BUDGET)
    for size, sample, calls in _deal(runner.options.seed):
        for call in calls:
            case = f"{call}, {size}: {sample.name}"
            selected = sample.available and runner.wants(case)
            if selected and (row := _row(runner, case, ENTRIES[call], sample)):
                yield row


SECTION = Section(
    "Every other call",
    "Each public function and estimator method against the NumPy or scikit-learn line it replaces, "
    "once in each of five sizes, on shapes and forms drawn at random. The slowest come first.",
    {COLUMN: Target(3, 1)},
    lambda runner: sorted(_rows(runner), key=lambda row: row.ratio(COLUMN) or 0),
)
