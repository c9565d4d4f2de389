"""Default logistic fits against the fastest peer on each data set."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import gdfast
from bench import peers
from bench.datasets import DIGITS, LATE_FLIGHTS, MNIST, Source, gaussian, real, text_like
from bench.problem import Problem
from bench.race import Race
from bench.results import Row, Target
from bench.runner import Runner, Section

MAX_HESSIAN_SIDE = 2000


def fit_estimator(problem: Problem) -> Any:
    return gdfast.LogisticRegression(**problem.logistic_settings()).fit(problem.X, problem.y)


def fit_function(problem: Problem) -> Any:
    return gdfast.logistic.gradient_descent(
        problem.X, problem.y, lambda_=problem.lambda_, fit_intercept=problem.fit_intercept
    )


ESTIMATOR = {"LogisticRegression": fit_estimator}
BOTH_FRONTS = ESTIMATOR | {"gradient_descent": fit_function}


def _section(
    kind: str,
    target: Target,
    sources: Sequence[Source],
    rivals: Sequence[peers.Peer],
    fronts: dict[str, Any],
    l1: bool = False,
    fit_intercept: bool = True,
) -> Section:
    def rows(runner: Runner) -> Iterator[Row]:
        for data in runner.datasets(sources):
            problem = Problem(data.X, data.y, l1=l1, fit_intercept=fit_intercept)
            wide = problem.n_parameters > MAX_HESSIAN_SIDE
            entrants = [peer for peer in rivals if not (wide and peer in peers.FORM_HESSIAN)]
            ours = {column: partial(fit, problem) for column, fit in fronts.items()}
            yield Race(problem, entrants, ours).run(runner, f"optimum {kind}", data.name)

    about = (
        f"Logistic regression with an {'L1' if l1 else 'L2'} penalty, C=1, "
        f"{'an' if fit_intercept else 'no'} intercept. gdfast runs with its defaults. Each peer "
        "runs at the loosest tolerance that brings it within 1e-6 of the optimal objective, and "
        'the fastest is the baseline. A "slower" peer was stopped at 1.5 times the leader\'s time. '
        "The error is gdfast's relative distance above the optimum."
    )
    return Section(f"Time to optimum, {kind}", about, dict.fromkeys(fronts, target), rows)


TEXT = text_like(200_000, 50_000, 50, "logistic")

DENSE = _section(
    "dense binary",
    Target(5, 2),
    [
        LATE_FLIGHTS,
        real("credit"),
        real("spambase"),
        gaussian(500_000, 50, "logistic", correlated=True),
        gaussian(50_000, 500, "logistic", correlated=True),
    ],
    peers.DENSE,
    BOTH_FRONTS,
)
MULTICLASS = _section(
    "multiclass",
    Target(3, 2),
    [DIGITS, real("letter"), MNIST, gaussian(100_000, 50, "logistic", 5, correlated=True)],
    peers.MULTICLASS,
    ESTIMATOR,
)
SPARSE = _section(
    "sparse",
    Target(2, 1.2),
    [real("a9a"), real("w8a"), real("rt_polarity_tfidf"), TEXT],
    peers.SPARSE,
    BOTH_FRONTS,
    fit_intercept=False,
)
L1 = _section(
    "L1",
    Target(2, 1.2),
    [
        real("spambase"),
        real("a9a"),
        real("rt_polarity_tfidf"),
        gaussian(50_000, 100, "logistic", correlated=True),
        text_like(50_000, 50_000, 50, "logistic"),
    ],
    peers.L1,
    ESTIMATOR,
    l1=True,
    fit_intercept=False,
)
