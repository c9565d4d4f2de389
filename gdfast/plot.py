"""Pictures of a run. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gdfast._fit import Fit
from gdfast._inputs.arrays import as_float64
from gdfast._minimize import Minimum
from gdfast._sections import CostPlane, check_data, column, feature_name, scores
from gdfast._transforms import sigmoid
from gdfast._types import Array, DataLike

try:
    from matplotlib import colors, ticker
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError(
        "gdfast.plot needs matplotlib, which is gdfast's extra `plot`: pip install matplotlib"
    ) from error

__all__ = ["contour", "cost", "model"]

MAX_DOTS = 5000  # more only hide each other
MAX_MARKERS = 60
HUGE = 1e150  # matplotlib's own arithmetic overflows near the top of float64


def cost(*fits: Fit | Minimum, ax: Axes | None = None, labels: Sequence[str] | None = None) -> Axes:
    """Cost against iterations for each run, from its start. Restarts are drawn faintly.

    The scale is logarithmic if the costs are positive and span a factor of twenty.
    """
    if not fits or not all(isinstance(fit, (Fit, Minimum)) for fit in fits):
        kinds = ", ".join(type(fit).__name__ for fit in fits) or "nothing"
        raise TypeError(f"cost takes results of a descent or of minimize, got {kinds}")
    if labels is not None and (isinstance(labels, str) or len(labels) != len(fits)):
        raise ValueError(f"labels must be a list of {len(fits)}, one for each fit, got {labels!r}")
    ax = _axes(ax)
    curves: list[tuple[Array, bool]] = []
    for index, fit in enumerate(fits):
        label = f"run {index + 1}" if labels is None else str(labels[index])
        label += " (diverged)" * (fit.status == "diverged")
        marker = "." if fit.n_iter < MAX_MARKERS else ""
        (line,) = ax.plot(_curve(fit), marker=marker, label=label)
        others = [run for run in getattr(fit, "runs", ()) if run.history is not fit.history]
        for run in others:
            ax.plot(_curve(run), color=line.get_color(), alpha=0.3, linewidth=1)
        curves += [(_curve(run), run.status == "diverged") for run in (fit, *others)]
    _scale_costs(ax, curves)
    units = dict.fromkeys(getattr(fit, "unit", "iteration") for fit in fits)
    ax.set(xlabel=" or ".join(units), ylabel="cost")
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if len(fits) > 1 or labels is not None or fits[0].status == "diverged":
        ax.legend(fontsize="small")
    return ax


def contour(
    X: DataLike,
    y: DataLike,
    fit: Fit,
    *,
    ax: Axes | None = None,
    sample_weight: DataLike = None,
    features: tuple[int, int] = (0, 1),
) -> Axes:
    """The contours of the cost, with its minimum, the fit, and the path if it was recorded.

    With one feature the plane is (w, b). With more it is the weights of two `features`, and the
    other parameters are held at the minimum. A weighted fit needs its `sample_weight` again.
    """
    plane = CostPlane(X, y, fit, sample_weight, features)
    ax = _axes(ax)
    across, up, costs = plane.grid()
    levels = plane.levels(costs)
    if len(levels):
        shades = colors.BoundaryNorm(levels, 256) if len(levels) > 1 else None
        ax.contour(across, up, costs, levels, norm=shades, linewidths=0.8, alpha=0.7)
    # The first few points out of sight show which way a diverging run left.
    path = plane.path[np.logical_and.accumulate(plane.is_within(1e6))]
    if fit.path is not None:
        marker = "." if len(path) < 5 * MAX_MARKERS else ""
        ax.plot(*path.T, color="C3", marker=marker, linewidth=1, label="path")
        ax.plot(*path[0], "o", color="C3", markerfacecolor="white", label="start")
    if plane.is_within(1)[-1]:
        ax.plot(*path[-1], "o", color="C3", label=f"fit: cost {fit.cost:.4g}")
    else:
        ax.plot([], [], " ", label=f"fit: out of sight, cost {fit.cost:.4g}")
    if plane.lowest is not None:
        ax.plot(*plane.centre, "k+", markersize=12, label=f"minimum: cost {plane.lowest:.4g}")
    low, high = plane.centre - plane.reach, plane.centre + plane.reach
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set(xlabel=plane.names[0], ylabel=plane.names[1])
    ax.legend(fontsize="small")
    return ax


def model(
    X: DataLike, y: DataLike, fit: Fit, *, ax: Axes | None = None, sample_weight: DataLike = None
) -> Axes:
    """The data, with the fitted line, probability or decision boundary.

    One feature is drawn against y, two span the plane, and more are summed to X w + b. The area
    of a dot follows its `sample_weight`. Of more than 5,000 rows, a random 5,000 are shown.
    """
    n_features = check_data(X, y, fit, sample_weight, several_outputs=True)
    targets = as_float64(y, "y")
    targets = targets.reshape(len(targets), -1)
    if n_features > 1 and targets.shape[1] > 1:
        raise ValueError("model draws several outputs only against one feature")
    rows = np.random.default_rng(0).choice(len(targets), min(len(targets), MAX_DOTS), replace=False)
    sizes = np.full(len(rows), np.clip(4000 / len(rows), 4, 30))
    if sample_weight is not None:
        weights = as_float64(sample_weight, "sample_weight").ravel()
        sizes *= weights[rows] / weights.mean()

    ax = _axes(ax)
    targets, w, b = targets[rows], np.ravel(fit.w), np.ravel(fit.b)
    if n_features == 1:
        _draw_curves(ax, column(X, 0, 1)[rows], targets, sizes, w, b, fit.model)
        ax.set(xlabel=feature_name(X, 0), ylabel="y")
    elif n_features == 2:
        points = np.array([column(X, 0, 2)[rows], column(X, 1, 2)[rows]])
        _draw_plane(ax, points, targets[:, 0], sizes, fit)
        ax.set(xlabel=feature_name(X, 0), ylabel=feature_name(X, 1))
    else:
        summed = scores(X, w, fit.b)[rows].clip(-HUGE, HUGE)
        _draw_curves(ax, summed, targets, sizes, np.ones(1), np.zeros(1), fit.model)
        ax.set(xlabel="X w + b", ylabel="y")
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be a matplotlib Axes or None, got {type(ax).__name__}")
    return ax


def _curve(run: Fit | Minimum) -> Array:
    costs = np.append(run.initial_cost, run.history)
    return np.where(np.abs(costs) < HUGE, costs, np.nan)


def _scale_costs(ax: Axes, curves: list[tuple[Array, bool]]) -> None:
    """Fit the scale to the healthy runs, if there are any, and let the others leave the chart."""
    healthy = [curve for curve, has_diverged in curves if not has_diverged]
    everything = np.concatenate([curve for curve, _ in curves])
    costs = np.concatenate(healthy) if healthy else everything
    costs = costs[np.isfinite(costs)]
    if not costs.size or costs.min() == costs.max():
        return
    low, high, is_positive = costs.min(), costs.max(), costs > 0
    is_logarithmic = low >= 0 and high > 20 * costs[is_positive].min()
    if is_logarithmic:
        ax.set_yscale("log")
        low = costs[is_positive].min()
    top = 20 * high if is_logarithmic else 2 * high - low
    if np.nanmax(everything) > top:
        ax.set_ylim(low / 2 if is_logarithmic else low - (high - low) / 10, top)


def _draw_curves(
    ax: Axes, x: Array, targets: Array, sizes: Array, w: Array, b: Array, kind: str
) -> None:
    """y against one quantity, and the model's prediction from it."""
    for output in targets.T:
        ax.scatter(x, output, sizes, alpha=0.6, linewidths=0, label="data")
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # a wild fit must not shrink the data
    line = np.linspace(*ax.get_xlim(), 400)
    with np.errstate(all="ignore"):
        raw, boundary = (np.outer(line, w) + b).clip(-HUGE, HUGE), -b[0] / w[0]
    if kind == "logistic":
        ax.plot(line, sigmoid(raw), color="C3", label="probability")
        ax.set_ylim(-0.05, 1.05)
        if line[0] <= boundary <= line[-1]:
            ax.axvline(boundary, color="k", linewidth=1, label="decision boundary")
    elif len(w) == 1:
        bottom, top = ax.get_ylim()
        is_hidden = raw.min() > top or raw.max() < bottom
        ax.plot(line, raw, color="C3", label="prediction" + ": out of sight" * bool(is_hidden))
    else:
        ax.plot(line, raw)
        return
    ax.legend(fontsize="small")


