"""The reference is the yardstick, so it is held against loops that take one number at a time."""

import math

import numpy as np
import pytest
from support import LINEAR, assert_close, assert_same_point, descend, some_point, some_weights

from gdfast import reference, schedules
from gdfast._order import sample_order


def loss_and_slope(model, x, y, w, b):
    f = sum(w_j * x_j for w_j, x_j in zip(w, x, strict=True)) + b
    if model is LINEAR:
        return (f - y) ** 2 / 2, f - y
    p = 1 / (1 + math.exp(-f))
    return -y * math.log(p) - (1 - y) * math.log(1 - p), p - y


def loop_cost(model, X, y, w, b, lambda_, weights):
    total = lambda_ / 2 * sum(w_j**2 for w_j in w)
    for i in range(len(X)):
        total += weights[i] * loss_and_slope(model, X[i], y[i], w, b)[0]
    return total / sum(weights)


def loop_gradient(model, X, y, w, b, lambda_, weights, rows):
    m = sum(weights)
    dw, db = [lambda_ / m * w_j for w_j in w], 0.0
    for i in rows:
        slope = weights[i] / (m / len(X)) * loss_and_slope(model, X[i], y[i], w, b)[1]
        for j in range(len(w)):
            dw[j] += slope * X[i][j] / len(rows)
        db += slope / len(rows)
    return np.array(dw), db


@pytest.fixture(params=["plain", "weighted_and_penalised"])
def problem(request, model):
    X, y = model.data(11, 3)
    lambda_, weights = (0.0, np.ones(11)) if request.param == "plain" else (0.7, some_weights(11))
    return X, y, *some_point(X, y), lambda_, weights


def test_cost_and_gradient_equal_loops(model, problem):
    *arguments, weights = problem
    cost = model.reference.compute_cost(*arguments, sample_weight=weights)
    gradient = model.reference.compute_gradient(*arguments, sample_weight=weights)
    assert_close(cost, loop_cost(model, *problem), 1e-13)
    assert_same_point(gradient, loop_gradient(model, *problem, range(11)), 1e-13)


def test_batch_descent_equals_a_loop(model, problem):
    X, y, w, b, lambda_, weights = problem
    fit = model.reference.gradient_descent(
        X, y, w, b, 0.3, 20, lambda_=lambda_, sample_weight=weights
    )
    history = []
    for _ in range(20):
        dw, db = loop_gradient(model, X, y, w, b, lambda_, weights, range(11))
        w, b = w - 0.3 * dw, b - 0.3 * db
        history.append(loop_cost(model, X, y, w, b, lambda_, weights))
    assert_same_point(fit, (w, b), 1e-13)
    assert_close(fit.history, history, 1e-13)
    assert_close(fit.initial_cost, loop_cost(model, *problem), 1e-13)
    assert fit.cost == fit.history[-1]


@pytest.mark.parametrize("order", ["shuffle", "random", "cyclic"])
@pytest.mark.parametrize("batch_size", [1, 4])
def test_stochastic_descent_equals_a_loop(model, problem, order, batch_size):
    X, y, w, b, lambda_, weights = problem
    options = {"batch_size": batch_size, "order": order, "seed": 5, "lambda_": lambda_}
    fit = model.reference.stochastic_gradient_descent(
        X, y, w, b, schedules.inverse_time(0.3, 0.1), 3, sample_weight=weights, **options
    )
    history, update = [], 0
    for epoch in range(3):
        rows, total = sample_order(order, 11, 5, epoch), 0.0
        for first in range(0, 11, batch_size):
            batch = rows[first : first + batch_size]
            total += sum(weights[i] * loss_and_slope(model, X[i], y[i], w, b)[0] for i in batch)
            dw, db = loop_gradient(model, X, y, w, b, lambda_, weights, batch)
            rate = 0.3 / (1 + 0.1 * update)
            w, b, update = w - rate * dw, b - rate * db, update + 1
        history.append((total + lambda_ / 2 * sum(w**2)) / sum(weights))
    assert_same_point(fit, (w, b), 1e-13)
    assert_close(fit.history, history, 1e-13)
    assert_close(fit.cost, loop_cost(model, X, y, w, b, lambda_, weights), 1e-13)


def test_matrix_form_equals_a_loop():
    X, y = LINEAR.data(5, 2)
    theta = np.zeros(2)
    for _ in range(1000):
        theta -= 0.01 * loop_gradient(LINEAR, X, y, theta, 0.0, 0.0, [1] * 5, range(5))[0]
    assert_close(reference.gradient_descent(X, y), theta[:, None], 1e-13)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_scale_steps_as_on_standardised_columns(model, fit_intercept):
    X, y = model.data(11, 3)
    X = X * [1, 10, 100] + 5
    w, b = np.array([0.1, 0.02, -0.003]), 0.4
    weights = np.arange(11) % 3
    repeated = X.repeat(weights, axis=0)
    mean = repeated.mean(axis=0) * fit_intercept
    variance = np.mean((repeated - mean) ** 2, axis=0)

    options = {"lambda_": 2.0, "sample_weight": weights, "fit_intercept": fit_intercept}
    fit = model.reference.gradient_descent(X, y, w, b, 0.3, 1, scale=True, **options)

    dw, db = loop_gradient(model, X, y, w, b, 2.0, weights, range(11))
    move = -0.3 * (dw - mean * db) / variance
    expected = w + move, b - 0.3 * db * fit_intercept - mean @ move
    assert_same_point(fit, expected, 1e-13)
    assert_close(fit.cost, loop_cost(model, X, y, *expected, 2.0, weights), 1e-13)


def test_outputs_are_independent_problems_whose_costs_add(method):
    X, y = LINEAR.data()
    targets = np.column_stack([y, y**2])
    options = {"alpha": 0.1, "count": 3, "lambda_": 0.5, "scale": True}
    both = descend(reference.linear, method, X, targets, **options)
    each = [descend(reference.linear, method, X, column, **options) for column in targets.T]
    assert_close(both.w, np.column_stack([fit.w for fit in each]), 1e-13)
    assert_close(both.b, [fit.b for fit in each], 1e-13)
    assert_close(both.history, each[0].history + each[1].history, 1e-13)


def test_reference_chooses_no_settings(model, method):
    with pytest.raises(TypeError, match="alpha"):
        descend(model.reference, method, *model.data(), count=5)
