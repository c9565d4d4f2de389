"""Data, comparisons and an independent optimiser, shared by the tests."""

import os
import signal
import subprocess
import sys
import textwrap
import tracemalloc
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit

import gdfast
from gdfast import reference

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real data sets are not present")

# How closely the kernels promise to follow the reference, by the type of the data.
TOLERANCE = {np.float64: 1e-10, np.float32: 1e-4}


@dataclass(frozen=True)
class Model:
    """One of gdfast's modules beside its reference."""

    name: str
    fast: ModuleType
    reference: ModuleType

    def __str__(self):
        return self.name

    def targets(self, X, seed=0):
        """Noisy targets that depend on every column, whatever its units."""
        rng = np.random.default_rng([seed, 1])
        signal = z_scores(X) @ rng.normal(size=X.shape[1]) / np.sqrt(X.shape[1]) + 0.5
        noisy = signal + rng.logistic(size=len(X))
        return noisy if self is LINEAR else (noisy > 0).astype(float)

    def data(self, n_rows=50, n_features=3, seed=0):
        """Rows of norm about 1, so that a rate of 0.2 is stable at any shape."""
        X, y = _generate(self, n_rows, n_features, seed)
        return X.copy(), y.copy()

    def sparse_data(self, n_rows=60, n_features=12, density=0.3, seed=0):
        """As ``data``, with most entries zero. ``X`` is a dense array."""
        X, _ = self.data(n_rows, n_features, seed)
        X[np.random.default_rng([seed, 2]).random(X.shape) >= density] = 0
        return X, self.targets(X, seed)

    def raw_data(self, n_rows=2000, seed=0):
        """Correlated columns from millionths to billions, a rare flag and an hour of timestamps."""
        rng = np.random.default_rng(seed)
        X = (rng.normal(size=(n_rows, 4)) + rng.normal(size=(n_rows, 1)) + 3) * [1e-6, 1, 1e3, 1e9]
        X = np.column_stack([X, rng.random(n_rows) < 0.05, timestamps(n_rows)])
        return X, self.targets(X, seed)


LINEAR = Model("linear", gdfast.linear, reference.linear)
LOGISTIC = Model("logistic", gdfast.logistic, reference.logistic)


@lru_cache(maxsize=8)
def _generate(model, n_rows, n_features, seed):
    X = np.random.default_rng(seed).uniform(-1, 1.5, (n_rows, n_features)) / n_features**0.5
    return X, model.targets(X, seed)


def timestamps(n_rows):
    return 1.7e9 + np.linspace(0, 3600, n_rows)


def z_scores(X):
    centred = X - X[0]
    centred -= centred.mean(axis=0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1)


def some_weights(n_rows):
    """Unequal weights, every fifth of them zero."""
    weights = np.random.default_rng(n_rows).uniform(2, 4, n_rows)
    weights[4::5] = 0
    return weights


def some_point(X, y):
    """A ``w`` and ``b`` of the shapes that suit the data."""
    rng = np.random.default_rng(7)
    outputs = () if np.shape(y)[1:] == (1,) else np.shape(y)[1:]
    return rng.normal(size=np.shape(X)[1:] + outputs), rng.normal(size=outputs)


def load_dataset(name):
    with np.load(DATA / f"{name}.npz") as file:
        y = file["y"].astype(float)
        if "X" in file:
            return file["X"].astype(float), y
        structure = file["data"].astype(float), file["indices"], file["indptr"]
        return scipy.sparse.csr_array(structure, shape=tuple(file["shape"])), y


def descend(module, method, X, y, *, count=None, **options):
    """Batch or stochastic descent through one call; ``count`` is ``iters`` or ``epochs``."""
    if method == "batch":
        return module.gradient_descent(X, y, iters=count, **options)
    return module.stochastic_gradient_descent(X, y, epochs=count, **options)


# Every way in for X and y, as ``call(module, X, y, w, b, **options)``.
CALLS = {
    "cost": lambda module, *arrays, **options: module.compute_cost(*arrays, **options),
    "gradient": lambda module, *arrays, **options: module.compute_gradient(*arrays, **options),
    "short_batch": lambda module, *arrays, **options: module.gradient_descent(
        *arrays, 0.2, 2, **options
    ),
    # Long enough for linear descent to prefer the Gram matrix.
    "long_batch": lambda module, *arrays, **options: module.gradient_descent(
        *arrays, 0.2, 40, **options
    ),
    "stochastic": lambda module, *arrays, **options: module.stochastic_gradient_descent(
        *arrays, 0.05, 2, **options
    ),
    "mini_batch": lambda module, *arrays, **options: module.stochastic_gradient_descent(
        *arrays, 0.05, 2, batch_size=7, **options
    ),
}


def flatten(*values):
    return np.concatenate([np.ravel(value) for value in values])


def assert_close(actual, expected, tolerance=1e-10, floor=0.0):
    """Equal in shape, and in value to ``tolerance`` of the largest entry or of ``floor``."""
    assert np.shape(actual) == np.shape(expected)
    assert np.asarray(actual).dtype == np.float64
    error = np.abs(np.subtract(actual, expected)).max(initial=0)
    assert error <= tolerance * np.abs(expected).max(initial=floor) < np.inf


