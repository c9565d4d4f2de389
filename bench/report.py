"""Results as Markdown."""

from bench.results import Row, Table


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{_three_digits(seconds / size)} {unit}"
    return f"{_three_digits(seconds * 1e6)} us"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{_three_digits(ratio)}x"


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def environment(facts: dict[str, str]) -> str:
    return "# gdfast benchmark\n\n" + "".join(f"- {key}: {facts[key]}\n" for key in facts)


def table(results: Table) -> str:
    header = ["case", "baseline", "its time"]
    for column in results.targets:
        header += [column, "speed-up"]
    body = [_cells(row, results) for row in results.rows]
    grid = _grid([*header, "error"], body)
    notes = "".join(f"- {note}\n" for row in results.rows for note in _notes(row))
    verdicts = _grid(["call", *_VERDICT_HEADER], _verdicts(results))
    parts = [f"## {results.title}\n", f"{results.about}\n", grid, notes, verdicts]
    return "\n".join(part for part in parts if part)


def summary(tables: list[Table]) -> str:
    body = [[results.title, *line] for results in tables for line in _verdicts(results)]
    ending = (
        "Some calls FAILED or disagreed with their baseline; their timings are left out."
        if any(results.has_faults() for results in tables)
        else "Every result passed its check."
    )
    return f"## Summary\n\n{_grid(['work', 'call', *_VERDICT_HEADER], body)}\n{ending}"


def _cells(row: Row, results: Table) -> list[str]:
    cells = [row.case, row.baseline, duration(row.baseline_seconds)]
    for column in results.targets:
        outcome = row.outcomes.get(column)
        if outcome is None:
            cells += ["", ""]
        else:
            time = "FAILED" if outcome.fault else duration(outcome.seconds)
            cells += [time, times(row.ratio(column))]
    errors = [outcome.error for outcome in row.outcomes.values() if outcome.error is not None]
    return [*cells, f"{max(errors):.0e}" if errors and max(errors) else "0" if errors else "-"]


def _notes(row: Row) -> list[str]:
    notes = [f"{row.case}: {row.note}"] if row.note else []
    for column, outcome in row.outcomes.items():
        if outcome.fault:
            notes.append(f"{row.case}, {column} FAILED: {outcome.fault.splitlines()[0]}")
    return notes


_VERDICT_HEADER = ["geometric mean", "target", "worst case", "target", "verdict"]


def _verdicts(results: Table) -> list[list[str]]:
    lines = []
    for column, target in results.targets.items():
        ratios = results.ratios(column)
        mean, worst = (results.mean(column), min(ratios)) if ratios else (None, None)
        misses = [row.missed for row in results.rows if row.missed and target.mean]
        if mean and target.mean and mean < target.mean:
            misses.append("the mean")
        if worst and target.worst and worst < target.worst:
            short = sum(ratio < target.worst for ratio in ratios)
            misses.append(f"the floor in {short} of {len(ratios)} cases")
        verdict = ["MISSED " + ", ".join(misses)] if misses else []
        if faults := results.faults(column):
            verdict.append(f"{faults} FAILED")
        if not verdict:
            verdict = ["not measured" if not ratios else "met" if target.mean else "no target"]
        figures = map(times, (mean, target.mean, worst, target.worst))
        lines.append([column, *figures, "; ".join(verdict)])
    return lines


def _grid(header: list[str], body: list[list[str]]) -> str:
    """A Markdown table, padded so that it also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [header, ["-" * width for width in widths], *body]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)
