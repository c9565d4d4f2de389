"""Each public function beside the line it replaces.

An entry takes a sample and returns the call's description and its comparison.
"""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import lsqr
from sklearn.linear_model import LogisticRegression

import gdfast
from bench import numpy_loops
from bench.blas import with_serial_scipy_blas
from bench.checks import Check, parameters, parameters_and_history
from bench.datasets import LOSSES, Loss
from bench.problem import Problem
from bench.runner import Comparison
from bench.sections.sweep_samples import Sample
from bench.timing import Call

Case = tuple[str, Comparison]
Entry = Callable[[Sample], Case | None]  # None: the call does not take this kind of data

COLUMN = "gdfast"


def describe(y: np.ndarray, weights: np.ndarray | None = None, *details: str) -> str:
    outputs = [f"{y.shape[1]} outputs"] if y.ndim > 1 else []
    return ", ".join([*outputs, *(["weights"] if weights is not None else []), *details])


def _against_numpy(ours: Call, theirs: Call, check: Check) -> Comparison:
    return Comparison({COLUMN: ours}, {"NumPy": theirs}, check)


def _function(loss: Loss, name: str) -> Callable[..., Any]:
    return getattr(getattr(gdfast, loss), name)


def _outputs(loss: Loss, sample: Sample) -> int:
    return sample.outputs if loss == "linear" else 1


def _evaluation(loss: Loss, name: str, sample: Sample) -> Case:
    outputs, weights = _outputs(loss, sample), sample.weights
    y = sample.y(loss, outputs)
    arguments = sample.X, y, *sample.point(outputs)
    line, check = numpy_loops.cost, Check(sample.tolerance)
    if name == "compute_gradient":
        line, check = numpy_loops.gradient, Check(sample.tolerance, parameters)
    ours = partial(_function(loss, name), *arguments, sample_weight=weights)
    return describe(y, weights), _against_numpy(
        ours, partial(line, loss, *arguments, weights), check
    )


def _prediction(loss: Loss, name: str, link: Callable[..., Any], sample: Sample) -> Case:
    w, b = sample.point(_outputs(loss, sample))
    return describe(w), _against_numpy(
        partial(_function(loss, name), sample.X, w, b),
        lambda: link(numpy_loops.raw_prediction(sample.X, w, b)),
        Check(sample.tolerance),
    )


def _matrix_form(sample: Sample) -> Case:
    y = sample.y("linear", sample.outputs)
    arguments = sample.X, y, sample.alpha, sample.iters
    return describe(y, None, f"{sample.iters} iterations"), _against_numpy(
        partial(gdfast.gradient_descent, *arguments),
        partial(numpy_loops.matrix_form, *arguments),
        Check(sample.tolerance),
    )


def _descent(loss: Loss, sample: Sample, scheduled: bool = False) -> Case:
    y, weights = sample.y(loss, _outputs(loss, sample)), sample.weights
    rate = sample.alpha
    our_rate = gdfast.schedules.inverse_time(rate, 0.01) if scheduled else rate
    their_rate = (lambda updates: rate / (1 + 0.01 * updates)) if scheduled else rate
    descend = partial(_function(loss, "gradient_descent"), sample.X, y, sample_weight=weights)
    return describe(y, weights, f"{sample.iters} iterations"), _against_numpy(
        partial(descend, alpha=our_rate, iters=sample.iters),
        partial(numpy_loops.descent, loss, sample.X, y, their_rate, sample.iters, weights),
        Check(sample.tolerance, parameters_and_history),
    )


def _minibatch(loss: Loss, order: str, sample: Sample) -> Case:
    y = sample.y(loss, _outputs(loss, sample))
    settings = {"alpha": sample.alpha, "epochs": 2, "batch_size": sample.batch_size}
    shuffle = order == "shuffle"
    # Two shuffles share an objective, roughly, but not their parameters.
    objective = Problem(sample.values, y, loss, lambda_=0.0).objective
    return describe(y, None, f"batches of {sample.batch_size}"), _against_numpy(
        partial(
            _function(loss, "stochastic_gradient_descent"), sample.X, y, order=order, **settings
        ),
        partial(numpy_loops.minibatch_descent, loss, sample.X, y, shuffle=shuffle, **settings),
        Check(0.05, objective) if shuffle else Check(sample.tolerance, parameters),
    )


