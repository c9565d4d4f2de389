"""What the arguments of a run mean, and what its ``Fit`` holds."""

import pickle
import sys

import numpy as np
import pytest
from support import (
    LINEAR,
    assert_close,
    assert_identical_fits,
    assert_same_fit,
    assert_same_point,
    descend,
    some_point,
)

import gdfast
from gdfast import _progress, reference
from gdfast._order import sample_order


@pytest.fixture
def run(model, method):
    """Five iterations or epochs on a small problem, unless told otherwise."""

    def run(module=model.fast, **options):
        return descend(module, method, *model.data(), **{"alpha": 0.1, "count": 5} | options)

    return run


def test_matrix_form_has_the_textbook_defaults_and_shape():
    X, y = LINEAR.data()
    theta = gdfast.gradient_descent(X, y)
    assert type(theta) is np.ndarray
    assert theta.shape == (3, 1)
    assert_close(theta, reference.gradient_descent(X, y, alpha=0.01, iters=1000))
    assert_close(gdfast.gradient_descent(X, y[:, None]), theta)
    assert_close(gdfast.gradient_descent(X, y, iters=0), np.zeros((3, 1)))


def test_fit_describes_the_run(model, run):
    X, y = model.data()
    fit = run()
    w, b = fit
    assert (w.shape, type(b), fit.history.shape) == ((3,), float, (5,))
    assert (fit.n_iter, fit.status, fit.path) == (5, "max_iter", None)
    assert_close(fit.cost, model.fast.compute_cost(X, y, w, b))
    assert_close(fit.initial_cost, model.fast.compute_cost(X, y, np.zeros(3), 0.0))


def test_fit_survives_pickling(run):
    fit = run(record_path=True)
    assert_identical_fits(pickle.loads(pickle.dumps(fit)), fit)


def test_count_of_zero_returns_a_copy_of_the_start(model, run):
    w, b = some_point(*model.data())
    fit = run(w=w, b=b, count=0)
    assert_same_point(fit, (w, b), 0)
    assert not np.shares_memory(fit.w, w)
    assert (fit.n_iter, len(fit.history), fit.cost) == (0, 0, fit.initial_cost)


def test_passed_count_runs_on_past_the_minimum(run):
    fit = run(count=3000)
    assert (fit.n_iter, len(fit.history), fit.status) == (3000, 3000, "max_iter")


@pytest.mark.parametrize("start", [{"w": [1, 2, 3]}, {"b": 2}], ids=["w", "b"])
def test_half_a_start_is_completed_with_zeros(model, run, start):
    assert_same_fit(run(**start), run(model.reference, **start))


@pytest.mark.parametrize("count", [2, 60])
def test_without_intercept_b_stays_at_its_start(model, run, count):
    options = {"b": 0.7, "fit_intercept": False, "count": count}
    fit = run(**options)
    assert fit.b == 0.7
    assert_same_fit(fit, run(model.reference, **options))


def test_path_is_the_start_and_every_point_after(model, run):
    w, b = some_point(*model.data())
    fit = run(w=w, b=b, record_path=True)
    assert (fit.path.w.shape, fit.path.b.shape) == ((6, 3), (6,))
    assert_same_point((fit.path.w[0], fit.path.b[0]), (w, b), 0)
    assert_same_point((fit.path.w[-1], fit.path.b[-1]), fit, 0)
    assert_same_fit(fit, run(model.reference, w=w, b=b, record_path=True))


def test_path_of_several_outputs(method):
    X, y = LINEAR.data()
    targets = np.column_stack([y, -y])
    options = {"alpha": 0.1, "count": 40, "record_path": True}
    fit = descend(gdfast.linear, method, X, targets, **options)
    assert (fit.path.w.shape, fit.path.b.shape) == ((41, 3, 2), (41, 2))
    assert_same_fit(fit, descend(reference.linear, method, X, targets, **options))


class TestOrder:
    def test_shuffle_is_a_new_permutation_for_each_epoch_and_seed(self):
        orders = [sample_order("shuffle", 99, seed, epoch) for seed in (0, 1) for epoch in (0, 1)]
        assert all(sorted(order) == list(range(99)) for order in orders)
        assert len({tuple(order) for order in orders}) == 4

    def test_shuffle_sends_every_row_everywhere_equally_often(self):
        orders = np.array([sample_order("shuffle", 5, 0, epoch) for epoch in range(2000)])
        counts = [np.bincount(position, minlength=5) for position in orders.T]
        assert np.abs(np.array(counts) - 400).max() < 90  # five standard deviations

    def test_random_draws_with_replacement(self):
        rows = sample_order("random", 10_000, 0, 0)
        assert len(rows) == 10_000
        assert 0 <= rows.min() <= rows.max() < 10_000
        assert len(set(rows)) / 10_000 == pytest.approx(1 - 1 / np.e, abs=0.02)

    def test_cyclic_is_the_stored_order(self):
        assert sample_order("cyclic", 5, 3, 2).tolist() == [0, 1, 2, 3, 4]

    def test_default_is_shuffle_with_seed_zero(self, model):
        def run(**options):
            return descend(model.fast, "stochastic", *model.data(), alpha=0.1, count=2, **options)

        assert_identical_fits(run(), run(order="shuffle", seed=0))
        assert run().cost != run(seed=1).cost

    def test_one_batch_of_every_row_is_batch_descent(self, model):
        X, y = model.data()
        batch = model.fast.gradient_descent(X, y, alpha=0.1, iters=5)
        fit = model.fast.stochastic_gradient_descent(X, y, alpha=0.1, epochs=5, batch_size=50)
        assert_same_point(fit, batch)
        assert_close(fit.history, [batch.initial_cost, *batch.history[:-1]])


class TestCallback:
    @pytest.mark.parametrize("scale", [False, True])
    def test_sees_the_fit_so_far_after_each_step(self, run, scale):
        seen = []
        final = run(callback=seen.append, scale=scale)
        assert_same_fit(final, run(scale=scale))
        assert [fit.n_iter for fit in seen] == [1, 2, 3, 4, 5]
        for fit in seen:
            expected = run(count=fit.n_iter, scale=scale)
            assert_same_point(fit, expected)
            assert_close(fit.history, expected.history)
            assert_close(fit.cost, expected.cost)

    def test_returning_true_stops_the_run(self, run):
        fit = run(count=100, callback=lambda fit: fit.n_iter == 3, record_path=True)
        assert (fit.status, fit.n_iter, len(fit.history), len(fit.path.b)) == ("stopped", 3, 3, 4)
        assert_same_point(fit, run(count=3))

    def test_its_exception_reaches_the_caller(self, run):
        with pytest.raises(ZeroDivisionError):
            run(callback=lambda fit: 1 / 0)


class TestProgress:
    def test_bar_can_be_forced_on_and_changes_nothing(self, run, capsys):
        fit = run(count=37, progress=True)
        assert "/37" in capsys.readouterr().err
        assert_same_fit(fit, run(count=37))

    @pytest.mark.parametrize(
        ("progress", "on_terminal", "is_long", "shown"),
        [
            (None, True, True, True),
            (None, True, False, False),
            (None, False, True, False),
            (False, True, True, False),
        ],
    )
    def test_bar_appears_by_itself_only_for_a_long_run_on_a_terminal(
        self, run, capsys, monkeypatch, progress, on_terminal, is_long, shown
    ):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
        monkeypatch.setattr(_progress, "DELAY", -1 if is_long else 3600)
        run(progress=progress, tol=0)  # a brief run with no test never looks at the clock
        printed = capsys.readouterr()
        assert (printed.out, bool(printed.err)) == ("", shown)
