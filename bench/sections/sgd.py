"""Stochastic descent against scikit-learn's: at a constant rate, and with every default."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
RAW_SHAPES = [(100, 3), (300, 50), (5000, 200), (1000, 500), (100, 2000)]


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


class HingeProblem(Problem):
    """What `SGDClassifier()` minimises: a hinge for each class against the rest."""

    def objective(self, fit: Any) -> float:
        raw = self.X @ fit.coef_.T + fit.intercept_
        signs = np.where(self.y[:, None] == fit.classes_[-raw.shape[1] :], 1, -1)
        total = np.maximum(1 - signs * raw, 0).sum() + self.lambda_ / 2 * np.sum(fit.coef_**2)
        return float(total / len(self.y))

    def optimum(self) -> float:
        """No peer gets near it on raw data, so this rests on gdfast's own lower bound."""
        return self.objective(_default_estimator(gdfast, self, tol=1e-4).fit(self.X, self.y))


def _default_estimator(library: ModuleType, problem: Problem, **settings: Any) -> Any:
    if isinstance(problem, HingeProblem):
        return library.SGDClassifier(random_state=0, **settings)
    return sgd_estimator(library, problem.loss, **settings)


def _in_raw_units(m: int, n: int, loss: Loss) -> Source:
    def change(X: Any, y: Any) -> tuple[Any, Any]:
        return (X + 5 * (np.arange(n) % 2)) * np.geomspace(1e-2, 1e4, n), y

    source = gaussian(m, n, loss)
    return source.changed(f"{source.name}, raw units", change)


def _default_row(runner: Runner, data: Dataset, kind: type[Problem], loss: Loss) -> Row:
    key = f"default sgd | {data.name}"
    problem = kind(data.X, data.y, loss, L2_STRENGTH * len(data.y))
    scaler = partial(StandardScaler, with_mean=not sparse.issparse(data.X))
    # The pipeline's penalty acts on scaled weights.
    scaled = replace(problem, X=scaler().fit_transform(data.X))

    def fit_pipeline() -> Any:
        steps = scaler(), _default_estimator(linear_model, problem)
        return make_pipeline(*steps).fit(data.X, data.y)[-1]

    baseline = runner.fastest(key, {"scaler and SGD": fit_pipeline}, Check(0, scaled.objective))
    ratio = baseline.expected[0][0] / optimum(runner, f"{key}, scaled", scaled)[0][0]
    distance = f"{ratio - 1:.1%} above" if ratio < 10 else f"{ratio:.2g} times its optimum"
    calls = {"estimator": lambda: _default_estimator(gdfast, problem).fit(data.X, data.y)}
    if kind is Problem:
        calls = {"function": partial(_fit_function, problem), **calls}
    check = Check(0.01, problem.objective, lower_is_fine=True)
    lowest = optimum(runner, key, problem)
    outcomes = {column: runner.outcome(call, check, lowest) for column, call in calls.items()}
    return Row(data.name, f"{baseline.name}, {distance}", baseline.seconds, outcomes)


def _default_rows(runner: Runner) -> Iterator[Row]:
    def generated(name: str, loss: Loss) -> list[Source]:
        sources = [_in_raw_units(m, n, loss) for m, n in RAW_SHAPES]
        return [replace(source, name=f"{name}, {source.name}") for source in sources]

    binary = [LATE_FLIGHTS, real("credit"), real("spambase")]
    others = [real(name) for name in ("a9a", "rt_polarity_tfidf", "letter", "mnist5k")]
    hinged = [replace(source, name=f"hinge, {source.name}") for source in binary + others]
    groups: list[tuple[type[Problem], Loss, list[Source]]] = [
        (Problem, "linear", [real("flights"), real("california"), *generated("linear", "linear")]),
        (Problem, "logistic", binary + generated("logistic", "logistic")),
        (HingeProblem, "logistic", hinged + generated("hinge", "logistic")),
    ]
    for kind, loss, sources in groups:
        for data in runner.datasets(sources):
            yield _default_row(runner, data, kind, loss)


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
    "it ends; its distance above its own optimum is beside its name. The functions have no hinge "
    "loss, and its optimum is gdfast's own, proven to 1e-4.",
    dict.fromkeys(["function", "estimator"], Target(2, 1)),
    _default_rows,
)
