"""The public functions of the w, b form, for any loss."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gdfast._fit import Fit, Path
from gdfast.reference._arrays import Floats, as_columns, in_callers_shapes
from gdfast.reference._descent import Alpha, Steps, batch_steps, stochastic_steps
from gdfast.reference._losses import Loss
from gdfast.reference._objective import Objective


def raw_prediction(X: ArrayLike, w: ArrayLike, b: ArrayLike) -> Floats:
    """``X @ w + b``: ``(m,)`` for one output, otherwise ``(m, outputs)``."""
    raw = as_columns(X) @ as_columns(w) + np.asarray(b, dtype=np.float64)
    return raw[:, 0] if raw.shape[1] == 1 else raw


@dataclass(frozen=True)
class Model:
    """``reference.linear`` and ``reference.logistic`` are these methods, each with its loss."""

    name: Literal["linear", "logistic"]
    loss: Loss

    def compute_cost(
        self,
        X: ArrayLike,
        y: ArrayLike,
        w: ArrayLike,
        b: ArrayLike,
        lambda_: float = 0.0,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """The mean loss plus ``lambda_ / (2m) * sum(w**2)``; m is the sum of the weights."""
        objective = Objective(self.loss, X, y, lambda_, sample_weight)
        return objective.cost(*objective.start(w, b))

    def compute_gradient(
        self,
        X: ArrayLike,
        y: ArrayLike,
        w: ArrayLike,
        b: ArrayLike,
        lambda_: float = 0.0,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> tuple[Any, Any]:
        """``(dw, db)``, the derivatives of ``compute_cost``."""
        objective = Objective(self.loss, X, y, lambda_, sample_weight)
        _, dw, db = objective.evaluate(*objective.start(w, b))
        return in_callers_shapes(dw, db, X)

    def gradient_descent(
        self,
        X: ArrayLike,
        y: ArrayLike,
        w: ArrayLike | None = None,
        b: ArrayLike | None = None,
        alpha: Alpha | None = None,
        iters: int | None = None,
        *,
        lambda_: float = 0.0,
        sample_weight: ArrayLike | None = None,
        fit_intercept: bool = True,
        scale: bool = False,
        record_path: bool = False,
    ) -> Fit:
        """``iters`` updates ``w -= alpha * dw; b -= alpha * db``, each from all the rows."""
        if alpha is None or iters is None:
            raise TypeError("the reference chooses no settings: pass alpha and iters")
        objective = Objective(self.loss, X, y, lambda_, sample_weight, fit_intercept, scale)
        start = objective.start(w, b)
        steps = batch_steps(objective, *start, alpha, iters)
        return self._run(objective, start, steps, X, record_path, "iteration")

    def stochastic_gradient_descent(
        self,
        X: ArrayLike,
        y: ArrayLike,
        w: ArrayLike | None = None,
        b: ArrayLike | None = None,
        alpha: Alpha | None = None,
        epochs: int | None = None,
        *,
        batch_size: int = 1,
        order: str | None = None,
        seed: int = 0,
        lambda_: float = 0.0,
        sample_weight: ArrayLike | None = None,
        fit_intercept: bool = True,
        scale: bool = False,
        record_path: bool = False,
    ) -> Fit:
        """``epochs`` passes over the rows, with one update for every ``batch_size`` of them."""
        if alpha is None or epochs is None:
            raise TypeError("the reference chooses no settings: pass alpha and epochs")
        objective = Objective(self.loss, X, y, lambda_, sample_weight, fit_intercept, scale)
        start = objective.start(w, b)
        order = order or "shuffle"
        steps = stochastic_steps(objective, *start, alpha, epochs, batch_size, order, seed)
        return self._run(objective, start, steps, X, record_path, "epoch")

    def _run(
        self,
        objective: Objective,
        start: tuple[Floats, Floats],
        steps: Steps,
        X: ArrayLike,
        record_path: bool,
        unit: str,
    ) -> Fit:
        """Take every step, and report in the caller's units and shapes."""

        def for_caller(w: Floats, b: Floats) -> tuple[Any, Any]:
            return in_callers_shapes(*objective.in_callers_units(w, b), X)

        end, points, history = start, [start], []
        for w, b, cost in steps:
            end = w, b
            history.append(cost)
            if record_path:
                points.append(end)

        path_w, path_b = map(np.array, zip(*points, strict=True))
        final_w, final_b = for_caller(*end)
        return Fit(
            w=final_w,
            b=final_b,
            cost=objective.cost(*end),
            initial_cost=objective.cost(*start),
            history=np.array(history),
            n_iter=len(history),
            status="max_iter",
            path=Path(*for_caller(path_w, path_b)) if record_path else None,
            model=self.name,
            lambda_=objective.lambda_,
            fit_intercept=objective.fit_intercept,
            is_weighted=objective.is_weighted,
            unit=unit,
        )
