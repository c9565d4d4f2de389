"""Linear regression: f = X w + b.

X has m rows and n features. With `sample_weight`, sums are weighted and m is the total weight.
With several columns in y, w is (n, outputs), b is (outputs,), and costs are summed over them.
"""

from collections.abc import Callable
from typing import Any

from gdfast import _functions
from gdfast._data.passes import Link
from gdfast._fit import Fit
from gdfast._losses import SQUARED
from gdfast._types import Array, DataLike, Schedule

__all__ = [
    "compute_cost",
    "compute_gradient",
    "gradient_descent",
    "predict",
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
    """The cost sum((f - y)**2) / (2m) + lambda_ / (2m) * sum(w**2).

    >>> compute_cost([1, 2], [300, 500], w=200, b=90)
    50.0
    """
    return _functions.compute_cost(SQUARED, X, y, w, b, lambda_, sample_weight)


def compute_gradient(
    X: DataLike,
    y: DataLike,
    w: DataLike,
    b: DataLike,
    lambda_: float = 0.0,
    *,
    sample_weight: DataLike = None,
) -> tuple[Any, Any]:
    """The cost's gradient (dw, db): X'(f - y) / m + lambda_ / m * w, and mean(f - y).

    >>> compute_gradient([1, 2], [300, 500], w=200, b=90)
    (-15.0, -10.0)
    """
    return _functions.compute_gradient(SQUARED, X, y, w, b, lambda_, sample_weight)


def predict(X: DataLike, w: DataLike, b: DataLike) -> Array:
    """The predictions X w + b.

    >>> predict([[1, 2], [3, 4]], w=[10, 1], b=0.5)
    array([12.5, 34.5])
    """
    return _functions.predict(Link.IDENTITY, X, w, b)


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

    What you pass is obeyed exactly. What you leave out is chosen to reach the minimum.

    Parameters
    ----------
    w, b : the start; zeros if left out.
    alpha : the learning rate, a number or a schedule. Left out, steps come from the data.
    iters : the number of steps. Left out, the run goes on until it converges.
    lambda_ : the strength of the L2 penalty on w.
    sample_weight : a weight for each row; 2 counts as a repeated row.
    fit_intercept : if False, b stays at its start.
    tol : the threshold of the convergence test, which has no units.
    scale : let `alpha` act on z-scored features. w and b stay in the units of X.
    callback : called with the `Fit` so far after each step; returning True stops the run.
    progress : force the progress bar on or off.
    record_path : keep every point visited, in `Fit.path`.
    n_threads : the most threads to use. It never changes the result.

    Examples
    --------
    >>> w, b = gradient_descent([1, 2], [300, 500], alpha=0.01, iters=10_000)
    >>> round(w, 4), round(b, 4)
    (199.9929, 100.0116)
    >>> w, b = gradient_descent([1, 2], [300, 500])
    >>> round(w, 4), round(b, 4)
    (200.0, 100.0)
    """
    return _functions.descend(
        SQUARED, X, y, w, b, alpha, iters,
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

    Parameters
    ----------
    epochs : the number of passes over the rows. Left out, the run goes on until it converges.
    batch_size : the rows whose mean gradient makes one update.
    order : "shuffle" for a new permutation each epoch, "random" for draws with replacement,
        or "cyclic" for the stored order.
    seed : fixes the random order.

    The other parameters are those of `gradient_descent`.

    Examples
    --------
    >>> w, b = stochastic_gradient_descent([1, 2], [300, 500], alpha=0.1, epochs=2000)
    >>> round(w, 4), round(b, 4)
    (200.0, 100.0)
    """
    return _functions.descend(
        SQUARED, X, y, w, b, alpha, epochs, sampling=_functions.sampling(batch_size, order, seed),
        lambda_=lambda_, sample_weight=sample_weight, fit_intercept=fit_intercept, tol=tol,
        scale=scale, callback=callback, progress=progress, record_path=record_path,
        n_threads=n_threads,
    )  # fmt: skip
