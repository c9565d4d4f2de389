"""`Ridge` and `LinearRegression`."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from gdfast._data import Block, Data
from gdfast._inputs import settings
from gdfast._inputs.data import check_finite
from gdfast._solvers.least_squares.summary import Summary
from gdfast._types import Array, DataLike
from gdfast.estimators import _least_squares_fit as fitting
from gdfast.estimators import _least_squares_stream as stream
from gdfast.estimators._base import Regressor, atomic
from gdfast.estimators._input import read_regression
from gdfast.estimators._least_squares_fit import Request, Solution

SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


class LeastSquares(MultiOutputMixin, Regressor):  # type: ignore[misc]
    """What the two share: everything but their settings and a few fitted attributes."""

    fit_intercept: bool
    copy_X: bool
    positive: bool
    tol: float | None

    @atomic
    def fit(self, X: DataLike, y: DataLike, sample_weight: DataLike = None) -> Self:
        """Fit the model to these rows, forgetting any earlier ones."""
        data = read_regression(self, X, y, sample_weight)
        request, self._n_rows = self._request(data), data.n_rows
        return self._record(request, *fitting.fit(data, request), _is_flat(y))

    @atomic
    def partial_fit(self, X: DataLike, y: DataLike, sample_weight: DataLike = None) -> Self:
        """Add these rows to those seen so far. The result is that of one `fit` on them all.

        The model keeps a square matrix of the features, or the rows themselves while they are
        fewer. `fit` keeps no rows, and the matrix only if it is at most half the size of X; with
        over 2,048 dense or 512 sparse features, not always then. Without it, this raises.
        """
        is_first = not hasattr(self, "_summary")
        data = read_regression(self, X, y, sample_weight, reset=is_first)
        request, self._n_rows = self._request(data), data.n_rows + (0 if is_first else self._n_rows)
        summary, blocks = None, [data]
        if not is_first:
            self._require_same_problem(data, request)
            if self._summary:
                summary = stream.unpack_summary(self._summary)
            elif self._rows:
                blocks.insert(0, stream.unpack_rows(self._rows, data.n_features, data.n_threads))
        if summary is None and isinstance(data, Block) and self._n_rows < data.n_features:
            # While the rows are few, refitting them beats a summary.
            fitting.require_room(data)
            rows = stream.stack(blocks)
            try:
                solution = fitting.fit(rows, request)[0]
            except ValueError:
                check_finite(data)  # which counts the rows as the caller does
                raise
            return self._record(request, solution, None, _is_flat(y), rows)
        for block in blocks:
            summary = fitting.summary_of(block, request, summary)
        return self._record(request, fitting.solve(data, request, summary), summary, _is_flat(y))

    def _require_same_problem(self, data: Data, request: Request) -> None:
        if self._summary is None and self._rows is None:
            raise ValueError(
                f"partial_fit cannot go on from this fit: with {data.n_features:,} features, a "
                "summary of its rows was too large to keep. Start from a new estimator, and pass "
                "the first rows to partial_fit as well."
            )
        if request.fit_intercept != self._is_centred:
            raise ValueError("fit_intercept has changed since the earlier rows; call fit again")
        if data.n_targets != self._n_targets:
            raise ValueError(
                f"y has {data.n_targets} columns, but the earlier rows had {self._n_targets}"
            )

    def _record(
        self,
        request: Request,
        solution: Solution,
        summary: Summary | None,
        is_flat: bool,
        rows: Block | None = None,
    ) -> Self:
        theta = solution.theta[0] if is_flat else solution.theta
        self.coef_ = theta[..., :-1].copy()
        self.intercept_ = theta.T[-1].copy() if request.fit_intercept else 0.0
        self.loss_curve_ = solution.history
        self._summary: dict[str, Any] | None = summary and stream.pack_summary(summary)
        self._rows: dict[str, Any] | None = stream.pack_rows(rows) if rows else None
        self._n_targets: int = len(solution.theta)
        self._is_centred: bool = request.fit_intercept
        self._describe(request, solution)
        return self

    def _request(self, data: Data) -> Request:
        settings.flag(self.copy_X, "copy_X")
        return Request(
            [0.0],
            settings.flag(self.fit_intercept, "fit_intercept"),
            settings.flag(self.positive, "positive"),
            None if _is_left_out(self.tol) else settings.number(self.tol, "tol"),
        )

    def _describe(self, request: Request, solution: Solution) -> None:
        """Set the fitted attributes that only one of the estimators has."""
        raise NotImplementedError


class Ridge(LeastSquares):
    """Least squares with an L2 penalty: the minimum of `|y - X w - b|**2 + alpha * |w|**2`.

    Parameters
    ----------
    alpha : a number, 0 or more, or one for each column of y.
    fit_intercept : whether b is free. It is never penalised.
    max_iter, tol : limit and threshold of conjugate gradients, which fit many features. They
        stop with the objective within `tol**2` of its minimum. Left out, `tol` is 1e-4.
    positive : keep every coefficient at 0 or above.
    n_threads : left out, it follows OpenMP's limit. It never changes the result.
    copy_X, solver, random_state : accepted, with no effect. X is never modified.

    Attributes
    ----------
    coef_, intercept_ : w and b.
    loss_curve_ : the objective over twice the total weight, after each iteration.
    n_iter_ : the iterations for each target; 1 for a direct solution.
    solver_ : "cholesky" for a direct solution, else "sparse_cg".

    Examples
    --------
    >>> from gdfast import Ridge
    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [1, 3, 5]).coef_
    array([1.])
    """

    def __init__(
        self,
        alpha: DataLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.n_threads = n_threads

    def _request(self, data: Data) -> Request:
        settings.choice(self.solver, "solver", SOLVERS)
        values = [self.alpha] if type(self.alpha) is float else np.ravel(self.alpha).tolist()
        alphas = [settings.number(alpha, "alpha") for alpha in values or [self.alpha]]
        cap = None if _is_left_out(self.max_iter) else settings.count(self.max_iter, "max_iter", 1)
        return super()._request(data)._replace(alphas=alphas, max_iter=cap)

    def _describe(self, request: Request, solution: Solution) -> None:
        if len(solution.theta) == 1:  # scikit-learn's Ridge flattens it even for a column y
            self.coef_ = self.coef_.ravel()
        n_iter = len(solution.history) if solution.n_iter is None else solution.n_iter
        self.n_iter_ = np.full(len(solution.theta), n_iter, np.int32)
        self.solver_ = "cholesky" if len(solution.history) == 1 else "sparse_cg"


class LinearRegression(LeastSquares):
    """Ordinary least squares: the minimum of `|y - X w - b|**2`, and the shortest w if many tie.

    Parameters
    ----------
    fit_intercept : whether b is free.
    tol : for dense X, singular values below this share of the largest count as zero. Left out,
        a column counts unless it depends on others to within rounding, whatever its units.
        For sparse X it is the threshold of conjugate gradients, as in `Ridge`.
    positive : keep every coefficient at 0 or above.
    n_threads : left out, it follows OpenMP's limit. It never changes the result.
    copy_X, n_jobs : accepted, with no effect. X is never modified.

    Attributes
    ----------
    coef_, intercept_ : w and b.
    loss_curve_ : the objective over twice the total weight, after each iteration.
    rank_, singular_ : of the centred, weighted X. Absent with `positive`, and for most sparse X.

    Examples
    --------
    >>> from gdfast import LinearRegression
    >>> model = LinearRegression().partial_fit([[0], [1]], [1, 3])
    >>> model.partial_fit([[2]], [8]).coef_
    array([3.5])
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float | None = None,
        n_jobs: int | None = None,
        positive: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.n_threads = n_threads

    @property
    def singular_(self) -> Array:
        """The singular values, largest first. They would slow every fit, so they wait till now."""
        values = _singular_values(self._root)
        return np.pad(values, (0, min(self._n_rows, self.n_features_in_) - len(values)))

    @property
    def rank_(self) -> int:
        """The number of independent columns that the fit used."""
        if not self._cutoff:
            return len(self._root)
        values = self.singular_
        return int(np.count_nonzero(values > self._cutoff * values[0]))

    def _request(self, data: Data) -> Request:
        request = super()._request(data)
        return request if data.is_sparse else request._replace(tol=None, cutoff=request.tol)

    def _describe(self, request: Request, solution: Solution) -> None:
        if solution.root is None:
            self.__dict__.pop("_root", None)
            self.__dict__.pop("_cutoff", None)
        else:
            self._root, self._cutoff = solution.root, request.cutoff
            if self._root.shape[1] > self._n_rows:  # it is the rows themselves, rotated
                self._root = _singular_values(self._root)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_root" in state:
            state["_root"] = _singular_values(self._root)
        return state


def _singular_values(root: Array) -> Array:
    """Those of a matrix. A vector holds them already."""
    return root if root.ndim == 1 else np.asarray(np.linalg.svd(root, compute_uv=False), np.float64)


def _is_left_out(value: object) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


def _is_flat(y: DataLike) -> bool:
    return len(y.shape if hasattr(y, "shape") else np.asarray(y).shape) == 1
