"""How both SGD estimators fit: which solver, from where, and what is kept for `partial_fit`."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from gdfast._data import Data
from gdfast._driver import Watch, drive
from gdfast._errors import DivergenceError
from gdfast._inputs import arrays, settings
from gdfast._inputs.data import check_finite
from gdfast._problem import Problem
from gdfast._solvers import scheduled
from gdfast._solvers.epochs import Rule, Sampling, State, cost_met, run_epochs
from gdfast._solvers.scheduled import ScheduledDescent, Stopping
from gdfast._types import Array, DataLike
from gdfast.estimators import _sgd_automatic
from gdfast.estimators._base import SparseCoefficients, report
from gdfast.estimators._sgd_settings import (
    AGGRESSIONS,
    MAX_ITER,
    TOL,
    Limits,
    Settings,
)
from gdfast.estimators._sgd_validation import split

Errors = Callable[[Array], Array]


class BaseSGD(SparseCoefficients):
    """Subclasses turn y into a target for each output, and give `coef_` its shape."""

    random_state: Any
    verbose: int
    warm_start: bool

    def __getstate__(self) -> dict[str, Any]:
        """The curve's room is written in place, so no copy or memory map may share it."""
        state = super().__getstate__()
        return {**state, "_curve_room": np.empty(0)} if "_curve_room" in state else state

    def _begin(self) -> None:
        """Forget the progress of earlier calls."""
        state = self.random_state
        is_seed = type(state) is int and state >= 0
        self._seed = state if is_seed else int(check_random_state(state).randint(2**31))
        self.t_, self.loss_curve_ = 1.0, np.empty(0)
        self._curve_room = np.empty(0)
        self._last_point: Array | None = None  # while `coef_` is an average
        self._streams: _sgd_automatic.Streams = []  # of the automatic solver

    def _split(self, data: Data, limits: Limits, stratify: bool) -> tuple[Data, Data]:
        return split(data, limits.validation_fraction, self.random_state, self._seed, stratify)

    def _fit(
        self,
        data: Data,
        chosen: Settings,
        limits: Limits,
        start: Array,
        errors: Errors | None,
        class_weights: Array | None = None,
    ) -> Self:
        """`errors` judges a model on held-out rows, for early stopping."""
        stopping = _stopping(chosen, limits, errors)
        progress = self.verbose is True or settings.count(self.verbose or 0, "verbose") > 0
        if chosen.schedule == "auto":
            sampling, stopping = self._sampling(chosen), stopping if errors else None
            theta, history, self._streams = _sgd_automatic.fit(
                data, class_weights, start, chosen, limits, sampling, stopping, progress
            )
            self._set_model(theta)
            self.t_ += len(history) * data.n_rows
        else:
            problem = Problem(data, chosen.loss, chosen.penalty, chosen.fit_intercept)
            rule = self._rule(chosen, class_weights)
            solver = ScheduledDescent(problem, rule, _fresh_state(chosen, start), stopping)
            solver.cap = limits.max_iter or MAX_ITER
            count = limits.max_iter if limits.is_exact else None
            history = drive(solver, count, Watch(None, progress), lambda run: run, report).history
            self._keep(rule, solver.state)
        self.n_iter_, self.loss_curve_ = len(history), history
        return self

    def _partial_fit(
        self, data: Data, chosen: Settings, class_weights: Array | None = None
    ) -> Self:
        """One epoch. It skips the driver, which would take longer than a small batch of rows."""
        if chosen.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit")
        if "_seed" not in vars(self):
            self._begin()
        theta = self._theta() if "coef_" in vars(self) else np.zeros(_shape(data))
        if theta.shape != _shape(data):
            raise ValueError(
                f"the fitted model has {len(theta)} outputs and {theta.shape[1] - 1} features, "
                f"but the data has {data.n_targets} and {data.n_features}"
            )
        if chosen.schedule == "auto":
            theta, cost, self._streams = _sgd_automatic.partial_fit(
                data, class_weights, theta, chosen, self._sampling(chosen), self._streams
            )
            self._set_model(theta)
            self.t_, self._last_point = self.t_ + data.n_rows, None
        else:
            cost = self._scheduled_epoch(data, chosen, theta, class_weights)
        self._extend_curve(cost)
        return self

    def _scheduled_epoch(
        self, data: Data, chosen: Settings, theta: Array, class_weights: Array | None
    ) -> float:
        rule, state = self._rule(chosen, class_weights), _fresh_state(chosen, theta, self.t_)
        if state.mean is not None:
            last = self._last_point
            state.theta, state.mean = theta if last is None else last, theta
        # Counting updates as epochs gives each call a shuffle of its own.
        state, records = run_epochs(data, rule, state, state.n_updates, 1)
        if not records:
            check_finite(data)
            problem = Problem(data, chosen.loss, chosen.penalty)
            advice = scheduled.advice(problem, data, rule, state)
            raise DivergenceError(f"the cost overflowed. {advice}")
        self._keep(rule, state)
        return cost_met(records[0], data.total_weight)

    def _sampling(self, chosen: Settings) -> Sampling:
        return Sampling(chosen.order, self._seed, chosen.batch_size)

    def _rule(self, chosen: Settings, class_weights: Array | None) -> Rule:
        return Rule(
            chosen.loss,
            chosen.rates,
            chosen.penalty,
            chosen.fit_intercept,
            self._sampling(chosen),
            is_clamped=True,
            class_weights=class_weights,
            unaveraged=chosen.unaveraged or 0,
            aggression=AGGRESSIONS.get(chosen.schedule, 0),
            skips_weightless=chosen.early_stopping,
        )

    def _keep(self, rule: Rule, state: State) -> None:
        self._set_model(scheduled.model_of(rule, state))
        self._last_point = None if state.mean is None else state.theta
        self.t_ = state.n_updates + 1.0

    def _set_model(self, theta: Array) -> None:
        self.coef_, self.intercept_ = theta[:, :-1].copy(), theta[:, -1].copy()

    def _extend_curve(self, cost: float) -> None:
        length = len(self.loss_curve_)
        if length >= len(self._curve_room):  # doubling keeps a long stream's calls equally quick
            self._curve_room = np.concatenate((self.loss_curve_, np.zeros(length + 1)))
        self._curve_room[length] = cost
        self.n_iter_, self.loss_curve_ = 1, self._curve_room[: length + 1]

    def _start(self, data: Data, coef_init: DataLike, intercept_init: DataLike) -> Array:
        if settings.flag(self.warm_start, "warm_start") and "coef_" in vars(self):
            fitted = self._theta()
            coef_init = fitted[:, :-1] if coef_init is None else coef_init
            intercept_init = fitted[:, -1] if intercept_init is None else intercept_init
        start = np.zeros(_shape(data))
        _fill(start[:, :-1], coef_init, "coef_init")
        _fill(start[:, -1], intercept_init, "intercept_init")
        return start


