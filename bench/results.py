"""What a run measured, as plain values that can be saved and merged."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any


@dataclass(frozen=True)
class Target:
    """The speed-ups to reach: as a geometric mean, and in the worst case."""

    mean: float | None = None
    worst: float | None = None


@dataclass(frozen=True)
class Outcome:
    """A gdfast timing, or the `fault` that keeps it from counting."""

    seconds: float | None = None
    error: float | None = None
    fault: str = ""

    @classmethod
    def of_exception(cls, exception: Exception) -> "Outcome":
        return cls(fault=f"{type(exception).__name__}: {exception}")


@dataclass(frozen=True)
class Row:
    case: str
    baseline: str
    baseline_seconds: float | None
    outcomes: dict[str, Outcome]
    note: str = ""
    missed: str = ""  # a target of this row alone that it did not meet

    def ratio(self, column: str) -> float | None:
        outcome = self.outcomes.get(column)
        if outcome and outcome.seconds and self.baseline_seconds:
            return self.baseline_seconds / outcome.seconds
        return None


@dataclass
class Table:
    """One section. `targets` names its columns, which are ways of calling gdfast."""

    title: str
    about: str
    targets: dict[str, Target]
    rows: list[Row] = field(default_factory=list)

    def ratios(self, column: str) -> list[float]:
        return [ratio for row in self.rows if (ratio := row.ratio(column))]

    def mean(self, column: str) -> float:
        return geometric_mean(self.ratios(column))

    def faults(self, column: str) -> int:
        return sum(bool(row.outcomes.get(column, Outcome()).fault) for row in self.rows)

    def has_faults(self) -> bool:
        return any(self.faults(column) for column in self.targets)


@dataclass
class Results:
    environment: dict[str, str]
    tables: list[Table]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def load(cls, paths: list[Path]) -> "Results":
        """Merge saved runs. Where several have the same case, the last one counts."""
        runs = [json.loads(path.read_text()) for path in paths]
        tables: dict[str, Table] = {}
        for saved in (table for run in runs for table in run["tables"]):
            table = _load_table(saved)
            earlier = tables[table.title].rows if table.title in tables else []
            table.rows = list({row.case: row for row in earlier + table.rows}.values())
            tables[table.title] = table
        # Runs under different conditions must not pass for one, so every value is shown.
        environment = {
            key: " / ".join(dict.fromkeys(run["environment"].get(key, "unknown") for run in runs))
            for key in runs[-1]["environment"]
        }
        return cls(environment, list(tables.values()))


def _load_table(saved: dict[str, Any]) -> Table:
    targets = {column: Target(**target) for column, target in saved["targets"].items()}
    rows = [
        Row(**row | {"outcomes": {name: Outcome(**o) for name, o in row["outcomes"].items()}})
        for row in saved["rows"]
    ]
    return Table(saved["title"], saved["about"], targets, rows)
