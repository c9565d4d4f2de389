"""Fits on a real cluster of two worker processes."""

import gc
import logging
import os
import pickle
import signal
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster, get_task_stream, wait
from sklearn.base import clone
from support import (
    LINEAR,
    LOGISTIC,
    assert_close,
    assert_identical_fits,
    assert_same_fit,
    ctrl_c_after,
    some_weights,
)

import gdfast
from _gdfast import cpu
from gdfast._data import schedulers
from gdfast._inputs import read
from gdfast._losses import SQUARED


@pytest.fixture(scope="module", autouse=True)
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def rounds(monkeypatch):
    """The keys that each round brought back."""
    made, run = [], schedulers.Cluster.run

    def record(self, tasks, keys):
        made.append(keys)
        return run(self, tasks, keys)

    monkeypatch.setattr(schedulers.Cluster, "run", record)
    return made


def spread(array, rows=(150, 0, 1, 99, 50, 100)):
    return da.from_array(array, chunks=(rows, -1)[: array.ndim])


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("model", [LINEAR, LOGISTIC], ids=str)
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array], ids=["dense", "sparse"])
def test_passed_rates_give_the_results_of_memory(model, kind):
    X, y = model.sparse_data(400, 8)
    lazy, weights = (spread(X).map_blocks(kind).persist(), spread(y, 70)), some_weights(400)
    options = {"alpha": 0.1, "lambda_": 2.0, "sample_weight": weights}
    descend = model.fast.gradient_descent
    fit = descend(*lazy, iters=8, **options)
    assert_same_fit(fit, descend(X, y, iters=8, **options))
    assert_close(model.fast.predict(lazy[0], *fit).compute(), model.fast.predict(X, *fit))

    options |= {"alpha": lambda update: 0.1 / (1 + update), "epochs": 2, "order": "cyclic"}
    descend = model.fast.stochastic_gradient_descent
    assert_same_fit(descend(*lazy, **options), descend(X, y, **options))


def test_default_fits_reach_the_minimum_and_gather_no_rows(client, monkeypatch):
    X, y = LOGISTIC.raw_data(20_000)
    lazy = spread(X, 5000), spread(np.where(y, "yes", "no"), 7000)
    sizes, gather = [], client.gather

    def measured(futures):
        results = gather(futures)
        sizes.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(client, "gather", measured)
    for estimator, truth, labels in [
        (gdfast.LogisticRegression(class_weight="balanced"), np.where(y, "yes", "no"), lazy[1]),
        (gdfast.Ridge(), y, spread(y, 7000)),
    ]:
        expected = clone(estimator).fit(X, truth)
        model = estimator.fit(lazy[0], labels)
        assert model.loss_curve_[-1] == pytest.approx(expected.loss_curve_[-1], rel=1e-6)
    assert 0 < max(sizes) < len(y)


def test_the_scheduler_changes_no_bit():
    X, y = LOGISTIC.data(400)
    arguments = spread(X, 20), spread(y, 20), None, None, 0.1, 1
    for descend in (gdfast.logistic.gradient_descent, gdfast.logistic.stochastic_gradient_descent):
        on_cluster = descend(*arguments)
        with dask.config.set(scheduler="threads"):
            assert_identical_fits(descend(*arguments), on_cluster)


def test_parquet_is_read_once(client, tmp_path):
    X, y = LOGISTIC.data(400)
    table = pd.DataFrame(X, columns=list("abc")).assign(y=y > 0)
    dd.from_pandas(table, 4).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    with get_task_stream(client) as stream:
        fit = gdfast.logistic.gradient_descent(lazy[list("abc")], lazy["y"], alpha=0.2, iters=5)
    assert_same_fit(fit, gdfast.logistic.gradient_descent(X, y, alpha=0.2, iters=5))
    keys = [task["key"] for task in stream.data]
    assert any("gdfast" not in str(key) for key in keys)
    assert len(keys) == len(set(keys))


def test_a_round_has_one_task_for_each_worker_and_linear_descent_needs_few(rounds):
    X, y = LINEAR.data(400)
    lazy = spread(X, 25).persist(), spread(y, 25).persist()
    wait(lazy)
    assert_close(gdfast.gradient_descent(*lazy, iters=1000), gdfast.gradient_descent(X, y))
    assert len(rounds) <= 16
    assert max(map(len, rounds[1:])) <= 2


