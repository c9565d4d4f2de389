"""The hardware and software behind a set of figures."""

import contextlib
import io
import platform
import re
from importlib import metadata
from pathlib import Path

from threadpoolctl import threadpool_info

import gdfast
from bench.options import Options, usable_cores


def version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def describe(options: Options) -> dict[str, str]:
    blas = {
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')})"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    facts = {
        "Machine": f"{_processor()}, {usable_cores()} cores, {platform.system()}",
        "Threads": f"{options.threads}, for gdfast and the baselines alike",
        "gdfast": _gdfast_configuration(),
        "Software": f"Python {platform.python_version()}, "
        + _versions(["numpy", "scipy", "scikit-learn"]),
        "BLAS": ", ".join(sorted(blas)) or "unknown",
    }
    if options.full or options.only:
        lines = Path(__file__).with_name("peers.txt").read_text().splitlines()
        facts["Peers"] = _versions([line for line in lines if not line.startswith("#")])
        facts["Real data"] = "included" if options.data else "left out (no --data)"
        stored = options.baselines and not options.retime
        facts["Baselines"] = "stored timings, where present" if stored else "timed side by side"
    return facts


def _versions(distributions: list[str]) -> str:
    return ", ".join(f"{name} {version(name) or 'not installed'}" for name in distributions)


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def _gdfast_configuration() -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        gdfast.show_config()
    return "; ".join(" ".join(line.split()) for line in printed.getvalue().splitlines() if line)