def _least_squares(X: Any, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Ridge regression with lambda_=1, by the smaller of its two normal equations."""
    X = numpy_loops.as_floats(X)
    if sparse.issparse(X):
        intercept_column = np.full((len(y), 1), 1e3)  # so large that damping leaves it alone
        solution = lsqr(sparse.hstack([X, intercept_column], "csr"), y, 1.0, 1e-10, 1e-10)[0]
        return solution[:-1], 1e3 * solution[-1]
    mean = X.mean(axis=0)
    X, centred = X - mean, (y - y.mean()).astype(X.dtype)
    m, n = X.shape
    if m >= n:
        w = np.linalg.solve(X.T @ X + np.eye(n), X.T @ centred)
    else:
        w = X.T @ np.linalg.solve(X @ X.T + np.eye(m), centred)
    return w, y.mean() - mean @ w


def _automatic(loss: Loss, sample: Sample) -> Case:
    X, y = sample.X, sample.y(loss)
    baselines: dict[str, Call] = {"NumPy": partial(_least_squares, X, y)}
    if loss == "logistic":
        baselines = {"scikit-learn": with_serial_scipy_blas(lambda: LogisticRegression().fit(X, y))}
    ours = partial(_function(loss, "gradient_descent"), X, y, lambda_=1.0)
    objective = Problem(sample.values, y, loss).objective
    check = Check(max(sample.tolerance, 1e-8), objective, lower_is_fine=True)
    return "", Comparison({COLUMN: ours}, baselines, check)


def _zscore(sample: Sample) -> Case | None:
    def line() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        X = np.asarray(sample.X)
        mean, std = X.mean(axis=0), X.std(axis=0)
        return (X - mean) / std, mean, std

    if sample.form == "sparse":
        return None
    ours = partial(gdfast.zscore_normalize_features, sample.X)
    check = Check(sample.tolerance, lambda result: (result[0], parameters(result[1:])))
    return "", _against_numpy(ours, line, check)


def _sigmoid(sample: Sample) -> Case | None:
    if sample.form == "sparse":
        return None
    baselines = {
        "NumPy": lambda: numpy_loops.sigmoid(np.asarray(sample.X)),
        "SciPy": lambda: special.expit(np.asarray(sample.X)),
    }
    ours = partial(gdfast.sigmoid, sample.X)
    return "", Comparison({COLUMN: ours}, baselines, Check(sample.tolerance))


def _minimize(sample: Sample) -> Case:
    X, y = numpy_loops.as_floats(sample.X), sample.y("linear")

    def cost(w: np.ndarray) -> float:
        return numpy_loops.cost("linear", X, y, w, 0.0)

    def gradient(w: np.ndarray) -> np.ndarray:
        return numpy_loops.gradient("linear", X, y, w, 0.0)[0]

    def loop() -> tuple[np.ndarray, list[float]]:
        w, history = np.zeros(sample.n), []
        for _ in range(sample.iters):
            w = w - sample.alpha * gradient(w)
            history.append(cost(w))
        return w, history

    def ours() -> tuple[np.ndarray, np.ndarray]:
        start = np.zeros(sample.n)
        result = gdfast.minimize(cost, start, gradient, alpha=sample.alpha, iters=sample.iters)
        return attrgetter("x", "history")(result)

    return f"{sample.iters} iterations", _against_numpy(ours, loop, Check(sample.tolerance))


def _entries() -> dict[str, Entry]:
    entries: dict[str, Entry] = {
        "gradient_descent": _matrix_form,
        "linear.predict": partial(_prediction, "linear", "predict", lambda z: z),
        "logistic.predict": partial(_prediction, "logistic", "predict", lambda z: 1 * (z >= 0)),
        "logistic.predict_proba": partial(
            _prediction, "logistic", "predict_proba", numpy_loops.sigmoid
        ),
        "zscore_normalize_features": _zscore,
        "sigmoid": _sigmoid,
        "minimize": _minimize,
    }
    for loss in LOSSES:
        for name in ("compute_cost", "compute_gradient"):
            entries[f"{loss}.{name}"] = partial(_evaluation, loss, name)
        entries[f"{loss}.gradient_descent"] = partial(_descent, loss)
        entries[f"{loss}.gradient_descent (schedule)"] = partial(_descent, loss, scheduled=True)
        entries[f"{loss}.gradient_descent (automatic)"] = partial(_automatic, loss)
        for order in ("shuffle", "cyclic"):
            name = f"{loss}.stochastic_gradient_descent ({order})"
            entries[name] = partial(_minibatch, loss, order)
    return entries


ENTRIES = _entries()
