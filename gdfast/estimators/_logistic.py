"""LogisticRegression."""

import math
from typing import Any, Self

import numpy as np

from gdfast._data import Block, Data
from gdfast._driver import Run, Watch, drive
from gdfast._inputs import settings
from gdfast._losses import LOG, SOFTMAX
from gdfast._problem import Penalty, Problem
from gdfast._solvers.choice import batch_solver
from gdfast._types import Array, DataLike
from gdfast.estimators._base import Classifier, atomic, log_probabilities, probabilities, report
from gdfast.estimators._class_weights import class_factors, weigh_classes
from gdfast.estimators._input import map_rows, read_classification

DEFAULT_TOL = 1e-4
SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga", "auto")
PENALTIES = ("l1", "l2", "elasticnet", None, "deprecated")


class LogisticModel(Classifier):
    """What LogisticRegression and LogisticRegressionCV share."""

    penalty: str | None
    dual: bool
    tol: float | str | None
    fit_intercept: bool
    intercept_scaling: float
    solver: str
    max_iter: int | str | None
    verbose: int

    def predict_proba(self, X: DataLike) -> Any:
        """The probability of each class, in the order of `classes_`."""
        return map_rows(self, X, probabilities, self._theta())

    def predict_log_proba(self, X: DataLike) -> Any:
        """The logarithm of `predict_proba`, finite even where that underflows."""
        return map_rows(self, X, log_probabilities, self._theta())

    def _l1_share(self, l1_ratio: Any) -> float:
        """The share of the penalty that is L1. A named `penalty` overrules `l1_ratio`."""
        settings.choice(self.penalty, "penalty", PENALTIES)
        if l1_ratio is None and self.penalty == "elasticnet":
            raise ValueError("l1_ratio must be given when penalty is 'elasticnet'")
        share = 0.0 if l1_ratio is None else settings.number(l1_ratio, "l1_ratio")
        if share > 1:
            raise ValueError(f"l1_ratio must lie in [0, 1], got {share}")
        return {"l1": 1.0, "l2": 0.0}.get(self.penalty or "", share)

    def _problem(self, data: Data) -> Problem:
        """The objective on this data, as yet with no penalty."""
        settings.choice(self.solver, "solver", SOLVERS)
        settings.flag(self.dual, "dual")
        fit_intercept = settings.flag(self.fit_intercept, "fit_intercept")
        if self.solver == "liblinear" and len(self.classes_) > 2:
            raise ValueError(
                "Only binary classification is supported with solver='liblinear'. Leave solver "
                "out, or wrap the estimator in OneVsRestClassifier."
            )
        if self._intercept_column():
            data, fit_intercept = data.transform(_with_column, self._intercept_column()), False
        return Problem(data, LOG if len(self.classes_) == 2 else SOFTMAX, Penalty(), fit_intercept)

    def _intercept_column(self) -> float:
        """liblinear's intercept is the penalised weight of a constant column with this value."""
        if self.solver != "liblinear" or not self.fit_intercept:
            return 0.0
        return settings.number(self.intercept_scaling, "intercept_scaling", positive=True)

    def _zeros(self) -> Array:
        n_outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
        return np.zeros((n_outputs, self.n_features_in_ + 1))

    def _minimise(self, problem: Problem, C: Any, l1_share: float, start: Array) -> Run:
        """Minimise C * sum(loss) + penalty."""
        is_free = self.penalty is None or (isinstance(C, (float, np.floating)) and math.inf == C)
        strength = 0.0 if is_free else 1 / settings.number(C, "C", positive=True)
        strength /= problem.data.total_weight
        problem = problem.penalised(Penalty(strength * (1 - l1_share), strength * l1_share))

        start, column = start.copy(), self._intercept_column()
        if column:
            start = np.array([[*start[0, :-1], start[0, -1] / column, 0.0]])
        start[:, -1] *= problem.fit_intercept
        _centre_classes(start, problem)
        tol = DEFAULT_TOL if self.tol in (None, "auto") else settings.number(self.tol, "tol")
        solver = batch_solver(problem, start, None, tol)
        if self.max_iter not in (None, "auto"):
            solver.cap = settings.count(self.max_iter, "max_iter")
        run = drive(solver, None, Watch(progress=bool(self.verbose)), lambda run: run, report)

        theta = run.point.copy()
        _centre_classes(theta, problem)
        if column:
            theta = theta[:, :-1]
            theta[:, -1] *= column
        return run._replace(point=theta)

    def _keep(self, theta: Array) -> None:
        self.coef_, self.intercept_ = theta[:, :-1].copy(), theta[:, -1].copy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.solver != "liblinear"
        return tags


class LogisticRegression(LogisticModel):
    """Binary or multinomial logistic regression, with scikit-learn's parameters and objective:

        C * sum(log loss) + (1 - l1_ratio) / 2 * sum(w**2) + l1_ratio * sum(|w|)

    `alpha` is another way to say 1 / C.

    Left out, `tol` and `max_iter` mean "converge": to within 1e-6 of the least objective, on raw
    data too. `solver`, `dual`, `random_state` and `n_jobs` are accepted, and gdfast takes its own
    route; but "liblinear" penalises the intercept, as it does in scikit-learn. `n_threads` limits
    the threads, and `loss_curve_` holds the mean objective after each iteration.

    >>> model = LogisticRegression().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0], [5]]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float | str | None = None,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int | str | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.n_threads = n_threads

    @atomic
    def fit(self, X: DataLike, y: DataLike, sample_weight: DataLike = None) -> Self:
        """Fit to the rows of X and their labels y, which may be of any type."""
        l1_share = self._l1_share(self.l1_ratio)
        C = self.C
        if self.alpha is not None:
            if C != 1:
                raise ValueError("pass C or alpha, which is 1 / C, but not both")
            alpha = settings.number(self.alpha, "alpha")
            C = 1 / alpha if alpha else math.inf
        is_warm = settings.flag(self.warm_start, "warm_start") and hasattr(self, "coef_")
        data, self.classes_ = read_classification(self, X, y, sample_weight)
        data = weigh_classes(data, class_factors(self.class_weight, data, self.classes_))
        start = self._theta() if is_warm else self._zeros()
        if start.shape != self._zeros().shape:
            raise ValueError(
                f"warm_start needs the same features and classes as before: coef_ has shape "
                f"{self.coef_.shape}, and this data needs {self._zeros()[:, :-1].shape}"
            )
        run = self._minimise(self._problem(data), C, l1_share, start)
        self._keep(run.point)
        self.n_iter_, self.loss_curve_ = np.array([len(run.history)], np.int32), run.history
        return self


def _centre_classes(theta: Array, problem: Problem) -> None:
    """Softmax ignores what is added to every class. Of the equal models, take the smallest."""
    if len(theta) > 1:
        columns = theta[:, -1:] if problem.penalty.l1 else theta
        columns -= columns.mean(axis=0)


def _with_column(block: Block, value: float) -> Block:
    column = np.full((block.n_rows, 1), value)
    if block.is_sparse:
        from scipy.sparse import csr_array, hstack

        X = hstack([block.X, csr_array(column)], format="csr")
    else:
        X = np.hstack([block.X, column])
    return Block(X, block.targets, block.weights, block.n_threads, False, block.first_row)
