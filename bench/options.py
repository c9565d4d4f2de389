"""The command line. It imports no numerical library, so thread limits can still be set."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    full: bool
    only: list[str]
    case: list[str]
    data: Path | None
    seed: int
    threads: int
    baselines: Path | None
    retime: bool
    json: Path | None
    show: list[Path]
    chart: Path | None


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parse_options() -> Options:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Time gdfast beside what it replaces, and check that the results agree. "
        "With no options: a short run on real data against gdfast.reference.",
        epilog="The exit status is 1 if a call fails or a result disagrees; a missed speed target "
        "is only reported. Set GDFAST_SIMD to time one instruction set.",
    )
    add = parser.add_argument
    add("--full", action="store_true", help="run every section of the full report")
    add("--only", nargs="+", default=[], metavar="SECTION", help="run these sections of it")
    add("--case", nargs="+", default=[], metavar="TEXT", help="run cases whose name has any TEXT")
    add("--data", type=Path, metavar="DIR", help="real data sets; see bench/datasets.py")
    add("--seed", type=int, default=0, help="draws the shapes of the sweep")
    add("--threads", type=int, default=usable_cores(), metavar="N", help="limit for both sides")
    add("--baselines", type=Path, metavar="FILE", help="store baseline timings, and reuse them")
    add("--retime", action="store_true", help="time each case's fastest stored baseline again")
    add("--json", type=Path, metavar="FILE", help="save the results")
    add("--show", nargs="+", default=[], type=Path, metavar="FILE", help="report saved results")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios, as .png or .svg")
    options = Options(**vars(parser.parse_args()))
    if options.threads < 1:
        parser.error("--threads must be at least 1")
    if options.data and not options.data.is_dir():
        parser.error(f"--data: {options.data} is not a directory")
    if options.retime and not options.baselines:
        parser.error("--retime needs --baselines")
    if options.chart and not (options.full or options.only or options.show):
        parser.error("--chart draws the full report: add --full, --only or --show")
    return options
