"""The routes through the sample-update kernel all give the textbook loop's result."""

import numpy as np
import pytest
from scipy import sparse

import gdfast
from gdfast import reference
from gdfast._solvers import budget


def make_data(m, n):
    rng = np.random.default_rng(m + n)
    return rng.normal(size=(m, n)), rng.random(m), rng.random(m)


def assert_matches(name, X, y, given=None, **options):
    options = {"alpha": 0.2 / X.shape[1], "epochs": 2, "lambda_": 3.0, **options}
    fit = getattr(gdfast, name).stochastic_gradient_descent(
        X if given is None else given, y, **options
    )
    expected = getattr(reference, name).stochastic_gradient_descent(X, y, **options)
    np.testing.assert_allclose([*fit.w, fit.b], [*expected.w, expected.b], 0, 1e-12)
    np.testing.assert_allclose(fit.history, expected.history, 1e-10)


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("name", ["linear", "logistic"])
@pytest.mark.parametrize("batch_size", [1, 5, 12, 26, 70])
@pytest.mark.parametrize("order", ["shuffle", "cyclic"])
def test_left_over_rows_and_columns(name, batch_size, order):
    for m, n in [(1, 1), (2, 3), (3, 9), (72, 8), (73, 17), (74, 6), (75, 300), (21, 4099)]:
        X, y, weights = make_data(m, n)
        single = X.astype(np.float32)
        options = {
            "batch_size": batch_size,
            "order": order,
            "sample_weight": weights if m % 2 else None,
        }
        for given in (single, np.asfortranarray(single, np.float64), sparse.csr_array(single)):
            assert_matches(name, single.astype(np.float64), y, given, **options)


def test_shrinking_that_rescales_the_model_within_a_group_of_rows():
    X, y, _ = make_data(50, 5)
    for lambda_ in (499.0, 500.0, 700.0):
        assert_matches("linear", X, y, alpha=0.1, lambda_=lambda_)


def test_slopes_of_the_log_loss_at_any_logit():
    for z in (0.0, 1e-300, 0.3466, -0.3466, 5.0, -36.0, -500.0, 1000.0):
        fit = gdfast.logistic.stochastic_gradient_descent([[0.0, 1.0]], [0], [0, 0], z, 1.0, 1)
        assert -fit.w[1] == pytest.approx(1 / (1 + np.exp(-z)), rel=1e-13, abs=0)


def test_a_sparse_model_too_wide_for_the_cache():
    X = sparse.random_array((40, 70_000), density=1e-3, format="csr", rng=0)
    assert_matches("linear", X.toarray(), make_data(40, 1)[1], X, alpha=0.01)


def test_threads_change_no_bit_of_a_pooled_batch():
    X, y, _ = make_data(3000, 40)
    descend = gdfast.logistic.stochastic_gradient_descent
    fits = [descend(X, y, alpha=0.1, epochs=2, batch_size=1100, n_threads=n) for n in (1, 3)]
    np.testing.assert_array_equal(fits[0].w, fits[1].w)
    for order in ("shuffle", "cyclic"):
        assert_matches("logistic", X, y, np.asfortranarray(X), batch_size=1101, order=order)


@pytest.mark.parametrize("order", ["shuffle", "cyclic"])
@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize(
    ("m", "n", "outputs", "batch_size"),
    [(50, 5, 3, 4), (45, 7, 29, 9), (601, 30, 5, 300), (301, 600, 3, 290), (21, 7000, 7, 17)],
)
def test_outputs_that_share_their_batches(m, n, outputs, batch_size, layout, order):
    X, _, weights = make_data(m, n)
    X, y = np.asarray(X, order=layout), X[:, :1] + make_data(m, outputs)[0]
    options = {"batch_size": batch_size, "order": order, "sample_weight": weights}
    assert_matches("linear", X, y, **options)
    descend = gdfast.linear.stochastic_gradient_descent
    one, two = (descend(X, y, alpha=1e-4, epochs=1, n_threads=n, **options) for n in (1, 2))
    np.testing.assert_array_equal(one.w, two.w)


@pytest.mark.parametrize(("n", "average"), [(6, True), (520, True), (520, False)])
def test_a_team_goes_on_without_the_outputs_that_have_stopped(n, average):
    X, y, _ = make_data(90, n)
    labels = np.digitize(y, [0.03, 0.1, 0.3, 0.6])
    options = {"learning_rate": "constant", "eta0": 1 / n, "batch_size": 16, "shuffle": False}
    dense, by_rows = (
        gdfast.SGDClassifier("log_loss", average=average, class_weight={0: 2}, **options).fit(
            x, labels
        )
        for x in (np.asfortranarray(X), sparse.csr_array(X))
    )
    np.testing.assert_allclose(dense.coef_, by_rows.coef_, 0, 1e-12)
    np.testing.assert_allclose(dense.loss_curve_, by_rows.loss_curve_, 1e-10)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [{}, {"batch_size": 3}, {"batch_size": 25}, {"penalty": "elasticnet", "average": True}],
)
def test_a_relay_of_threads_changes_no_bit(form, options):
    X, y, weights = make_data(30_001, 71)  # too large for the cache, in each form
    X[X < 0] = X[:3] = X[-3:] = 0
    options = {"eta0": 1e-3, "max_iter": 2, "tol": None, "random_state": 0, **options}
    one, two = (
        gdfast.SGDRegressor(n_threads=n, **options).fit(form(X), y, sample_weight=weights)
        for n in (1, 2)
    )
    np.testing.assert_array_equal(one.coef_, two.coef_)
    np.testing.assert_array_equal(one.loss_curve_, two.loss_curve_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_row_major_copy_of_any_view(dtype):
    X = np.asfortranarray(make_data(700, 150)[0], dtype)
    for view in (X, X[::-2, 3:], X[:301, ::-1], X.T[:, ::2]):
        y = make_data(len(view), 1)[1]
        assert_matches("linear", view.astype(np.float64), y, view, batch_size=50)


@pytest.mark.parametrize("batch_size", [1, 7, 16])
def test_an_epoch_cut_into_several_kernel_calls(monkeypatch, batch_size):
    monkeypatch.setattr(budget, "CALL_WORK", 2000)
    X, y, _ = make_data(101, 4)
    assert_matches("linear", X, y, alpha=lambda t: 0.1 / (1 + t), batch_size=batch_size)


def test_epochs_that_share_a_kernel_call_equal_epochs_one_by_one():
    X, y, _ = make_data(30, 4)
    options = {"alpha": lambda t: 0.1 / (1 + t), "epochs": 9, "lambda_": 1.0}
    descend = gdfast.linear.stochastic_gradient_descent
    joint, single = descend(X, y, **options), descend(X, y, record_path=True, **options)
    np.testing.assert_array_equal(joint.w, single.w)
    np.testing.assert_array_equal(joint.history, single.history)


def test_an_overflow_among_joint_epochs_keeps_those_before_it():
    X, y, _ = make_data(30, 4)
    with pytest.raises(gdfast.DivergenceError) as error:
        gdfast.linear.stochastic_gradient_descent(X, y, alpha=3.0, epochs=500)
    assert 1 < error.value.fit.n_iter < 500
    assert np.isfinite(error.value.fit.history).all()
