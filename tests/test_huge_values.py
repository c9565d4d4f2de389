"""Huge values in raw data: what float64 can fit is fitted, and the rest is refused."""

import numpy as np
import pytest
from scipy import sparse
from support import LINEAR, LOGISTIC, optimal_cost

from gdfast import LinearRegression, LogisticRegression, SGDClassifier, linear, logistic

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4))
MISSING = np.arange(300) % 10 == 3
REFUSED = "of X has values so far beyond"
AUTOMATIC = pytest.mark.parametrize(
    ("model", "method", "within"),
    [
        (LINEAR, "gradient_descent", 1e-7),
        (LOGISTIC, "gradient_descent", 1e-7),
        (LINEAR, "stochastic_gradient_descent", 1e-2),
        (LOGISTIC, "stochastic_gradient_descent", 1e-2),
    ],
    ids=str,
)


def filled(value, columns, rows=MISSING):
    spoilt = X.copy()
    spoilt[rows, columns] = value
    return spoilt


def cost_of(model, method, X, y):
    return model.reference.compute_cost(X, y, *getattr(model.fast, method)(X, y))


@AUTOMATIC
def test_ids_from_two_eras(model, method, within):
    rng = np.random.default_rng(1)
    old, new = rng.integers(1, 1000, (300, 2)), rng.uniform(1.2e18, 1.3e18, (300, 2))
    raw, y = np.c_[np.where(MISSING[:, None], old, new), X], model.targets(X)
    assert cost_of(model, method, raw, y) == pytest.approx(optimal_cost(model, raw, y), rel=within)


@AUTOMATIC
def test_an_eleven_digit_code_in_two_columns(model, method, within):
    raw, y = filled(99_999_999_999, slice(2)), model.targets(X)
    least = optimal_cost(model, np.c_[raw[:, 0] - raw[:, 1], raw[:, 1:]], y)
    assert cost_of(model, method, raw, y) == pytest.approx(least, rel=within)


@AUTOMATIC
def test_huge_values_that_vary_in_step_are_refused(model, method, within):
    with pytest.raises(ValueError, match=REFUSED):
        cost_of(model, method, filled(1e20 * X[MISSING, 3:], slice(2)), model.targets(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("indicator", [MISSING, ~MISSING])
def test_a_fill_value_beside_its_indicator(indicator, form):
    raw, y = form(np.c_[filled(1e20, 0), indicator]), LOGISTIC.targets(X)
    with pytest.raises(ValueError, match=REFUSED):
        logistic.gradient_descent(raw, y)
    with pytest.raises(ValueError, match=REFUSED):
        SGDClassifier(alpha=0).fit(raw, y)
    assert logistic.gradient_descent(raw, y, lambda_=1.0).status == "converged"


def test_a_fill_value_is_not_blamed_for_dummies_that_add_up_to_one():
    raw, y = np.c_[filled(1e20, 0), X[:, 1] > 0, X[:, 1] <= 0], LINEAR.targets(X)
    least = optimal_cost(LINEAR, raw[:, :-1], y)
    assert cost_of(LINEAR, "gradient_descent", raw, y) == pytest.approx(least, rel=1e-9)


def test_a_fill_value_among_many_sparse_columns():
    rng = np.random.default_rng(2)
    tame = sparse.random_array((900, 300), density=0.05, rng=rng).toarray()
    raw, y = tame.copy(), rng.normal(size=900)
    raw[7, 0], tame[:, 0] = 1e20, np.arange(900) == 7
    fit = linear.gradient_descent(sparse.csr_array(raw), y)
    assert linear.compute_cost(raw, y, *fit) == pytest.approx(optimal_cost(LINEAR, tame, y))


def stream(raw, y, size):
    model = LinearRegression()
    for start in range(0, len(y), size):
        model.partial_fit(raw[start : start + size], y[start : start + size])
    return model


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("rows", [slice(20), slice(20, 40)])
def test_a_chunk_of_nothing_but_fill_values(rows, size):
    y = LINEAR.targets(X)[:60]
    with pytest.raises(ValueError, match=REFUSED):
        stream(filled(1e20, slice(2), rows)[:60], y, size)
    lone = filled(1e20, 0, rows)[:60]
    model = stream(lone, y, size)
    cost = linear.compute_cost(lone, y, model.coef_, model.intercept_)
    assert cost == pytest.approx(optimal_cost(LINEAR, lone, y), rel=1e-9)


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("code", [0, -1])
def test_streamed_timestamps_with_a_code_for_missing(code, size):
    stamps = np.where(MISSING[:, None], 1.7e18 + 1e15 * X[:, :2], code)
    raw, y = np.c_[stamps, X[:, 2:]][:100], LINEAR.targets(X)[:100]
    model = stream(raw, y, size)
    cost = linear.compute_cost(raw, y, model.coef_, model.intercept_)
    assert cost == pytest.approx(optimal_cost(LINEAR, raw, y), rel=1e-7)


CLASSES = (X @ rng.normal(size=(4, 4)) + rng.gumbel(size=(300, 4))).argmax(axis=1)


def softmax_cost(raw, **options):
    model = LogisticRegression(**options).fit(raw, CLASSES)
    loss = -model.predict_log_proba(raw)[np.arange(300), CLASSES].sum()
    return loss + (np.abs(model.coef_).sum() if options else np.square(model.coef_).sum() / 2)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}])
@pytest.mark.parametrize("columns", [0, slice(2)])
@pytest.mark.parametrize("classes", [[0], [1], [0, 2], [1, 2, 3]])
def test_a_code_in_the_rows_of_only_some_classes(classes, columns, options, form):
    """The least cost hardly depends on the size of a code, and a million gives no trouble."""
    rows = [(k == CLASSES).argmax() for k in classes]
    least = softmax_cost(filled(1e6, columns, rows), **options)
    for code in (999_999_999, -999_999_999_999):
        raw = np.sign(code) * filled(abs(code), columns, rows)
        assert softmax_cost(form(raw), **options) == pytest.approx(least, rel=2e-5)


def test_classes_that_a_fill_value_ties_beyond_float64_are_refused():
    rows = np.flatnonzero(CLASSES < 2)[:5]
    with pytest.raises(ValueError, match="column 2 " + REFUSED):
        softmax_cost(filled(1e20, 2, rows))


@pytest.mark.parametrize("classes", [[0], [1], [2], [0, 2]])
def test_a_code_and_its_square_among_classes(classes):
    rows = [(k == CLASSES).argmax() for k in classes]
    raw = filled(999_999, 0, rows)
    raw = np.c_[raw, raw[:, 0] ** 2]
    tame = raw.copy()
    tame[np.ix_(rows, [0, 4])] /= 1e6
    assert softmax_cost(raw) == pytest.approx(softmax_cost(tame), rel=2e-5)
