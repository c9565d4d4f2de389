"""The streaming form of automatic stochastic descent."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support import LINEAR, load_dataset, needs_data, optimal_cost, some_weights

from gdfast._inputs import read
from gdfast._losses import LOG, SQUARED, Kind, Loss
from gdfast._problem import Penalty, Problem
from gdfast._solvers.dual.stream import Stream, learn
from gdfast._solvers.epochs import Sampling

NO_PENALTY = Penalty()


def feed(X, y, n_chunks, loss=SQUARED, penalty=NO_PENALTY, stream=None, weights=None):
    stream = stream or Stream.starting_at(np.zeros((y.size // len(y), X.shape[1] + 1)))
    for rows in np.array_split(np.arange(len(y)), n_chunks):
        data = read(X[rows], y[rows], None if weights is None else weights[rows], SQUARED)
        stream, _ = learn(stream, data, loss, penalty, True, Sampling())
    return stream


def cost(stream, X, y, loss=SQUARED, penalty=NO_PENALTY, weights=None):
    return Problem(read(X, y, weights, SQUARED), loss, penalty).cost(stream.model.copy())


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("n_chunks", [1, 200])
def test_one_pass_over_raw_units_nears_the_minimum(model, n_chunks, layout):
    X, y = model.raw_data(20_000)
    X[:5000, 4] = 0  # a column that starts out constant
    loss, weights = SQUARED if model is LINEAR else LOG, some_weights(len(y))
    stream = feed(layout(X), y, n_chunks, loss, Penalty(1e-3), weights=weights)
    least = optimal_cost(model, X, y, 1e-3 * weights.sum(), weights)
    assert cost(stream, X, y, loss, Penalty(1e-3), weights) < 1.01 * least


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_a_bounded_slope_finds_the_units_of_y(unit):
    X, y = LINEAR.data(5000, 4)
    absolute = Loss(Kind.RESIDUAL, 0.0, 0.0, 1.0)
    reached = cost(feed(X, y * unit, 50, absolute), X, y * unit, absolute) / unit
    assert reached < 1.01 * cost(feed(X, y, 1), X, y, absolute)


def test_l1_gives_exact_zeros():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 10))
    y = 2 * X[:, 0] + rng.normal(size=5000)
    w = feed(X, y, 20, penalty=Penalty(0, 0.2)).model[0, :-1]
    assert w[0] == pytest.approx(1.8, abs=0.05)
    assert not w[1:].any()


@given(st.integers(1, 59), st.integers(1, 11), st.sampled_from([Penalty(), Penalty(0.1, 0.01)]))
def test_a_pickled_stream_resumes_exactly(cut, n_features, penalty):
    X, y = LINEAR.data(60, n_features)
    X, Y = X + 3, np.c_[y, -2 * y]
    stream = feed(X[:cut], Y[:cut], 1, penalty=penalty)
    saved = pickle.dumps(stream._asdict())
    assert b"gdfast" not in saved
    first, second = (
        feed(X[cut:], Y[cut:], 1, penalty=penalty, stream=start)
        for start in (stream, Stream(**pickle.loads(saved)))
    )
    assert np.array_equal(first.model, second.model)
    assert pickle.dumps(stream._asdict()) == saved


@pytest.mark.parametrize("culprit", ["X", "y"])
def test_a_bad_value_is_named_and_changes_nothing(culprit):
    X, y = LINEAR.data()
    stream = feed(X, y, 2)
    saved = pickle.dumps(stream)
    (X if culprit == "X" else y)[7] = np.nan
    with pytest.raises(ValueError, match=f"{culprit} .*row 7"):
        feed(X, y, 1, stream=stream)
    assert pickle.dumps(stream) == saved


@needs_data
def test_a_year_of_flights_in_stored_order():
    X, y = load_dataset("flights")
    assert np.sqrt(2 * cost(feed(X, y, 365, penalty=Penalty(1e-4)), X, y)) <= 16.0
