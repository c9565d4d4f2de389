"""Memory maps: small ones are arrays, and large ones are read a block at a time."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import (
    LINEAR,
    LOGISTIC,
    assert_close,
    assert_identical_fits,
    assert_matches_reference,
    assert_same_fit,
    optimal_cost,
    peak_memory,
    run_python,
    some_weights,
)

import gdfast
from gdfast._data import memory
from gdfast._inputs import mapped

IN_STORED_ORDER = ["cost", "gradient", "short_batch", "long_batch"]


@pytest.fixture
def on_disk(tmp_path):
    def save(array):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    return save


@pytest.fixture(params=[100, 2000], ids=["no room for y", "room for y"])
def little_memory(monkeypatch, request):
    """Any map of more than 16 rows is too large."""
    monkeypatch.setattr(mapped, "BLOCK_BYTES", 1)
    monkeypatch.setattr(memory, "allowance", lambda: request.param)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_small_float_map_is_an_array(monkeypatch, on_disk, dtype):
    monkeypatch.setattr(mapped, "BLOCK_BYTES", 1)
    X, y = LOGISTIC.data(100)
    X, descend = X.astype(dtype), gdfast.logistic.stochastic_gradient_descent
    assert_identical_fits(
        descend(on_disk(X), on_disk(y), alpha=0.1, epochs=2), descend(X, y, alpha=0.1, epochs=2)
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ">f8", "i1", ">u2", "i8", "?", "g"])
def test_any_type_and_layout(little_memory, on_disk, model, dtype, order):
    X = np.random.default_rng(0).integers(0, 2, (70, 3)).astype(float)
    y = model.targets(X).round().clip(0, 9)
    stored = on_disk(X.astype(dtype, order)), on_disk(y.astype(dtype))
    clean = X, stored[1].astype(float).view(np.ndarray)
    weights = on_disk(some_weights(70).astype(">f4"))
    assert_matches_reference(
        model, *stored, calls=IN_STORED_ORDER, clean=clean, sample_weight=weights
    )


@pytest.mark.parametrize("view", [np.s_[::-2, 1:], np.s_[:, 0]], ids=["strided", "flat"])
def test_views_of_a_map(little_memory, on_disk, view):
    X, y = LINEAR.data(100)
    y = y[view[0]]
    assert_matches_reference(
        LINEAR, on_disk(X)[view], pd.Series(y), calls=IN_STORED_ORDER, clean=(X[view], y)
    )


@pytest.mark.parametrize("batch_size", [1, 6, 40, 200])
def test_cyclic_runs_do_not_depend_on_the_blocks(little_memory, on_disk, batch_size):
    X, y = LINEAR.data(100)
    options = {"alpha": 0.05, "epochs": 3, "order": "cyclic", "batch_size": batch_size}
    descend = gdfast.linear.stochastic_gradient_descent
    assert_same_fit(descend(on_disk(X), y, **options), descend(X, y, **options))


def test_a_shuffled_epoch_visits_each_row_once(little_memory, on_disk):
    # Each row of the identity moves its own weight halfway to 1.
    fit = gdfast.linear.stochastic_gradient_descent(
        on_disk(np.eye(70)), np.ones(70), alpha=0.5, epochs=2, fit_intercept=False
    )
    assert_close(fit.w, np.full(70, 0.75))


def test_results_too_large_for_memory_are_maps(little_memory, on_disk):
    X, _ = LINEAR.data(100)
    scaled, mean, std = gdfast.zscore_normalize_features(on_disk(X))
    assert isinstance(scaled, np.memmap)
    assert_close(scaled, (X - mean) / std)
    assert_close(std, X.std(axis=0))
    assert_close(gdfast.sigmoid(on_disk(X)), expit(X))


@pytest.mark.parametrize("name", ["X", "y", "sample_weight"])
def test_a_bad_value_has_its_row_in_the_file(little_memory, on_disk, name):
    X, y = LINEAR.data(100)
    arguments = {"X": X, "y": y, "sample_weight": np.ones(100)}
    arguments[name][[70, 90]] = np.nan
    with pytest.raises(ValueError, match=f"{name} contains NaN .* at row 70"):
        gdfast.linear.gradient_descent(
            **{name: on_disk(array) for name, array in arguments.items()}, alpha=0.1, iters=2
        )


def test_bad_shapes_and_types(little_memory, on_disk):
    X, y = LINEAR.data(100)
    for arguments, message in [
        ((on_disk(X), y[1:]), "X has 100 rows, but y has 99"),
        ((on_disk(X[:, :, None]), y), r"X must have shape .* \(100, 3, 1\)"),
        ((on_disk(X.astype(complex)), y), "X must hold real numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            gdfast.gradient_descent(*arguments)


def test_a_large_integer_map_is_never_converted_whole(on_disk):
    X, y = on_disk(np.ones((100_000, 100), np.int32)), np.ones(100_000)
    assert peak_memory(lambda: gdfast.gradient_descent(X, y, 0.001, 2)) < X.nbytes / 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
@pytest.mark.parametrize(("n_features", "dtype"), [(50, "f8"), (2, "f4"), (40, ">i4")])
def test_a_file_four_times_the_cap_on_memory(tmp_path, n_features, dtype):
    cap, row_bytes = 96 * 2**20, n_features * np.dtype(dtype).itemsize
    pattern = np.random.default_rng(0).integers(-2, 3, (2**14, n_features)).astype(float)
    labels, repeats = LOGISTIC.targets(pattern), -(-4 * cap // (row_bytes * len(pattern)))
    for name, part in (("X", pattern.astype(dtype)), ("y", labels.astype(np.int8))):
        with open(tmp_path / name, "wb") as file:
            file.writelines([part.tobytes()] * repeats)
    script = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_DATA, ({cap}, {cap}))
        import numpy as np
        from gdfast import logistic
        X = np.memmap(r"{tmp_path}/X", "{dtype}", "r").reshape(-1, {n_features})
        y = np.memmap(r"{tmp_path}/y", "i1", "r")
        print(logistic.gradient_descent(X, y, alpha=0.5, iters=2).cost)
        print(logistic.stochastic_gradient_descent(X, y, alpha=1e-4, epochs=1).cost)
        print(logistic.gradient_descent(X, y).cost)
    """
    try:
        output = run_python(script, OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="2")
    finally:
        (tmp_path / "X").unlink()
    batch, stochastic, default = map(float, output.split())
    descend = gdfast.reference.logistic.gradient_descent
    assert batch == pytest.approx(descend(pattern, labels, alpha=0.5, iters=2).cost, rel=1e-10)
    least = optimal_cost(LOGISTIC, pattern, labels)
    assert stochastic == pytest.approx(least, rel=0.01)
    assert default == pytest.approx(least, rel=1e-8)