def test_a_task_uses_one_thread_unless_told(client):
    X, y = LINEAR.data(400)
    for passed, used in ((None, 1), (3, 3 if cpu.has_openmp else 1)):
        data = read(spread(X), y, None, SQUARED, passed)
        places = data.map(lambda block: (block.n_threads, os.getpid()))
        assert {threads for threads, _ in places} == {used}
        assert {pid for _, pid in places} <= set(client.run(os.getpid).values())


def test_a_chunk_at_an_odd_address_is_copied_only_once():
    def misaligned(chunk):
        return np.frombuffer(b"." + chunk.tobytes(), offset=1).reshape(chunk.shape)

    X, y = LINEAR.data(400)
    data = read(spread(X, 200).map_blocks(misaligned, meta=X[:0]), y, None, SQUARED)
    first, second = (data.map(lambda block: block.X.ctypes.data) for _ in range(2))
    assert first == second
    assert all(address % 8 == 0 for address in first)
    assert_close(data.sum(lambda block: block.X.sum(axis=0)), X.sum(axis=0))


def test_a_long_y_in_memory_is_sent_without_complaint():
    X, y = da.ones((1_500_000, 1), chunks=500_000), np.full(1_500_000, 3.0)
    assert gdfast.linear.compute_cost(X, y, [1.0], 0.0) == 2


def test_a_bad_value_has_its_row_in_the_whole():
    X, y = LINEAR.data(400)
    X[[260, 399], 1] = np.nan
    with pytest.raises(ValueError, match=r"X contains NaN .* at row 260, column 1"):
        gdfast.linear.gradient_descent(spread(X), spread(y), alpha=0.1, iters=3)


def test_ctrl_c_stops_a_fit_and_nothing_stays_on_the_workers(client):
    X, y = LOGISTIC.data(400)
    with ctrl_c_after(0.5), pytest.raises(KeyboardInterrupt):
        gdfast.logistic.gradient_descent(spread(X), y, alpha=0.1, iters=10**6)
    gc.collect()
    eventually(lambda: not any("gdfast" in str(key) for key in client.who_has()))
    assert gdfast.logistic.compute_cost(spread(X), y, np.zeros(3), 0.0) == pytest.approx(np.log(2))


@pytest.mark.parametrize("spoilt", ["X", "y", "sample_weight"])
def test_a_failed_fit_leaves_nothing_on_the_workers_while_its_error_is_held(client, spoilt):
    X, y = LOGISTIC.data(400)
    arguments = {"X": X, "y": y, "sample_weight": np.ones(400)}
    arguments[spoilt][260] = np.nan
    before = set(client.who_has())
    with pytest.raises(ValueError, match="row 260") as held:
        gdfast.LogisticRegression().fit(**{name: spread(a) for name, a in arguments.items()})
    eventually(lambda: set(client.who_has()) <= before)
    assert held.tb is not None


def test_fits_that_are_tasks_do_not_wait_for_their_own_threads(client):
    X, y = LINEAR.data(400)

    def fit(chunk):
        return gdfast.Ridge().fit(da.from_array(X, chunks=(chunk, -1)), y).coef_

    for future in client.map(fit, [100, 200]):
        assert_close(future.result(timeout=30), gdfast.Ridge().fit(X, y).coef_)


@pytest.mark.parametrize("name", ["gradient_descent", "stochastic_gradient_descent"])
def test_a_worker_lost_mid_fit_changes_nothing(client, name):
    X, y = LOGISTIC.data(400)
    descend = getattr(gdfast.logistic, name)
    arguments, lost = (spread(X, 50).persist(), y, None, None, 0.1, 5), []

    def lose_a_worker(fit):
        if fit.n_iter == 2:
            holdings = client.has_what()
            lost.append(max(holdings, key=lambda address: len(holdings[address])))
            os.kill(client.run(os.getpid)[lost[0]], signal.SIGKILL)

    assert_identical_fits(descend(*arguments, callback=lose_a_worker), descend(*arguments))
    assert lost[0] not in client.nthreads()
    client.wait_for_workers(2, timeout=30)
