"""A regression problem, and its objective computed without gdfast."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression, Ridge

from bench.blas import serial_scipy_blas
from bench.datasets import Loss, Matrix


@dataclass(frozen=True)
class Problem:
    """The mean loss plus `lambda_ / m` times `sum(w**2) / 2`, or with `l1` times `sum(|w|)`."""

    X: Matrix
    y: np.ndarray
    loss: Loss = "logistic"
    lambda_: float = 1.0
    l1: bool = False
    fit_intercept: bool = True
    sample_weight: np.ndarray | None = None

    @property
    def multiclass(self) -> bool:
        return self.loss == "logistic" and self.y.max() > 1

    @property
    def n_parameters(self) -> int:
        return self.X.shape[1] * (int(self.y.max()) + 1 if self.multiclass else 1)

    def objective(self, fit: Any) -> float:
        """The value at a fitted estimator, or at anything that unpacks as `w, b`."""
        w, b = (fit.coef_.T, fit.intercept_) if hasattr(fit, "coef_") else fit
        m, n = self.X.shape
        w = np.asarray(w, dtype=np.float64).reshape(n, -1)
        raw = np.asarray(self.X @ w) + np.ravel(b)
        if self.loss == "linear":
            losses = np.sum((raw - self.y.reshape(m, -1)) ** 2, axis=1) / 2
        elif self.multiclass:
            losses = logsumexp(raw, axis=1) - raw[np.arange(m), self.y.astype(int)]
        else:
            losses = np.logaddexp(0, raw[:, 0]) - self.y * raw[:, 0]
        weights = np.ones(m) if self.sample_weight is None else self.sample_weight
        penalty = np.abs(w).sum() if self.l1 else np.sum(w**2) / 2
        return float((weights @ losses + self.lambda_ * penalty) / weights.sum())

    def objective_and_gain(self, fit: Any) -> tuple[float, float]:
        """With the fall from the start, which tells a short run from one that never moved."""
        objective = self.objective(fit)
        start = np.zeros((self.X.shape[1], *self.y.shape[1:])), 0.0
        return objective, self.objective(start) - objective

    def logistic_settings(self) -> dict[str, Any]:
        """This problem in the parameters of `LogisticRegression`."""
        C = 1 / self.lambda_
        return {"C": C, "l1_ratio": float(self.l1), "fit_intercept": self.fit_intercept}

    def optimum(self) -> float:
        """The lowest objective, from a scikit-learn solver run far past the accuracy timed."""
        if self.loss == "linear":
            model = Ridge(self.lambda_, fit_intercept=self.fit_intercept, solver="svd")
        else:
            small_hessian = self.n_parameters <= 1000
            solver = "liblinear" if self.l1 else "newton-cholesky" if small_hessian else "newton-cg"
            tol = 1e-7 if self.l1 else 1e-9
            model = LogisticRegression(
                solver=solver, tol=tol, max_iter=1000, random_state=0, **self.logistic_settings()
            )
        with serial_scipy_blas():
            return self.objective(model.fit(self.X, self.y, sample_weight=self.sample_weight))

    def thinned(self, rows: int) -> "Problem":
        step = max(1, len(self.y) // rows)
        return replace(self, X=self.X[::step].copy(), y=self.y[::step].copy())
