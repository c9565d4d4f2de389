"""Logistic regression: p = sigmoid(X w + b), for y in [0, 1].

X has m rows and n features. With `sample_weight`, sums are weighted and m is the total weight.
"""

from collections.abc import Callable
from typing import Any

from gdfast import _functions
from gdfast._data.passes import Link
from gdfast._fit import Fit
from gdfast._losses import LOG
from gdfast._types import Array, DataLike, Schedule

__all__ = [
    "compute_cost",
    "compute_gradient",
    "gradient_descent",
    "predict",
    "predict_proba",
    "stochastic_gradient_descent",
]


def compute_cost(
    X: DataLike,
    y: DataLike,
    w: DataLike,
    b: DataLike,
    lambda_: float = 0.0,
    *,
    sample_weight: DataLike = None,
) -> float:
    """The cost -mean(y log(p) + (1 - y) log(1 - p)) + lambda_ / (2m) * sum(w**2).

    >>> round(compute_cost([1, 2], [0, 1], w=0, b=0), 4)
    0.6931
    """
    return _functions.compute_cost(LOG, X, y, w, b, lambda_, sample_weight)


def compute_gradient(
    X: DataLike,
    y: DataLike,
    w: DataLike,
    b: DataLike,
    lambda_: float = 0.0,
    *,
    sample_weight: DataLike = None,
) -> tuple[Any, Any]:
    """The cost's gradient (dw, db): X'(p - y) / m + lambda_ / m * w, and mean(p - y).

    >>> compute_gradient([1, 2], [0, 1], w=0, b=0)
    (-0.25, 0.0)
    """
    return _functions.compute_gradient(LOG, X, y, w, b, lambda_, sample_weight)


def predict(X: DataLike, w: DataLike, b: DataLike) -> Array:
    """1 where p >= 0.5, else 0.

    >>> predict([1, 2, 3], w=1, b=-2)
    array([0., 1., 1.])
    """
    return _functions.predict(Link.THRESHOLD, X, w, b)


def predict_proba(X: DataLike, w: DataLike, b: DataLike) -> Array:
    """The probabilities p that y is 1.

    >>> predict_proba([1, 2, 3], w=1, b=-2).round(3)
    array([0.269, 0.5  , 0.731])
    """
    return _functions.predict(Link.SIGMOID, X, w, b)


def gradient_descent(
    X: DataLike,
    y: DataLike,
    w: DataLike = None,
    b: DataLike = None,
    alpha: float | Schedule | None = None,
    iters: int | None = None,
    *,
    lambda_: float = 0.0,
    sample_weight: DataLike = None,
    fit_intercept: bool = True,
    tol: float | None = None,
    scale: bool = False,
    callback: Callable[[Fit], object] | None = None,
    progress: bool | None = None,
    record_path: bool = False,
    n_threads: int | None = None,
) -> Fit:
    """Minimise the cost, with every row in each step: w -= alpha * dw; b -= alpha * db.

    The parameters are those of `gdfast.linear.gradient_descent`. Separable classes have no
    minimum without a penalty: a run with no `iters` then ends as "no_minimum", with a warning.

    >>> fit = gradient_descent([1, 2, 3, 4], [0, 1, 0, 1])
    >>> round(fit.w, 3), round(fit.b, 3), fit.status
    (0.908, -2.27, 'converged')
    """
    return _functions.descend(
        LOG, X, y, w, b, alpha, iters,
        lambda_=lambda_, sample_weight=sample_weight, fit_intercept=fit_intercept, tol=tol,
        scale=scale, callback=callback, progress=progress, record_path=record_path,
        n_threads=n_threads,
    )  # fmt: skip


def stochastic_gradient_descent(
    X: DataLike,
    y: DataLike,
    w: DataLike = None,
    b: DataLike = None,
    alpha: float | Schedule | None = None,
    epochs: int | None = None,
    *,
    batch_size: int = 1,
    order: str | None = None,
    seed: int = 0,
    lambda_: float = 0.0,
    sample_weight: DataLike = None,
    fit_intercept: bool = True,
    tol: float | None = None,
    scale: bool = False,
    callback: Callable[[Fit], object] | None = None,
    progress: bool | None = None,
    record_path: bool = False,
    n_threads: int | None = None,
) -> Fit:
    """Minimise the cost, with a few rows in each step.

    The parameters are those of `gdfast.linear.stochastic_gradient_descent`.

    >>> fit = stochastic_gradient_descent([1, 2, 3, 4], [0, 1, 0, 1], alpha=0.02, epochs=2000)
    >>> round(fit.cost, 2)
    0.59
    """
    return _functions.descend(
        LOG, X, y, w, b, alpha, epochs, sampling=_functions.sampling(batch_size, order, seed),
        lambda_=lambda_, sample_weight=sample_weight, fit_intercept=fit_intercept, tol=tol,
        scale=scale, callback=callback, progress=progress, record_path=record_path,
        n_threads=n_threads,
    )  # fmt: skip
