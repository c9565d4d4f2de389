"""The numbers behind the plots: two-dimensional sections of the data and of the cost."""

import warnings
from typing import Any

import numpy as np

from gdfast import linear, logistic
from gdfast._errors import ConvergenceWarning
from gdfast._fit import Fit
from gdfast._inputs import settings
from gdfast._inputs.arrays import as_float64
from gdfast._types import Array, DataLike

MODELS = {"linear": linear, "logistic": logistic}
N_RINGS, N_SPOKES, N_LEVELS = 40, 120, 16


def check_data(
    X: DataLike, y: DataLike, fit: Fit, sample_weight: DataLike, several_outputs: bool = False
) -> int:
    """The number of features, once it is clear that the data suits the fit."""
    if not isinstance(fit, Fit):
        raise TypeError(
            f"fit must be a Fit from gdfast.linear or logistic, got {type(fit).__name__}"
        )
    if np.size(fit.b) > 1 and not several_outputs:
        raise ValueError(f"this plot needs a fit with one output, got {np.size(fit.b)}")
    MODELS[fit.model].compute_cost(X, y, fit.w, fit.b, sample_weight=sample_weight)
    return int(np.size(fit.w) // np.size(fit.b))


def scores(X: DataLike, w: Array, b: float) -> Array:
    return np.asarray(linear.predict(X, w, b))


def column(X: DataLike, index: int, n_features: int) -> Array:
    """One feature, from X in any form that gdfast reads."""
    return scores(X, np.eye(1, n_features, index)[0], 0.0)


def feature_name(X: DataLike, index: int) -> str:
    return str(X.columns[index]) if hasattr(X, "columns") else f"feature {index}"


class CostPlane:
    """The cost over two parameters, in a window that holds the minimum and the run."""

    def __init__(
        self, X: DataLike, y: DataLike, fit: Fit, sample_weight: DataLike, features: Any
    ) -> None:
        n = check_data(X, y, fit, sample_weight)
        if fit.is_weighted and sample_weight is None:
            raise ValueError("this fit had sample weights: pass the same sample_weight here")
        self.model, self.y = MODELS[fit.model], as_float64(y, "y").ravel()
        self.weights = None if sample_weight is None else as_float64(sample_weight, "sample_weight")
        # Parameters are numbered as in a vector of w and then b.
        self.axes = [0, 1] if n == 1 else _two_features(features, n)
        self.names = ["w", "b"] if n == 1 else [f"w[{index}]" for index in self.axes]

        best = _minimum(X, y, fit, sample_weight)
        self.lowest = None if best is None else best.cost
        held = np.append(*(best or fit))
        self.centre, held[self.axes] = held[self.axes], 0
        # Each point then costs a pass over three columns, however many X has.
        moving = [column(X, j, n) if j < n else np.ones(len(self.y)) for j in self.axes]
        self.columns = np.column_stack([*moving, scores(X, held[:-1], held[-1])])
        total_weight = len(self.y) if self.weights is None else self.weights.sum()
        self.ridge = fit.lambda_ / total_weight * (np.array(self.axes) < n)
        self.held_penalty = fit.lambda_ / total_weight * np.square(held[:-1]).sum() / 2
        weighted = np.array(moving) * (1 if self.weights is None else self.weights.ravel())
        self.stiffness = np.einsum("im,jm", weighted, moving) / total_weight + np.diag(self.ridge)

        path = fit.path or fit
        self.path = np.column_stack([np.reshape(path.w, (-1, n)), np.ravel(path.b)])[:, self.axes]
        self.reach = self._reach(self.path[0] if fit.path else np.zeros(2))

    def cost(self, point: Array) -> float:
        loss = self.model.compute_cost(
            self.columns, self.y, np.append(point, 1), 0.0, sample_weight=self.weights
        )
        return float(loss + (self.ridge * point**2).sum() / 2 + self.held_penalty)

    def grid(self) -> tuple[Array, Array, Array]:
        """Points that cover the window, and their costs.

        They lie on rings in the shape of the bowl: a square grid would miss the thin valley
        that unscaled features make.
        """
        curvatures, directions = np.linalg.eigh(self.stiffness * np.outer(self.reach, self.reach))
        lengths = (curvatures / (curvatures[-1] or 1)).clip(1e-6, 1) ** -0.5
        angles = np.linspace(0, 2 * np.pi, N_SPOKES + 1)
        ring = np.column_stack([np.cos(angles), np.sin(angles)]) * lengths @ directions.T
        radii = np.geomspace(0.05 / lengths[0], 1.5, N_RINGS)
        points = self.centre + radii[:, None, None] * ring * self.reach
        return points[..., 0], points[..., 1], np.apply_along_axis(self.cost, 2, points)

    def levels(self, costs: Array) -> Array:
        """Heights for the contours, closer together near the bottom."""
        corners = self.centre + self.reach * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
        floor = self.lowest or 0.0
        top = max(map(self.cost, corners)) - floor
        if not 0 < top < np.inf:
            return np.empty(0)
        bottom = np.clip(costs[0].max() - floor, 1e-5 * top, 1e-2 * top)
        return np.unique(floor + np.geomspace(bottom, top, N_LEVELS))

    def is_within(self, windows: float) -> Any:
        """For each point of the path, whether it lies in the window magnified so many times."""
        return (np.abs(self.path - self.centre) <= windows * self.reach).all(axis=1)

    def _reach(self, start: Array) -> Array:
        """Half the window's sides. A run that goes far beyond its start is left to leave it."""
        units = np.sqrt(self.stiffness.diagonal())
        units[units == 0] = 1
        offsets = np.abs(np.vstack([start, self.path]) - self.centre)
        start_distance = (offsets[0] * units).max()
        near = offsets[(offsets <= 4 * (start_distance or np.inf) / units).all(axis=1)]
        sides = near.max(axis=0) * units
        reach: Array = 1.25 * np.maximum(sides, sides.max() / 10 or 1) / units
        return reach


def _minimum(X: DataLike, y: DataLike, fit: Fit, sample_weight: DataLike) -> Fit | None:
    """The minimum of the fit's objective, if it has one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        best: Fit = MODELS[fit.model].gradient_descent(
            X, y, b=None if fit.fit_intercept else fit.b, lambda_=fit.lambda_,
            sample_weight=sample_weight, fit_intercept=fit.fit_intercept, progress=False,
        )  # fmt: skip
    return best if best.status == "converged" else None


def _two_features(features: Any, n_features: int) -> list[int]:
    chosen = [settings.count(index, "features") for index in np.ravel(features).tolist()]
    if len(chosen) != 2 or chosen[0] == chosen[1] or max(chosen) >= n_features:
        raise ValueError(
            f"features must be two different columns from 0 to {n_features - 1}, got {features!r}"
        )
    return chosen