def _shape(data: Data) -> tuple[int, int]:
    return data.n_targets, data.n_features + 1


def _fill(part: Array, given: DataLike, name: str) -> None:
    if given is None:
        return
    values = arrays.as_float64(given, name)
    if values.shape != part.shape and not (len(part) == 1 and values.size == part.size):
        raise ValueError(
            f"Provided {name} (or the warm start) does not match dataset: it has shape "
            f"{values.shape}, expected {part.shape}"
        )
    part[:] = values.reshape(part.shape)
    arrays.require_finite(part, name)


def _fresh_state(chosen: Settings, theta: Array, t: float = 1.0) -> State:
    """As in scikit-learn, the L1 debts and the adaptive rate start anew with each call."""
    mean = None if chosen.unaveraged is None else np.zeros(theta.shape)
    paid = np.zeros(theta.shape) if chosen.penalty.l1 else None
    has_extras = mean is not None or paid is not None or chosen.schedule in AGGRESSIONS
    lag = np.zeros((len(theta), 3)) if has_extras else None
    return State(theta, int(t) - 1, None, mean, paid, lag)


def _stopping(chosen: Settings, limits: Limits, errors: Errors | None) -> Stopping | None:
    if limits.is_exact:
        return None
    tol = TOL if limits.tol is None else limits.tol
    adaptive_rate = float(chosen.rates(0, 1)[0]) if chosen.schedule == "adaptive" else 0.0
    return Stopping(tol, limits.patience, adaptive_rate, errors)
