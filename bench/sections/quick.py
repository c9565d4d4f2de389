"""The short report: real data that ships with scikit-learn, checked against `gdfast.reference`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gdfast
from bench.checks import Check, parameters_and_history
from bench.datasets import BREAST_CANCER, DIABETES, DIGITS, LOSSES, PHOTO, Loss, Source, shape_name
from bench.results import Row, Target
from bench.runner import Comparison, Runner, Section
from bench.sections.sgd import calm_rate, constant_rate_section
from gdfast import reference

ODD_DIGITS = DIGITS.changed("digits, odd or even", lambda X, y: (X, y % 2))
BRIGHT_PIXELS = PHOTO.changed("photo pixels, bright or dark", lambda X, y: (X, 1.0 * (y > 0.5)))
SOURCES: dict[Loss, list[Source]] = {
    "linear": [source.standardised() for source in (DIABETES, DIGITS, PHOTO)],
    "logistic": [source.standardised() for source in (BREAST_CANCER, ODD_DIGITS, BRIGHT_PIXELS)],
}
ITERS = 1000


def _against_reference(runner: Runner, loss: Loss, stochastic: bool) -> Iterator[Row]:
    function = "stochastic_gradient_descent" if stochastic else "gradient_descent"
    for data in runner.datasets(SOURCES[loss]):
        m, n = data.X.shape
        settings: dict[str, Any] = {"X": data.X, "y": data.y}
        if stochastic:
            settings |= {"alpha": calm_rate(data.X), "epochs": 1}
        else:
            # No curvature of z-scored data exceeds n, so this rate is stable.
            settings |= {"alpha": 1 / n, "iters": ITERS}
        ours, theirs = (getattr(getattr(side, loss), function) for side in (gdfast, reference))
        comparison = Comparison(
            {"gdfast": partial(ours, **settings)},
            {"reference": partial(theirs, **settings)},
            Check(1e-10, parameters_and_history),
        )
        yield runner.compare(function, f"{loss}, {data.name} ({shape_name(m, n)})", comparison)


def _stochastic_rows(runner: Runner) -> Iterator[Row]:
    for loss in LOSSES:
        yield from _against_reference(runner, loss, stochastic=True)


SECTIONS = [
    Section(
        "Linear descent against NumPy",
        f"{ITERS:,} iterations, checked against `gdfast.reference` to 1e-10. Most of this gain is "
        "a shortcut: the same iterates follow from X'X and X'y, without reading X again.",
        {"gdfast": Target()},
        partial(_against_reference, loss="linear", stochastic=False),
    ),
    Section(
        "Logistic descent against NumPy",
        f"{ITERS:,} iterations, each a pass over X. The reference is written to be read; the full "
        "report times a NumPy loop tuned for speed.",
        {"gdfast": Target()},
        partial(_against_reference, loss="logistic", stochastic=False),
    ),
    Section(
        "SGD against NumPy",
        "One shuffled epoch. The reference loops over rows in Python, so see also the next table.",
        {"gdfast": Target()},
        _stochastic_rows,
    ),
    constant_rate_section("SGD against scikit-learn", Target(), SOURCES),
]
