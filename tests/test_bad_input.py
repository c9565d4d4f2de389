"""Bad input gets a ``ValueError`` or ``TypeError`` that names the argument and the cause."""

import re
from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from support import CALLS, LINEAR, LOGISTIC, descend

import gdfast


@contextmanager
def refused(*patterns):
    with pytest.raises((ValueError, TypeError)) as caught:
        yield
    assert not isinstance(caught.value, gdfast.DivergenceError)
    for pattern in patterns:
        assert re.search(pattern, str(caught.value))


@pytest.fixture(params=CALLS)
def call(request, model):
    """Call one of the functions on 10 good rows of 3 features, with some arguments replaced."""
    good_X, good_y = model.data(10, 3)

    def call(X=good_X, y=good_y, w=(0.0, 0.0, 0.0), b=0.0, **options):
        return CALLS[request.param](model.fast, X, y, w, b, **options)

    return call


def spoiled(value, shape=(10, 3)):
    """An array whose first bad entry is in row 3 (and column 1), with another further on."""
    array = np.full(shape, 0.5)
    array[(3, 1)[: array.ndim]] = array[(7, 0)[: array.ndim]] = value
    return array


NOT_FINITE = [(np.nan, "(?i)nan"), (np.inf, "(?i)inf"), (-np.inf, "(?i)inf")]


class TestValues:
    @pytest.mark.parametrize(("value", "cause"), NOT_FINITE)
    def test_not_finite_in_x(self, call, value, cause):
        for form in [np.asarray, np.asfortranarray, np.float32, sp.csr_array, sp.csc_array]:
            with refused(r"\bX\b", cause, "row 3", "column 1"):
                call(X=form(spoiled(value)))

    @pytest.mark.parametrize(("value", "cause"), NOT_FINITE)
    def test_not_finite_elsewhere(self, call, value, cause):
        for name in ["y", "sample_weight"]:
            with refused(rf"\b{name}\b", cause, "row 3"):
                call(**{name: spoiled(value, 10)})
        with refused(r"\bw\b", cause):
            call(w=[0, value, 0])
        with refused(r"\bb\b", cause):
            call(b=value)

    @pytest.mark.parametrize("value", [np.nan, np.inf])
    def test_no_route_overlooks_a_bad_value(self, model, value):
        X, y = spoiled(value), model.data(10)[1]
        skipping_them = np.isfinite(X).all(axis=1)
        routes = [
            lambda: model.fast.predict(X, np.ones(3), 0.0),
            lambda: model.fast.predict(X, np.zeros(3), 0.0),
            lambda: gdfast.logistic.predict_proba(X, np.ones(3), 0.0),
            # An infinite logit on the right side has a loss of zero.
            lambda: gdfast.logistic.compute_cost(X, np.ones(10), np.ones(3), 0.0),
            lambda: model.fast.compute_cost(X, y, np.ones(3), 0.0, sample_weight=skipping_them),
            lambda: model.fast.gradient_descent(X, y, alpha=0.1, iters=0),
            lambda: model.fast.gradient_descent(X, y, alpha=0.1, iters=5, scale=True),
            lambda: model.fast.gradient_descent(X, y),
            lambda: model.fast.stochastic_gradient_descent(X, y),
            lambda: gdfast.gradient_descent(X, y),
            lambda: gdfast.zscore_normalize_features(X),
        ]
        for route in routes:
            with refused(r"\bX\b", "row 3", "column 1"):
                route()

    def test_missing(self, call):
        gaps = spoiled(np.nan)
        for X in [
            np.ma.masked_array(np.ones((10, 3)), mask=np.isnan(gaps)),
            pd.DataFrame(gaps).astype("Float64"),
            pl.DataFrame(gaps).fill_nan(None),
            np.where(np.isnan(gaps), None, gaps).tolist(),
        ]:
            with refused(r"\bX\b", "row 3", "column 1"):
                call(X=X)

    def test_text(self, call):
        for X in [np.full((10, 3), "a"), np.full((10, 3), "1.5"), pd.DataFrame([[1, "a", 2]] * 10)]:
            with refused(r"\bX\b"):
                call(X=X)
        with refused(r"\by\b"):
            call(y=["yes", "no"] * 5)

    def test_complex(self, call):
        for form in [np.asarray, sp.csr_array]:
            with refused(r"\bX\b", "complex"):
                call(X=form(np.full((10, 3), 1j)))

    @pytest.mark.parametrize("name", CALLS)
    @pytest.mark.parametrize("labels", [(-1, 1), (1, 2)], ids=str)
    def test_logistic_labels_outside_zero_to_one(self, name, labels):
        X, _ = LOGISTIC.data(10, 3)
        with refused(r"\by\b", *map(str, labels), "(?i)estimator|LogisticRegression"):
            CALLS[name](gdfast.logistic, X, labels * 5, np.zeros(3), 0.0)

    def test_weights_negative_or_all_zero(self, call):
        with refused("sample_weight", "negative|>= 0"):
            call(sample_weight=spoiled(-1, 10))
        with refused("sample_weight", "zero|positive"):
            call(sample_weight=np.zeros(10))


