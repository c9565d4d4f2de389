"""The NumPy that gdfast replaces, written for speed: no copies, and one forward pass a step.

Arithmetic stays in the type of `X`, so float32 data gets float32 BLAS.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from bench.datasets import Loss, Matrix

Vector = np.ndarray


def as_floats(X: Matrix) -> Matrix:
    X = X if sparse.issparse(X) else np.asarray(X)
    return X if X.dtype.kind == "f" else X.astype(np.float64)


def matrix_form(X: Matrix, y: Vector, alpha: float, iters: int) -> np.ndarray:
    X = as_floats(X)
    y = y.reshape(len(y), -1).astype(X.dtype, copy=False)
    theta = np.zeros((X.shape[1], y.shape[1]), X.dtype)
    for _ in range(iters):
        theta = theta - (alpha / X.shape[0]) * (X.T @ (X @ theta - y))
    return theta


def sigmoid(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-z))


def raw_prediction(X: Matrix, w: np.ndarray, b: Any) -> np.ndarray:
    X = as_floats(X)
    z = X @ w.astype(X.dtype, copy=False)
    z += b
    return z


def _losses_and_errors(loss: Loss, z: Vector, y: Vector, weights: Vector | None) -> tuple[Any, Any]:
    """The summed loss, and the prediction's error on each row. `z` is overwritten."""
    if loss == "linear":
        z -= y
        weighted = z if weights is None else (z.T * weights).T
        return np.vdot(z, weighted) / 2, z
    # The loss is log(1 + exp(-z)) + (1 - y) z: one exp and one log a row.
    weighted = z if weights is None else z * weights
    total = weighted.sum() - y @ weighted
    denominator = np.exp(np.negative(z, out=z), out=z)
    denominator += 1
    logs = np.log(denominator)
    total += logs.sum() if weights is None else logs @ weights
    errors = np.reciprocal(denominator, out=denominator)
    errors -= y
    return total, errors


def _total(y: Vector, weights: Vector | None) -> float:
    return len(y) if weights is None else float(weights.sum())


def _gradient_from(X: Matrix, errors: Vector, weights: Vector | None) -> tuple[Any, Any]:
    m = _total(errors, weights)
    if weights is not None:
        errors = (errors.T * weights).T
    return X.T @ errors.astype(X.dtype, copy=False) / m, errors.sum(axis=0) / m


def cost(
    loss: Loss, X: Matrix, y: Vector, w: Vector, b: Any, weights: Vector | None = None
) -> float:
    return _losses_and_errors(loss, raw_prediction(X, w, b), y, weights)[0] / _total(y, weights)


def gradient(
    loss: Loss, X: Matrix, y: Vector, w: Vector, b: Any, weights: Vector | None = None
) -> tuple[Any, Any]:
    X = as_floats(X)
    z = raw_prediction(X, w, b)
    return _gradient_from(X, (z if loss == "linear" else sigmoid(z)) - y, weights)


def zero_start(X: Matrix, y: Vector) -> tuple[np.ndarray, Any]:
    return np.zeros((X.shape[1], *y.shape[1:])), np.zeros(y.shape[1:])[()]


class Descent(tuple):
    """Unpacks as `w, b` and has a `history`, like gdfast's `Fit`."""

    history: np.ndarray


def descent(
    loss: Loss,
    X: Matrix,
    y: Vector,
    alpha: float | Callable[[np.ndarray], np.ndarray],
    iters: int,
    weights: Vector | None = None,
) -> Descent:
    X = as_floats(X)
    y = y.astype(X.dtype, copy=False)
    rates = alpha(np.arange(iters)) if callable(alpha) else np.full(iters, alpha)
    w, b = zero_start(X, y)
    history = np.empty(iters)
    _, errors = _losses_and_errors(loss, raw_prediction(X, w, b), y, weights)
    for i, rate in enumerate(rates):
        dw, db = _gradient_from(X, errors, weights)
        w, b = w - rate * dw, b - rate * db
        history[i], errors = _losses_and_errors(loss, raw_prediction(X, w, b), y, weights)
    result = Descent((w, b))
    result.history = history / _total(y, weights)
    return result


def minibatch_descent(
    loss: Loss, X: Matrix, y: Vector, alpha: float, epochs: int, batch_size: int, shuffle: bool
) -> tuple[np.ndarray, Any]:
    X = as_floats(X)
    w, b = zero_start(X, y)
    rng = np.random.default_rng(0)
    for _ in range(epochs):
        order = rng.permutation(len(y)) if shuffle else None
        for start in range(0, len(y), batch_size):
            span = slice(start, start + batch_size)
            rows = span if order is None else order[span]
            dw, db = gradient(loss, X[rows], y[rows], w, b)
            w, b = w - alpha * dw, b - alpha * db
    return w, b