def assert_same_point(actual, expected, tolerance=1e-10):
    """Two ``(w, b)`` pairs agree to ``tolerance`` of the largest parameter."""
    largest = np.abs(flatten(*expected)).max()
    for actual_part, expected_part in zip(actual, expected, strict=True):
        assert_close(actual_part, expected_part, tolerance, floor=largest)


def assert_same_fit(actual, expected, tolerance=1e-10, cost_at_zero=0.0):
    for name in ["n_iter", "status", "unit", "model", "lambda_", "fit_intercept", "is_weighted"]:
        assert getattr(actual, name) == getattr(expected, name)
    assert_same_point(actual, expected, tolerance)
    top_cost = np.max(expected.history, initial=cost_at_zero)
    for name in ["history", "cost", "initial_cost"]:
        assert_close(getattr(actual, name), getattr(expected, name), tolerance, floor=top_cost)
    assert (actual.path is None) == (expected.path is None)
    if expected.path is not None:
        paths = [(fit.path.w, fit.path.b) for fit in (actual, expected)]
        assert_same_point(*paths, tolerance)


def assert_identical_fits(actual, expected):
    assert_same_fit(actual, expected, tolerance=0)


def assert_matches_reference(model, X, y, tolerance=1e-10, *, calls=CALLS, clean=None, **options):
    """Every function of the model gives the reference's result.

    The reference gets ``clean``, a pair ``(X, y)``, where the input itself is in an odd form.
    """
    clean = clean or (X, y)
    w, b = some_point(*clean)
    cost_at_zero = model.reference.compute_cost(*clean, 0 * w, 0 * b)

    predict = "predict" if model is LINEAR else "predict_proba"
    expected = getattr(model.reference, predict)(clean[0], w, b)
    assert_close(getattr(model.fast, predict)(X, w, b), expected, tolerance)

    for name in calls:
        actual = CALLS[name](model.fast, X, y, w, b, **options)
        expected = CALLS[name](model.reference, *clean, w, b, **options)
        if name == "cost":
            assert_close(actual, expected, tolerance)
        elif name == "gradient":
            assert_same_point(actual, expected, tolerance)
        else:
            assert_same_fit(actual, expected, tolerance, cost_at_zero)


def optimal_cost(model, X, y, lambda_=0.0, sample_weight=None, fit_intercept=True):
    """The least cost, by Newton's method on standardised columns. It uses nothing of gdfast."""
    X = X.toarray() if scipy.sparse.issparse(X) else np.asarray(X, dtype=float)
    weight = np.ones(len(X)) if sample_weight is None else sample_weight
    if fit_intercept:
        X = np.column_stack([X - X.mean(axis=0), np.ones(len(X))])
    spread = np.sqrt(np.mean(X**2, axis=0))
    spread[spread == 0] = 1
    X, ridge = X / spread, lambda_ / spread**2
    if fit_intercept:
        ridge[-1] = 0

    def cost(theta):
        z = X @ theta
        losses = (z - y) ** 2 / 2 if model is LINEAR else np.logaddexp(0, z) - y * z
        return (weight @ losses + ridge @ theta**2 / 2) / weight.sum()

    theta = np.zeros(X.shape[1])
    for _ in range(100):
        mean = X @ theta if model is LINEAR else expit(X @ theta)
        curvature = weight if model is LINEAR else weight * mean * (1 - mean)
        gradient = X.T @ (weight * (mean - y)) + ridge * theta
        hessian = (X.T * curvature) @ X + np.diag(ridge)
        unit = 1 / np.sqrt(np.maximum(hessian.diagonal(), 1e-100))
        step = unit * np.linalg.lstsq(unit * hessian * unit[:, None], unit * gradient, 1e-13)[0]
        current = cost(theta)
        if gradient @ step / weight.sum() <= 1e-13 * current:
            return current
        while cost(theta - step) > current:
            step /= 2
        theta -= step
    raise AssertionError("Newton's method found no minimum")


def assert_at_minimum(model, fit, X, y, within, best=None, **objective):
    """The run says it converged, and its point's true cost is the least to ``within``."""
    if best is None:
        best = optimal_cost(model, X, y, **objective)
    objective.pop("fit_intercept", None)
    cost = model.reference.compute_cost(X, y, fit.w, fit.b, **objective)
    assert fit.status == "converged"
    assert cost == pytest.approx(best, rel=within, abs=0)
    assert fit.cost == pytest.approx(cost, rel=max(within / 100, 1e-9), abs=0)


def peak_memory(call):
    """The most bytes that Python and NumPy held at once during the call."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@contextmanager
def ctrl_c_after(seconds):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, previous)


def run_python(source, **environment):
    """Run a script in a new interpreter and return what it prints."""
    finished = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.strip()


def assert_same_array(actual, expected, **tolerances):
    """`assert_allclose`, without its broadcasting."""
    assert np.shape(actual) == np.shape(expected)
    assert np.asarray(actual).dtype == np.asarray(expected).dtype
    np.testing.assert_allclose(actual, expected, **tolerances)
