"""The rate that a diverged stochastic run advises must work on the same call."""

import re

import numpy as np
import pytest

import gdfast


def sorted_noise(rng):
    return np.sort(rng.normal(size=400))


def last_row_outlier(rng):
    return np.append(rng.normal(size=399), 1e4)


def rare_events(rng):
    return rng.permutation(np.arange(400) < 3) * 1.0


@pytest.mark.parametrize("targets", [sorted_noise, last_row_outlier, rare_events])
@pytest.mark.parametrize("order", ["cyclic", "shuffle", "random"])
@pytest.mark.parametrize("scale", [False, True])
def test_rows_that_are_all_alike_do_not_drag_the_model_away(targets, order, scale):
    rng = np.random.default_rng(0)
    X, y = 100 + rng.normal(size=(400, 2)), targets(rng)
    options = {"epochs": 200, "order": order, "scale": scale}
    with pytest.raises(gdfast.DivergenceError) as error:
        gdfast.linear.stochastic_gradient_descent(X, y, alpha=1e3, **options)
    rate = float(re.search(r"try alpha=(\S+)", str(error.value))[1])
    fit = gdfast.linear.stochastic_gradient_descent(X, y, alpha=rate, record_path=True, **options)
    costs = np.mean((fit.path.w @ X.T + fit.path.b[:, None] - y) ** 2, axis=1) / 2
    assert fit.status == "max_iter"
    assert costs.max() < 2 * fit.initial_cost


def test_sorted_classes():
    X, y = np.full((300, 1), 50.0), np.arange(300) >= 150
    with pytest.warns(gdfast.ConvergenceWarning, match="diverged") as caught:
        gdfast.logistic.stochastic_gradient_descent(X, y, alpha=1.0, epochs=3, order="cyclic")
    rate = float(re.search(r"try alpha=(\S+)", str(caught[0].message))[1])
    fit = gdfast.logistic.stochastic_gradient_descent(X, y, alpha=rate, epochs=30, order="cyclic")
    assert fit.cost < 1.2 * np.log(2)
