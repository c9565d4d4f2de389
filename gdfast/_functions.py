"""What `gdfast.linear` and `gdfast.logistic` do, for any loss."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from gdfast import _kernels
from gdfast._data import Block, passes
from gdfast._driver import Run, Watch, drive
from gdfast._fit import Fit, Path
from gdfast._inputs import parameters, read, settings, unwrap
from gdfast._inputs.apply import map_rows
from gdfast._inputs.data import check_finite
from gdfast._losses import LOG, Loss
from gdfast._order import ORDERS
from gdfast._problem import Penalty, Problem
from gdfast._solvers.choice import choose_solver
from gdfast._solvers.epochs import Sampling
from gdfast._types import Array, DataLike, Schedule


def compute_cost(
    loss: Loss,
    X: DataLike,
    y: DataLike,
    w: DataLike,
    b: DataLike,
    lambda_: float,
    sample_weight: DataLike,
) -> float:
    X, y, sample_weight = unwrap(X), unwrap(y, "y"), unwrap(sample_weight, "sample_weight")
    cost: float | None = _kernels.active.direct_loss(
        loss, X, y, w, b, lambda_, sample_weight, False, _kernels.thread_count()
    )
    if cost is not None:
        return cost
    problem = _for_one_pass(loss, X, y, lambda_, sample_weight)
    cost = problem.cost(parameters.join(w, b, problem.data))
    if not math.isfinite(cost):
        check_finite(problem.data)
    return cost


def compute_gradient(
    loss: Loss,
    X: DataLike,
    y: DataLike,
    w: DataLike,
    b: DataLike,
    lambda_: float,
    sample_weight: DataLike,
) -> tuple[Any, Any]:
    X, y, sample_weight = unwrap(X), unwrap(y, "y"), unwrap(sample_weight, "sample_weight")
    slopes: tuple[Any, Any] | None = _kernels.active.direct_loss(
        loss, X, y, w, b, lambda_, sample_weight, True, _kernels.thread_count()
    )
    if slopes is not None:
        return slopes
    problem = _for_one_pass(loss, X, y, lambda_, sample_weight)
    cost, gradient = problem.cost_and_gradient(parameters.join(w, b, problem.data))
    if not math.isfinite(cost):
        check_finite(problem.data)
    return parameters.split(gradient, problem.data.is_flat)


def _for_one_pass(
    loss: Loss, X: DataLike, y: DataLike, lambda_: float, sample_weight: DataLike
) -> Problem:
    lambda_ = settings.number(lambda_, "lambda_")
    data = read(X, y, sample_weight, loss, one_pass=True)
    return Problem(data, loss, Penalty(lambda_ / data.total_weight))


def predict(link: int, X: DataLike, w: DataLike, b: DataLike) -> Array:
    X = unwrap(X)
    predictions: Array = _kernels.active.direct_predict(X, w, b, link, _kernels.thread_count())
    return map_rows(X, _predict_block, w, b, int(link)) if predictions is None else predictions


def _predict_block(block: Block, w: DataLike, b: DataLike, link: int) -> Array:
    """Predictions in the caller's shape: (rows,) or (rows, outputs)."""
    theta = parameters.join(w, b, block)
    predictions, all_finite = passes.predictions(block, theta, link)
    if not all_finite:
        check_finite(block)
    return predictions[0] if len(theta) == 1 else predictions.T


def sampling(batch_size: int, order: str | None, seed: int) -> Sampling:
    return Sampling(
        None if order is None else settings.choice(order, "order", ORDERS),
        settings.count(seed, "seed"),
        settings.count(batch_size, "batch_size", 1),
    )


def descend(
    loss: Loss,
    X: DataLike,
    y: DataLike,
    w: DataLike,
    b: DataLike,
    alpha: float | Schedule | None,
    count: int | None,
    *,
    sampling: Sampling | None = None,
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
    """A batch run, or a stochastic one if there is a `sampling`."""
    alpha = None if alpha is None else settings.rate(alpha)
    count = None if count is None else settings.count(count, "epochs" if sampling else "iters")
    tol = None if tol is None else settings.number(tol, "tol")
    scale = settings.flag(scale, "scale")
    fit_intercept = settings.flag(fit_intercept, "fit_intercept")
    lambda_, n_threads = settings.number(lambda_, "lambda_"), settings.threads(n_threads)
    watch = Watch(callback, progress, record_path)
    X, y, sample_weight = unwrap(X), unwrap(y, "y"), unwrap(sample_weight, "sample_weight")

    def as_fit(is_flat: bool, run: Run) -> Fit:
        point, cost, initial_cost, history, status, points = run
        w, b = parameters.split(point, is_flat)
        path = None if points is None else Path(*parameters.split_path(points, is_flat))
        return Fit(
            w, b, cost, initial_cost, history, len(history), status, path,
            "logistic" if loss == LOG else "linear", lambda_, fit_intercept,
            sample_weight is not None, "epoch" if sampling else "iteration",
        )  # fmt: skip

    if alpha is not None and tol is None and not (sampling or scale or watch.is_wanted):
        found = _kernels.active.direct_descent(
            loss, X, y, w, b, alpha, count, lambda_, sample_weight, fit_intercept, settings.rates,
            _kernels.thread_count(n_threads),
        )  # fmt: skip
        if found:
            theta, initial_cost, history = found
            run = Run(theta, history.item(-1), initial_cost, history, "max_iter", None)
            return as_fit(X.ndim == 1, run)

    data = read(X, y, sample_weight, loss, n_threads)
    problem = Problem(data, loss, Penalty(lambda_ / data.total_weight), fit_intercept)
    start = parameters.join(w, b, data)
    watch.check_memory(count, start.size, may_stop=tol is not None)
    solver = choose_solver(problem, start, alpha, count, tol, scale, sampling)
    return drive(solver, count, watch, partial(as_fit, data.is_flat))
