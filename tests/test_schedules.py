import math
import pickle

import numpy as np
import pytest
from support import assert_same_fit, assert_same_point, descend

from gdfast.schedules import cosine, exponential, inverse_time, step

FORMULAS = {
    inverse_time(0.2, 0.01): lambda t: 0.2 / (1 + 0.01 * t),
    inverse_time(0.2, 0.01, power=0.75): lambda t: 0.2 / (1 + 0.01 * t) ** 0.75,
    exponential(0.2, 0.99): lambda t: 0.2 * 0.99**t,
    step(0.2, 7, 0.9): lambda t: 0.2 * 0.9 ** (t // 7),
    cosine(0.2, 100): lambda t: 0.1 * (1 + math.cos(math.pi * t / 100)) if t < 100 else 0,
}
each_schedule = pytest.mark.parametrize("schedule", FORMULAS, ids=repr)


@each_schedule
def test_schedule_follows_its_formula(schedule):
    updates = [*range(150), 10**4, 10**12]
    expected = [FORMULAS[schedule](t) for t in updates]
    np.testing.assert_allclose(schedule(np.array(updates)), expected, rtol=1e-12)
    assert schedule(0) == 0.2


@each_schedule
def test_schedule_takes_updates_in_any_form_and_leaves_them_alone(schedule):
    updates = np.random.default_rng(0).permutation(120).reshape(8, 15).T[::-1]
    expected = np.vectorize(FORMULAS[schedule], otypes=[float])(updates)
    for form in (updates, updates.tolist(), updates.astype(float), updates.astype(np.uint8)):
        np.testing.assert_allclose(schedule(form), expected, rtol=1e-12)
        np.testing.assert_array_equal(form, updates)
    assert isinstance(schedule(3), float)
    assert schedule([]).shape == (0,)


@each_schedule
def test_schedule_survives_pickling(schedule):
    assert pickle.loads(pickle.dumps(schedule)) == schedule


@pytest.mark.parametrize(
    ("make", "arguments", "error", "name"),
    [
        (inverse_time, (0, 0.1), ValueError, "alpha"),
        (inverse_time, (0.1, -1), ValueError, "decay"),
        (inverse_time, (0.1, 1, math.inf), ValueError, "power"),
        (exponential, (math.nan, 0.5), ValueError, "alpha"),
        (exponential, (0.1, 1.5), ValueError, "rate"),
        (step, (0.1, 0, 0.5), ValueError, "every"),
        (step, (0.1, 2.5, 0.5), ValueError, "every"),
        (step, (0.1, 2, 0), ValueError, "factor"),
        (cosine, (0.1, 0), ValueError, "updates"),
        (cosine, ("0.1", 10), TypeError, "alpha"),
    ],
)
def test_bad_argument_is_named(make, arguments, error, name):
    with pytest.raises(error, match=f"^{name} must be"):
        make(*arguments)


@each_schedule
def test_scheduled_run_matches_the_reference(model, method, schedule):
    X, y = model.data(20)
    options = {"alpha": schedule, "count": 120 if method == "batch" else 6, "lambda_": 0.5}
    assert_same_fit(
        descend(model.fast, method, X, y, **options),
        descend(model.reference, method, X, y, **options),
    )


def test_a_mini_batch_is_one_update_and_the_numbers_run_on(model):
    X, y = model.data(10)  # three batches an epoch, so update 6 opens the third epoch
    options = {"batch_size": 4, "order": "cyclic"}
    fit = model.fast.stochastic_gradient_descent(
        X, y, alpha=lambda t: np.where(t == 6, 0.3, 0.0), epochs=4, **options
    )
    assert_same_point(fit, model.reference.gradient_descent(X[:4], y[:4], alpha=0.3, iters=1))


def test_update_numbers_run_on_through_a_long_run(model, method):
    X, y = model.data(1)
    fit = descend(
        model.fast, method, X, y, alpha=lambda t: np.where(t == 19_999, 0.3, 0.0), count=20_000
    )
    assert_same_point(fit, model.reference.gradient_descent(X, y, alpha=0.3, iters=1))


@pytest.mark.parametrize(
    "schedule",
    [lambda t: 0.1 - t, lambda t: t * np.nan, lambda t: np.full(len(t) + 1, 0.1)],
    ids=["negative", "nan", "wrong_length"],
)
def test_bad_rates_from_a_schedule_are_refused(model, method, schedule):
    with pytest.raises(ValueError, match=r"alpha|schedule"):
        descend(model.fast, method, *model.data(), alpha=schedule, count=5)
