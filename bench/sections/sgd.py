"""Stochastic descent against scikit-learn's: at a constant rate, and with every default."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from scipy import sparse
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import gdfast
from bench.checks import Check
from bench.datasets import LATE_FLIGHTS, LOSSES, Dataset, Loss, Source, gaussian, real, text_like
from bench.problem import Problem
from bench.race import optimum
from bench.results import Row, Target
from bench.runner import Comparison, Runner, Section

EPOCHS = 5
L2_STRENGTH = 1e-4  # scikit-learn's default `alpha`
DENSE_SHAPES = [(10_000, 20), (1_000_000, 10), (500_000, 50), (100_000, 200), (20_000, 2000)]
SPARSE_SHAPES = [(300_000, 50_000, 60), (300_000, 1_000_000, 30)]


def sgd_estimator(library: ModuleType, loss: Loss, **settings: Any) -> Any:
    if loss == "linear":
        return library.SGDRegressor(random_state=0, **settings)
    return library.SGDClassifier("log_loss", random_state=0, **settings)


def calm_rate(X: Any) -> float:
    """A rate low enough that two shuffles end at nearly the same objective."""
    values = X.data if sparse.issparse(X) else X.ravel(order="K")
    return 0.02 / (1 + float(values @ values) / X.shape[0])


def _problem(data: Dataset, loss: Loss) -> Problem:
    # scikit-learn damps the intercept on sparse data, so only runs without one are comparable.
    dense = not sparse.issparse(data.X)
    return Problem(data.X, data.y, loss, L2_STRENGTH * len(data.y), fit_intercept=dense)


def _fit_function(problem: Problem, **settings: Any) -> Any:
    descend = getattr(gdfast, problem.loss).stochastic_gradient_descent
    settings["fit_intercept"] = problem.fit_intercept
    return descend(problem.X, problem.y, lambda_=problem.lambda_, **settings)


def _fit_estimator(library: ModuleType, problem: Problem, **settings: Any) -> Any:
    settings["fit_intercept"] = problem.fit_intercept
    return sgd_estimator(library, problem.loss, **settings).fit(problem.X, problem.y)


def constant_rate_section(
    title: str, target: Target, sources: dict[Loss, Sequence[Source]]
) -> Section:
    def rows(runner: Runner) -> Iterator[Row]:
        for loss in LOSSES:
            named = [replace(source, name=f"{loss}, {source.name}") for source in sources[loss]]
            for data in runner.datasets(named):
                problem, rate = _problem(data, loss), calm_rate(data.X)
                same = {"learning_rate": "constant", "eta0": rate, "max_iter": EPOCHS, "tol": None}
                comparison = Comparison(
                    {
                        "function": partial(_fit_function, problem, alpha=rate, epochs=EPOCHS),
                        "estimator": partial(_fit_estimator, gdfast, problem, **same),
                    },
                    {"scikit-learn": partial(_fit_estimator, linear_model, problem, **same)},
                    Check(0.05, problem.objective_and_gain),
                )
                yield runner.compare("sgd", data.name, comparison)

    about = (
        f"{EPOCHS} shuffled epochs of per-sample updates at a constant rate, with the default L2 "
        "penalty, through `stochastic_gradient_descent` and through `SGDRegressor` or "
        "`SGDClassifier`. The two sides shuffle differently, so the check is on the objective. "
        "Sparse data is fitted without an intercept."
    )
    return Section(title, about, {"function": target, "estimator": target}, rows)


def _default_row(runner: Runner, data: Dataset, loss: Loss) -> Row:
    key = f"default sgd | {data.name}"
    problem = _problem(data, loss)
    scaled = replace(problem, X=scale(data.X))  # The pipeline's penalty acts on scaled weights.

    def fit_pipeline() -> Any:
        steps = StandardScaler(), sgd_estimator(linear_model, loss)
        return make_pipeline(*steps).fit(data.X, data.y)[-1]

    baseline = runner.fastest(key, {"scaler and SGD": fit_pipeline}, Check(0, scaled.objective))
    gap = baseline.expected[0][0] / optimum(runner, f"{key}, scaled", scaled)[0][0] - 1
    check = Check(0.01, problem.objective, lower_is_fine=True)
    lowest = optimum(runner, key, problem)
    outcomes = {
        "function": runner.outcome(partial(_fit_function, problem), check, lowest),
        "estimator": runner.outcome(partial(_fit_estimator, gdfast, problem), check, lowest),
    }
    return Row(data.name, f"{baseline.name}, {gap:.1%} above", baseline.seconds, outcomes)


def _default_rows(runner: Runner) -> Iterator[Row]:
    for data in runner.datasets([real("flights"), real("california")]):
        yield _default_row(runner, data, "linear")
    for data in runner.datasets([LATE_FLIGHTS, real("credit"), real("spambase")]):
        yield _default_row(runner, data, "logistic")


DENSE = constant_rate_section(
    "Dense SGD",
    Target(5, 3),
    {loss: [gaussian(m, n, loss) for m, n in DENSE_SHAPES] for loss in LOSSES},
)
SPARSE = constant_rate_section(
    "Sparse SGD",
    Target(3, 2),
    {loss: [real("a9a"), *(text_like(*shape, loss) for shape in SPARSE_SHAPES)] for loss in LOSSES},
)
DEFAULTS = Section(
    "Default SGD on raw data",
    "gdfast with no settings on raw features, which must end within 1% of the optimal objective, "
    "against `StandardScaler` and scikit-learn's default SGD. The baseline's time counts wherever "
    "it ends; its distance above its own optimum is beside its name.",
    dict.fromkeys(["function", "estimator"], Target(2, 1)),
    _default_rows,
)
