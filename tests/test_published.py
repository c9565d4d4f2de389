"""Results printed by others: course labs, NIST's certified regressions and a textbook table."""

import json
from contextlib import nullcontext
from decimal import Decimal

import numpy as np
import pytest
from support import DATA, needs_data

import gdfast
from gdfast import reference

pytestmark = needs_data

PUBLISHED = DATA / "published"
CASES = json.loads((PUBLISHED / "cases.json").read_text())["cases"] if DATA.is_dir() else []

each_package = pytest.mark.parametrize("package", [gdfast, reference], ids=["fast", "reference"])


def cases(kind, model=None):
    chosen = [case for case in CASES if case["kind"] == kind and model in (None, case["model"])]
    return pytest.mark.parametrize("case", chosen, ids=[case["name"] for case in chosen])


def load(case):
    """The case's features and target, and the spread that z-scoring divided by."""
    table = np.loadtxt(PUBLISHED / case["data"], delimiter=",", skiprows=1)
    X, y, sigma = table[:, :-1], table[:, -1], None
    for transform in case["settings"].get("features", []):
        if transform == "zscore":
            X, _, sigma = gdfast.zscore_normalize_features(X)
        elif transform == "map_feature6":
            powers = [(i - j, j) for i in range(1, 7) for j in range(i + 1)]
            X = np.column_stack([X[:, 0] ** p * X[:, 1] ** q for p, q in powers])
        else:
            X = X ** np.arange(1, int(transform.removeprefix("poly")) + 1)
    return X, y, sigma


def assert_as_printed(actual, printed, rtol=1e-12):
    """To half a unit of the last printed digit, or ``rtol`` where that is looser."""
    if isinstance(printed, dict):
        actual, printed = actual[[int(index) for index in printed]], list(printed.values())
    for value, text in zip(np.ravel(actual), np.ravel(printed), strict=True):
        half_unit = 10.0 ** Decimal(str(text)).as_tuple().exponent / 2
        assert value == pytest.approx(float(text), rel=rtol, abs=half_unit)


@each_package
@cases("eval")
def test_cost_and_gradient(package, case):
    module, settings = getattr(package, case["model"]), case["settings"]
    X, y, _ = load(case)
    arguments = X, y, np.ravel(settings["w"]), settings["b"], settings.get("lambda_", 0.0)
    dw, db = module.compute_gradient(*arguments)
    results = {"cost": module.compute_cost(*arguments), "dj_dw": dw, "dj_db": db}
    for name, printed in case["published"].items():
        assert_as_printed(results[name], printed)


@each_package
@cases("gd")
def test_descent(package, case):
    module, settings = getattr(package, case["model"]), case["settings"]
    X, y, sigma = load(case)
    arguments = np.ravel(settings["w"]), settings["b"], settings["alpha"], settings["num_iters"]
    warns = package is gdfast and case["name"].endswith("diverges")
    with pytest.warns(gdfast.ConvergenceWarning) if warns else nullcontext():
        fit = module.gradient_descent(X, y, *arguments, lambda_=settings.get("lambda_", 0.0))
    predictions = module.predict(X, *fit)
    results = {
        "w": fit.w,
        "b": fit.b,
        "J_history": fit.history,
        "sigma": sigma,
        "predictions": predictions,
        "accuracy_percent": 100 * np.mean(predictions == y),
    }
    for name, printed in case["published"].items():
        assert_as_printed(results[name], printed)


@cases("optimum", "linear")
def test_automatic_run_finds_the_certified_coefficients(case):
    X, y, _ = load(case)
    fit = gdfast.linear.gradient_descent(X, y, fit_intercept=case["settings"]["fit_intercept"])
    certified = np.array([*case["published"]["w"], case["published"]["b"]], dtype=float)
    digits = min(case["lstsq_digits"] - 1, 9)
    assert fit.status == "converged"
    np.testing.assert_allclose([*fit.w, fit.b], certified, rtol=10.0**-digits)


@cases("optimum", "logistic")
def test_automatic_run_finds_the_textbook_table(case):
    X, y, _ = load(case)
    fit = gdfast.logistic.gradient_descent(X, y)
    assert fit.status == "converged"
    for name, printed in case["published"].items():
        assert_as_printed(getattr(fit, name), printed, rtol=1e-5)