class TestShapes:
    def test_lengths_that_disagree(self, call):
        with refused(r"\by\b", "9", "10"):
            call(y=np.ones(9))
        with refused("sample_weight", "11", "10"):
            call(sample_weight=np.ones(11))
        with refused(r"\bw\b", "4", "3"):
            call(w=np.ones(4))
        with refused(r"\bb\b", "2"):
            call(b=np.ones(2))

    def test_no_rows(self, call):
        with refused(r"\bX\b", "row"):
            call(X=np.ones((0, 3)), y=[])

    def test_three_dimensions(self, call):
        with refused(r"\bX\b", "3"):
            call(X=np.ones((10, 3, 2)))
        with refused(r"\by\b", "3"):
            call(y=np.ones((10, 3, 2)))

    def test_ragged_rows(self, call):
        with refused(r"\bX\b"):
            call(X=[[1, 2, 3]] * 9 + [[1, 2]])

    def test_predict_and_the_matrix_form(self, model):
        with refused(r"\bw\b", "4", "3"):
            model.fast.predict(np.ones((10, 3)), np.ones(4), 0.0)
        with refused(r"\by\b", "9", "10"):
            gdfast.gradient_descent(np.ones((10, 3)), np.ones(9))


class TestSettings:
    @pytest.mark.parametrize(
        ("name", "values"),
        [
            ("alpha", [0, -0.1, np.nan, np.inf, "fast"]),
            ("count", [-1, 2.5, "many"]),
            ("lambda_", [-1, np.nan, np.inf]),
            ("tol", [-1, np.nan]),
            ("n_threads", [0, 1.5]),
            ("callback", [3]),
        ],
    )
    def test_shared(self, model, method, name, values):
        for value in values:
            with refused("iters|epochs" if name == "count" else name):
                options = {"alpha": 0.1, "count": 2, name: value}
                descend(model.fast, method, *model.data(), **options)

    @pytest.mark.parametrize(
        ("options", "patterns"),
        [
            ({"batch_size": 0}, ["batch_size"]),
            ({"batch_size": 2.5}, ["batch_size"]),
            ({"seed": "lucky"}, ["seed"]),
            ({"order": "sorted"}, ["order", "shuffle", "random", "cyclic"]),
        ],
        ids=str,
    )
    def test_stochastic(self, model, options, patterns):
        with refused(*patterns):
            model.fast.stochastic_gradient_descent(*model.data(), alpha=0.1, epochs=2, **options)

    @pytest.mark.parametrize("name", ["alpha", "iters"])
    def test_matrix_form(self, name):
        with refused(name):
            gdfast.gradient_descent(*LINEAR.data(), **{name: -1})

    def test_path_too_large_for_memory_is_refused_with_its_size(self, model, method):
        with refused("record_path", r"\d ?([KMGTP]i?B|bytes)"):
            descend(model.fast, method, *model.data(), alpha=0.1, count=10**12, record_path=True)


def replace_entry(array, position, value):
    array = array.copy()
    array[position] = value
    return array


DAMAGE = {
    "index_too_large": ("indices", lambda a: replace_entry(a, 4, 10)),
    "index_negative": ("indices", lambda a: replace_entry(a, -1, -1)),
    "indices_short": ("indices", lambda a: a[:-1]),
    "data_short": ("data", lambda a: a[:-1]),
    "indptr_decreases": ("indptr", lambda a: replace_entry(a, 1, a[2] + 1)),
    "indptr_starts_below_zero": ("indptr", lambda a: replace_entry(a, 0, -1)),
    "indptr_ends_past_the_data": ("indptr", lambda a: replace_entry(a, -1, 10**6)),
    "indptr_short": ("indptr", lambda a: a[:-1]),
}


class TestMalformedSparse:
    @pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array])
    def test_compressed(self, model, call, form):
        for name, damage in DAMAGE.values():
            X = form(np.ones((10, 3)))
            setattr(X, name, damage(getattr(X, name)))
            with refused(r"\bX\b", "malformed"):
                call(X=X)
            with refused(r"\bX\b", "malformed"):
                model.fast.predict(X, np.ones(3), 0.0)

    @pytest.mark.parametrize("index", [-1, 10])
    def test_coordinates(self, call, index):
        for axis in ["row", "col"]:
            X = sp.coo_array(np.ones((10, 3)))
            getattr(X, axis)[4] = index
            with refused(r"\bX\b", "malformed"):
                call(X=X)
