"""A logistic fit on two Dask worker processes."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bench import peers
from bench.datasets import Dataset, gaussian
from bench.machine import version
from bench.problem import Problem
from bench.race import Race
from bench.results import Row, Target
from bench.runner import Runner, Section
from bench.sections.optimum import fit_estimator

WORKERS = 2
BLOCKS = 8
MAX_SLOWDOWN = 3  # against the same fit in memory


def _published_problem(address: str) -> Problem:
    from distributed import Client

    client = Client(address)
    return Problem(client.get_dataset("X"), client.get_dataset("y"))


def _start_cluster(threads: int) -> Any:
    from distributed import LocalCluster

    environment = dict(os.environ)
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=max(1, threads // WORKERS),
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        env={"PYTHONWARNINGS": "ignore"},
        silence_logs=logging.CRITICAL,
    )
    os.environ.update(environment)  # Dask leaves its workers' thread limits set in this process.
    return cluster


def _spread(client: Any, array: np.ndarray) -> Any:
    """A Dask array whose blocks are already on the workers."""
    import dask.array as da

    blocks = np.array_split(array, BLOCKS)
    placed = zip(client.scatter(blocks, hash=False), blocks, strict=True)
    parts = [da.from_delayed(future, block.shape, block.dtype) for future, block in placed]
    return da.concatenate(parts).persist()


def _race_on_cluster(runner: Runner, data: Dataset) -> Row:
    from distributed import Client

    problem = Problem(data.X, data.y)
    with _start_cluster(runner.options.threads) as cluster, Client(cluster) as client:
        X, y = _spread(client, data.X), _spread(client, data.y)
        client.publish_dataset(X=X, y=y)
        ours = {
            "on Dask": partial(fit_estimator, Problem(X, y)),
            "in memory": partial(fit_estimator, problem),
        }
        remote = partial(_published_problem, cluster.scheduler_address)
        race = Race(problem, peers.DASK, ours, remote, search_limit=35)
        return race.run(runner, "dask", data.name)


def _with_slowdown(row: Row) -> Row:
    on_dask, in_memory = (outcome.seconds for outcome in row.outcomes.values())
    if not (on_dask and in_memory):
        return row
    slowdown = on_dask / in_memory
    note = f"{row.note}. gdfast takes {slowdown:.1f} times as long on Dask as in memory"
    missed = "the limit on time against memory" if slowdown > MAX_SLOWDOWN else ""
    return replace(row, note=f"{note} (target: at most {MAX_SLOWDOWN})", missed=missed)


def _rows(runner: Runner) -> Iterator[Row]:
    if not version("distributed"):
        yield Row("all cases", "-", None, {}, "dask.distributed is not installed")
        return
    for data in runner.datasets([gaussian(2_000_000, 50, "logistic")]):
        yield _with_slowdown(_race_on_cluster(runner, data))


SECTION = Section(
    "Logistic fit on Dask",
    f"`LogisticRegression` on {BLOCKS} blocks held by {WORKERS} local worker processes, against "
    "dask-ml's fastest solver at the loosest tolerance that comes within 1e-6 of the optimum.",
    {"on Dask": Target(10), "in memory": Target()},
    _rows,
)
