"""`minimize`: one run from x0, more from random points, and the best of them."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from gdfast._driver import Run, Watch, drive
from gdfast._errors import DivergenceError, warn
from gdfast._inputs import arrays, settings
from gdfast._minimize.function import Function
from gdfast._minimize.plain import PlainWalk
from gdfast._minimize.quasi_newton import QuasiNewtonWalk
from gdfast._minimize.result import Minimum
from gdfast._minimize.walk import Walk
from gdfast._progress import Progress
from gdfast._types import Array, DataLike, Schedule

DEFAULT_TOL = 1e-8


def minimize(
    fun: Callable[[Any], Any],
    x0: DataLike,
    grad: Callable[[Any], Any] | None = None,
    *,
    alpha: float | Schedule | None = None,
    iters: int | None = None,
    tol: float | None = None,
    restarts: int = 0,
    bounds: DataLike = None,
    seed: int = 0,
    callback: Callable[[Minimum], object] | None = None,
    progress: bool | None = None,
    record_path: bool = False,
) -> Minimum:
    """Descend a differentiable function from x0: x -= alpha * grad(x).

    What you pass is obeyed exactly. What you leave out is chosen to reach a local minimum.

    Parameters
    ----------
    fun : takes an x shaped like x0 and returns a number: NaN or infinity outside its domain.
    x0 : the start, a number or an array of any shape.
    grad : returns the gradient, shaped like x. Left out, it comes from finite differences.
    alpha : the learning rate, a number or a schedule. Left out, a line search sets each step.
    iters : the number of steps in each run. Left out, a run goes on until it converges.
    tol : the distance from the minimum that counts as converged, relative to x.
    restarts : the number of further runs, from random points. Any that diverge are passed over.
    bounds : where those points are drawn: a (low, high) pair for each entry of x0, or one for
        all. It does not confine the runs. Left out, it is x0 -+ 3 * max(|x0|, 1).
    seed : fixes those points.
    callback : called with the run so far after each step; returning True ends every run.
    progress : force the progress bar on or off.
    record_path : keep every point visited, in `Minimum.path`.

    Examples
    --------
    >>> def two_valleys(x):
    ...     return x**4 - 3 * x**2 + x
    >>> round(minimize(two_valleys, 2.0).x, 4)
    1.1309
    >>> round(minimize(two_valleys, 2.0, restarts=5, bounds=(-2, 2)).x, 4)
    -1.3008
    """
    x0 = _read_start(x0)
    function = Function(fun, grad, x0)
    alpha = None if alpha is None else settings.rate(alpha)
    count = None if iters is None else settings.count(iters, "iters")
    if tol is not None or count is None:
        tol = DEFAULT_TOL if tol is None else settings.number(tol, "tol")
    restarts, seed = settings.count(restarts, "restarts"), settings.count(seed, "seed")
    box = None if bounds is None else _read_bounds(bounds, x0)
    watch = Watch(callback, False if restarts else progress, record_path)
    watch.check_memory(count and count * (1 + restarts), x0.size, may_stop=tol is not None)

    def walk_from(start: Array) -> Walk:
        if alpha is None:
            return QuasiNewtonWalk(function, start, tol)
        return PlainWalk(function, start, tol, alpha, count)

    first = walk_from(x0.ravel())
    first.check_start()
    if not restarts:
        return _best([_run(first, count, watch)])
    walks = chain([first], map(walk_from, _random_starts(x0.ravel(), box, restarts, seed)))
    outcomes = []
    with closing(Progress(Watch(progress=progress).progress, 1 + restarts, "run")) as bar:
        for walk in walks:
            outcomes.append(_run(walk, count, watch))
            bar.update(np.array([min(outcomes, key=_rank).result.cost]))
            if outcomes[-1].result.status == "stopped":
                break
    return _best(outcomes)


class Outcome(NamedTuple):
    """A run, and what the caller is told if it turns out to be the best."""

    result: Minimum
    warnings: list[str]
    error: DivergenceError | None = None


def _run(walk: Walk, count: int | None, watch: Watch) -> Outcome:
    def present(run: Run) -> Minimum:
        x = run.point.reshape(walk.function.shape)
        path = None if run.path is None else run.path.reshape(-1, *x.shape)
        return Minimum(
            x if x.ndim else float(x),
            run.cost, run.initial_cost, run.history, len(run.history), run.status, path,
        )  # fmt: skip

    warnings: list[str] = []
    try:
        return Outcome(drive(walk, count, watch, present, warnings.append), warnings)
    except DivergenceError as error:
        return Outcome(error.fit, warnings, error)


def _rank(outcome: Outcome) -> tuple[bool, bool, float]:
    overflowed = outcome.error is not None
    return overflowed, outcome.result.status == "diverged", 0 if overflowed else outcome.result.cost


def _best(outcomes: list[Outcome]) -> Minimum:
    best = min(outcomes, key=_rank) if len(outcomes) > 1 else outcomes[0]
    result = Minimum(**vars(best.result))
    result.runs = [outcome.result for outcome in outcomes]
    if best.error is not None:
        best.error.fit = result
        raise best.error
    if result.runs[-1].status == "stopped":
        result.status = "stopped"
    for message in best.warnings:
        warn(message)
    return result


def _random_starts(x0: Array, box: Array | None, restarts: int, seed: int) -> Iterator[Array]:
    if box is None:
        box = x0[:, None] + np.outer(np.maximum(np.abs(x0), 1), (-3, 3))
    random = np.random.default_rng(seed)
    for _ in range(restarts):
        yield random.uniform(box[:, 0], box[:, 1])


def _read_start(x0: DataLike) -> Array:
    start = arrays.as_float64(x0, "x0")
    if not start.size:
        raise ValueError(f"x0 must hold at least one number, got shape {start.shape}")
    arrays.require_finite(start if start.ndim <= 2 else start.ravel(), "x0")
    return start


def _read_bounds(bounds: DataLike, x0: Array) -> Array:
    """A row (low, high) for each entry of x0."""
    box = arrays.as_float64(bounds, "bounds")
    if box.shape not in ((2,), (1, 2), (x0.size, 2), (*x0.shape, 2)):
        raise ValueError(
            f"bounds must be one (low, high) pair, or a pair for each of the {x0.size} entries "
            f"of x0, got shape {box.shape}"
        )
    box = np.broadcast_to(box.reshape(-1, 2), (x0.size, 2))
    is_sound = np.isfinite(box).all(axis=1) & (box[:, 0] <= box[:, 1])
    if not is_sound.all():
        raise ValueError(
            "bounds must be finite with low <= high, since restarts are drawn between them; "
            f"got {tuple(box[is_sound.argmin()].tolist())}"
        )
    return box
