"""Run the chosen sections, or load saved ones, and report them."""

import sys
import warnings

from bench import machine, report
from bench.options import Options
from bench.results import Results, Table
from bench.runner import Runner, Section
from bench.sections import FULL, QUICK


def main(options: Options) -> int:
    if options.show:
        if missing := [str(path) for path in options.show if not path.is_file()]:
            sys.exit(f"No saved results at {', '.join(missing)}.")
        results = Results.load(options.show)
        print(report.environment(results.environment))
        for table in results.tables:
            print(report.table(table))
    else:
        results = measure(options)
    if not results.tables:
        sys.exit("No case was selected.")
    print(report.summary(results.tables))
    if options.chart:
        from bench import chart

        chart.draw(results, options.chart)
    return int(any(table.has_faults() for table in results.tables))


def choose_sections(options: Options) -> list[Section]:
    if unknown := [name for name in options.only if name not in FULL]:
        sys.exit(f"Unknown section {', '.join(unknown)}. Choose from: {', '.join(FULL)}.")
    if options.only:
        return [FULL[name] for name in options.only]
    return list(FULL.values()) if options.full else QUICK


def measure(options: Options) -> Results:
    sections = choose_sections(options)
    warnings.simplefilter("ignore")  # Results are checked, so convergence warnings add nothing.
    results = Results(machine.describe(options), [])
    print(report.environment(results.environment), flush=True)
    runner = Runner(options)
    for section in sections:
        table = Table(section.title, section.about, section.targets, list(section.rows(runner)))
        if table.rows:
            results.tables.append(table)
            print(report.table(table), flush=True)
        if options.json:
            results.save(options.json)
    return results
