"""Values known without a reference. gdfast and its reference must both give them."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from support import (
    LINEAR,
    LOGISTIC,
    assert_close,
    assert_same_fit,
    assert_same_point,
    descend,
    some_point,
    some_weights,
)

import gdfast


@pytest.fixture(params=["fast", "reference"])
def side(request):
    return request.param


@pytest.fixture
def module(model, side):
    return getattr(model, side)


@pytest.fixture
def logistic(side):
    return getattr(LOGISTIC, side)


@pytest.mark.parametrize("lambda_", [0.0, 3.0])
@pytest.mark.parametrize("weights", [None, some_weights(50)], ids=["unweighted", "weighted"])
def test_gradient_is_the_derivative_of_the_cost(model, module, lambda_, weights):
    X, y = model.data(50, 4)
    point = np.append(*some_point(X, y))

    def cost(point):
        return module.compute_cost(X, y, point[:-1], point[-1], lambda_, sample_weight=weights)

    numerical = [(cost(point + h) - cost(point - h)) / 2e-5 for h in 1e-5 * np.eye(5)]
    dw, db = module.compute_gradient(X, y, point[:-1], point[-1], lambda_, sample_weight=weights)
    assert_close(np.append(dw, db), numerical, 1e-8)


def test_linear_values_worked_by_hand(side):
    linear = getattr(LINEAR, side)
    x, y = [1.0, 2.0], [3.0, 8.0]  # at w = 2 and b = 1 the residuals are 0 and -3
    assert linear.compute_cost(x, y, 2.0, 1.0) == 9 / 4
    assert linear.compute_cost(x, y, 2.0, 1.0, 3.0) == 9 / 4 + 3
    assert linear.compute_gradient(x, y, 2.0, 1.0) == (-3.0, -1.5)
    assert linear.compute_gradient(x, y, 2.0, 1.0, 3.0) == (0.0, -1.5)
    assert linear.predict(x, 2.0, 1.0).tolist() == [3.0, 5.0]


def test_integer_weights_repeat_and_drop_rows(model, module):
    X, y = model.data()
    counts = np.arange(50) % 4
    repeated = X.repeat(counts, axis=0), y.repeat(counts)
    point = *some_point(X, y), 2.0
    assert_close(
        module.compute_cost(X, y, *point, sample_weight=counts),
        module.compute_cost(*repeated, *point),
    )
    assert_same_point(
        module.compute_gradient(X, y, *point, sample_weight=counts),
        module.compute_gradient(*repeated, *point),
    )
    options = {"alpha": 0.2, "iters": 30, "lambda_": 2.0, "scale": True}
    assert_same_fit(
        module.gradient_descent(X, y, sample_weight=counts, **options),
        replace(module.gradient_descent(*repeated, **options), is_weighted=True),
    )


def test_one_feature_gives_plain_floats(model, module, method):
    X, y = model.data(20, 1)
    fit = descend(module, method, X[:, 0], y, alpha=0.1, count=3, record_path=True)
    dw, db = module.compute_gradient(X[:, 0], y, fit.w, fit.b)
    assert {type(value) for value in (fit.w, fit.b, fit.cost, dw, db)} == {float}
    assert fit.path.w.shape == fit.path.b.shape == (4,)
    as_column = descend(module, method, X, y, alpha=0.1, count=3)
    assert_same_point(as_column, ([fit.w], fit.b))


def test_predict_is_one_from_probability_one_half(logistic):
    labels = logistic.predict([-1.0, -1e-9, 0.0, 1e-9, 1.0], 1.0, 0.0)
    assert_close(labels, [0, 0, 1, 1, 1], 0)


def test_soft_labels_mix_the_two_losses(logistic):
    expected = 0.3 * math.log1p(math.exp(-2)) + 0.7 * math.log1p(math.exp(2))
    assert_close(logistic.compute_cost([1.0], [0.3], 2.0, 0.0), expected, 1e-14)


@pytest.mark.usefixtures("simd_level")
class TestExtremeLogits:
    def test_cost_and_gradient_stay_exact(self, logistic):
        x, y = np.tile([1000.0, -1000.0], 50), np.tile([0, 1], 50)
        assert logistic.compute_cost(x, y, 1.0, 0.0) == pytest.approx(1000, rel=1e-14)
        assert logistic.compute_cost(x, 1 - y, 1.0, 0.0) == pytest.approx(0, abs=1e-300)
        assert logistic.compute_gradient(x, y, 1.0, 0.0) == pytest.approx((1000, 0), rel=1e-14)

    @pytest.mark.parametrize("margin", [10, 20, 40, 300])
    @pytest.mark.parametrize("n_rows", [2, 1000])
    def test_tiny_losses_keep_their_digits(self, logistic, margin, n_rows):
        x, y = np.resize([1.0, -1.0], n_rows), np.resize([1, 0], n_rows)
        assert_close(logistic.compute_cost(x, y, margin, 0.0), math.log1p(math.exp(-margin)))

    def test_probabilities_keep_their_ranking(self, logistic):
        z = np.arange(-1000.0, 1001.0)
        p = logistic.predict_proba(z, 1.0, 0.0)
        assert 0 <= p[0] < 1e-300
        assert p[-1] == 1
        assert np.all(np.diff(p) >= 0)
        assert np.all(np.diff(p[(z > -700) & (z < 30)]) > 0)

    def test_descent_stays_finite(self, logistic, method):
        x, y = np.tile([1000.0, -1000.0], 50), np.tile([0, 1], 50)
        fit = descend(logistic, method, x, y, w=1.0, alpha=1e-6, count=3)
        assert 0 < fit.cost < fit.initial_cost == pytest.approx(1000)

    def test_sigmoid_is_accurate_over_its_whole_range(self):
        z = np.linspace(-700, 700, 20_001)
        np.testing.assert_allclose(gdfast.sigmoid(z), expit(z), rtol=1e-14)
        assert_close(gdfast.sigmoid([-1e300, -1000, 0, 1000, 1e300]), [0, 0, 0.5, 1, 1], 1e-300)


def test_sigmoid_keeps_the_shape_of_its_argument():
    z = np.arange(-12, 12).reshape(2, 3, 4)
    for view in [z, z.T, z[:, ::2, ::-1], z[:0], z.tolist()]:
        assert_close(gdfast.sigmoid(view), expit(np.array(view, dtype=float)), 1e-14)
    assert isinstance(gdfast.sigmoid(0), float)
    assert gdfast.sigmoid(0) == 0.5