def _draw_plane(ax: Axes, points: Array, y: Array, sizes: Array, fit: Fit) -> None:
    """Two features, with y as the colour of the dots and the prediction as that of the ground."""
    is_logistic = fit.model == "logistic"
    style: dict[str, Any] = {"cmap": "coolwarm" if is_logistic else "viridis"}
    style["norm"] = colors.Normalize(*((0, 1) if is_logistic else (y.min(), y.max())))
    dots = ax.scatter(points[0], points[1], sizes, y, ec="white", lw=0.3, zorder=2, **style)
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    across, up = np.meshgrid(np.linspace(left, right, 200), np.linspace(bottom, top, 200))
    with np.errstate(all="ignore"):
        raw = (fit.w[0] * across + fit.w[1] * up + fit.b).clip(-HUGE, HUGE)
    ground = sigmoid(raw) if is_logistic else raw
    box = (left, right, bottom, top)
    ax.imshow(ground, extent=box, origin="lower", aspect="auto", alpha=0.3, **style)
    ax.figure.colorbar(dots, ax=ax, label="y (dots) and prediction (ground)")
    if is_logistic and raw.min() < 0 < raw.max():
        ax.contour(across, up, raw, [0], colors="k", linewidths=1)
        ax.plot([], [], color="k", linewidth=1, label="decision boundary")
        ax.legend(fontsize="small")
