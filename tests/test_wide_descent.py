"""Long plain runs on wide data iterate on XX'. They must still give the textbook's numbers."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support import LINEAR, LOGISTIC, assert_same_fit, some_point, some_weights, z_scores

import gdfast
from gdfast._solvers.plain import routes

FORMS = [np.array, np.asfortranarray, scipy.sparse.csr_array]


@pytest.fixture(autouse=True, scope="module")
def routes_taken():
    taken, build = [], routes.RowRoute.__init__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(routes.RowRoute, "__init__", lambda *args: taken.append(1) or build(*args))
        yield taken


def assert_same_run(model, X, y, *start, form=np.array, **options):
    assert_same_fit(
        model.fast.gradient_descent(form(X), y, *start, **options),
        model.reference.gradient_descent(X, y, *start, **options),
    )


@given(
    model=st.sampled_from([LINEAR, LOGISTIC]),
    n_rows=st.integers(1, 40),
    form=st.sampled_from(FORMS),
    n_outputs=st.sampled_from([1, 1, 4]),
    flags=st.tuples(*[st.booleans()] * 5),
)
def test_every_option_gives_the_reference(routes_taken, model, n_rows, form, n_outputs, flags):
    is_warm, is_weighted, is_penalised, is_scheduled, fit_intercept = flags
    X, y = model.data(n_rows, 1_500)
    if model is LINEAR and n_outputs > 1:
        y = np.column_stack([LINEAR.targets(X, seed) for seed in range(n_outputs)])
    routes_taken.clear()
    assert_same_run(
        model, X, y, *(some_point(X, y) if is_warm else ()), form=form,
        alpha=gdfast.schedules.inverse_time(0.3, 0.01) if is_scheduled else 0.3, iters=300,
        sample_weight=some_weights(n_rows) if is_weighted else None,
        lambda_=0.7 * is_penalised, fit_intercept=fit_intercept,
    )  # fmt: skip
    assert routes_taken


@pytest.mark.parametrize("kind", ["centred", "repeated rows", "low rank", "raw units"])
def test_rounding_does_not_build_up_where_rows_depend_on_each_other(routes_taken, model, kind):
    X, y = model.data(12, 120)
    X = {
        "centred": z_scores(X),
        "repeated rows": X[np.arange(12) % 5],
        "low rank": X[:, :2] @ X[:2],
        "raw units": X * np.logspace(-6, 9, 120),
    }[kind]
    alpha = len(X) / np.linalg.norm(X, 2) ** 2
    routes_taken.clear()
    assert_same_run(model, X, y, alpha=alpha, iters=20_000, fit_intercept=False)
    assert routes_taken


def test_path_is_in_the_callers_terms(model):
    X, y = model.data(10, 900)
    fit = model.fast.gradient_descent(X, y, alpha=0.3, iters=200, record_path=True)
    earlier = model.reference.gradient_descent(X, y, alpha=0.3, iters=77)
    np.testing.assert_allclose(fit.path.w[77], earlier.w, atol=1e-12)


def test_too_large_a_rate_is_reported():
    X, y = LINEAR.data(10, 900)
    limit = 2 * len(X) / np.linalg.norm(np.column_stack([X, np.ones(10)]), 2) ** 2
    assert gdfast.linear.gradient_descent(X, y, alpha=0.99 * limit, iters=300).status == "max_iter"
    with pytest.warns(gdfast.ConvergenceWarning, match="diverged"):
        gdfast.linear.gradient_descent(X, y, alpha=1.001 * limit, iters=300)
    with pytest.raises(gdfast.DivergenceError) as caught:
        gdfast.linear.gradient_descent(X, y, alpha=9 * limit, iters=3000)
    assert np.isfinite(caught.value.fit.w).all()


def test_nan_is_located(model):
    X, y = model.data(10, 900)
    X[3, 800] = np.nan
    with pytest.raises(ValueError, match="row 3, column 800"):
        model.fast.gradient_descent(X, y, alpha=0.1, iters=300)
