"""The batch estimators, and the small calls of a serving or streaming loop."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from types import ModuleType
from typing import Any

from sklearn import linear_model

import gdfast
from bench.blas import with_serial_scipy_blas
from bench.checks import Check
from bench.datasets import DIGITS, Dataset, Loss, gaussian, one_hot, real, text_like
from bench.problem import Problem
from bench.results import Row, Target
from bench.runner import Comparison, Runner, Section
from bench.sections.sgd import sgd_estimator
from bench.timing import Call

REGRESSION = [
    real("flights"),
    real("california"),
    gaussian(200_000, 50, "linear", correlated=True),
    gaussian(20_000, 500, "linear", correlated=True),
    gaussian(50_000, 100, "linear", 10),
]
SPARSE_REGRESSION = [
    real("a9a"),
    real("w8a"),
    real("rt_polarity_tfidf"),
    text_like(100_000, 20_000, 40, "linear"),
    text_like(10_000, 100_000, 50, "linear"),
    one_hot(50_000, (5, 12, 50, 300, 600)),
    one_hot(200_000, (7, 24, 300, 2000, 10_000)),
]
# Scaled, because scikit-learn's default solver does not converge on raw features.
CLASSIFICATION = [
    real("credit").standardised(),
    real("spambase").standardised(),
    DIGITS.standardised(),
    gaussian(100_000, 50, "logistic", correlated=True),
]
CV_SETTINGS = {"scoring": "neg_log_loss", "l1_ratios": (0.0,)}
STREAM_CALLS = 100


def _fit(library: ModuleType, name: str, data: Dataset, **settings: Any) -> Any:
    return getattr(library, name)(**settings).fit(data.X, data.y)


def _least_squares(name: str, data: Dataset) -> Comparison:
    problem = Problem(data.X, data.y, "linear", lambda_=float(name == "Ridge"))
    # Wide data is fitted exactly, so the objective is offset to keep a relative error meaningful.
    offset = 1e-6 * data.y.var()
    return Comparison(
        {"fit": partial(_fit, gdfast, name, data)},
        {"scikit-learn": partial(_fit, linear_model, name, data)},
        Check(1e-6, lambda fit: problem.objective(fit) + offset, lower_is_fine=True),
    )


def _cross_validation(name: str, data: Dataset) -> Comparison:
    def fit(library: ModuleType, **settings: Any) -> Call:
        return partial(_fit, library, name, data, **CV_SETTINGS, **settings)

    solvers = ["lbfgs", "newton-cholesky"] if data.y.max() == 1 else ["lbfgs"]
    return Comparison(
        {"fit": fit(gdfast)},
        {
            f"scikit-learn {solver}": with_serial_scipy_blas(fit(linear_model, solver=solver))
            for solver in solvers
        },
        Check(0.02, Problem(data.X, data.y, lambda_=0.0).objective, lower_is_fine=True),
    )


def _fit_rows(runner: Runner) -> Iterator[Row]:
    for name, sources, comparison in (
        ("Ridge", REGRESSION + SPARSE_REGRESSION, _least_squares),
        ("LinearRegression", REGRESSION + SPARSE_REGRESSION, _least_squares),
        ("LogisticRegressionCV", CLASSIFICATION, _cross_validation),
    ):
        for data in runner.datasets(replace(s, name=f"{name}, {s.name}") for s in sources):
            yield runner.compare("estimators", data.name, comparison(name, data))


def _online_model(library: ModuleType, loss: Loss, **settings: Any) -> Any:
    return sgd_estimator(
        library, loss, learning_rate="constant", eta0=0.01, shuffle=False, **settings
    )


def _stream(library: ModuleType, loss: Loss, data: Dataset, rows: int) -> Any:
    model = _online_model(library, loss)
    first_call = {"classes": [0.0, 1.0]} if loss == "logistic" else {}
    for start in range(0, STREAM_CALLS * rows, rows):
        chunk = slice(start, start + rows)
        model.partial_fit(data.X[chunk], data.y[chunk], **(first_call if start == 0 else {}))
    return model.coef_


def _one_row(library: ModuleType, loss: Loss, data: Dataset, method: str) -> Call:
    # Fitted on the first call, so that a failure is reported like any other.
    model = partial(_online_model, library, loss, max_iter=1, tol=None)
    predictor = cache(lambda: getattr(model().fit(data.X, data.y), method))
    row = data.X[:1]
    return lambda: predictor()(row)


def _small_rows(runner: Runner) -> Iterator[Row]:
    calls: list[tuple[Loss, str, list[str]]] = [
        ("linear", "SGDRegressor", ["predict"]),
        ("logistic", "SGDClassifier", ["predict", "predict_proba"]),
    ]
    for loss, name, methods in calls:
        data = Dataset(name, *gaussian(3200, 20, loss).load(None))
        cases = {
            f"{name}.{method}, 1 row": partial(_one_row, loss=loss, data=data, method=method)
            for method in methods
        }
        for rows in (1, 32):
            case = f"{name}.partial_fit, {STREAM_CALLS} calls of {rows} x 20"
            cases[case] = partial(partial, _stream, loss=loss, data=data, rows=rows)
        for case, call_on in cases.items():
            if runner.wants(case):
                ours, theirs = {"call": call_on(gdfast)}, {"scikit-learn": call_on(linear_model)}
                yield runner.compare("small calls", case, Comparison(ours, theirs, Check(1e-8)))


FITS = Section(
    "Ridge, LinearRegression and LogisticRegressionCV",
    "Default fits against scikit-learn's; gdfast's objective must be as low. Cross-validation may "
    "choose a neighbouring C, so there the training loss may be up to 2% higher.",
    {"fit": Target(3, 1.5)},
    _fit_rows,
)
SMALL_CALLS = Section(
    "One-row predict and small partial_fit",
    "Calls whose cost is all overhead, on 20 features.",
    {"call": Target(5)},
    _small_rows,
)
