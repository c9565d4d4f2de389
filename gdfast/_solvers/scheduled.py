"""Stochastic descent by scikit-learn's rules: its update, its schedules, and its way to stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gdfast._data import Data
from gdfast._driver import Solver
from gdfast._inputs.data import check_finite
from gdfast._losses import LOG
from gdfast._problem import Problem
from gdfast._solvers.advice import working_rate
from gdfast._solvers.epochs import (
    OBJECTIVE_MET,
    Rule,
    State,
    cost_met,
    row_major,
    run_epochs,
    starting_cost,
)
from gdfast._solvers.stability import has_blown_up
from gdfast._types import Array

SLOWDOWN = 5  # of the adaptive rate, at each plateau
LEAST_RATE = 1e-6


class Stopping(NamedTuple):
    """Stop after `patience` epochs in a row that do not beat the best by `tol`."""

    tol: float
    patience: int
    adaptive_rate: float = 0.0  # if set, the first rate: lower it instead, down to LEAST_RATE
    errors: Callable[[Array], Array] | None = None  # to judge each output by, not the objective


class Patience:
    """Counts one output's epochs without improvement."""

    def __init__(self, stopping: Stopping) -> None:
        self.stopping, self.best, self.idle = stopping, math.inf, 0

    def runs_out(self, error: float) -> bool:
        self.idle = self.idle + 1 if error > self.best - self.stopping.tol else 0
        self.best = min(self.best, error)
        if self.idle < self.stopping.patience:
            return False
        self.idle = 0
        return True


class ScheduledDescent(Solver):
    """Each output has its own plateaus, and so its own rate and its own end."""

    unit = "epoch"

    def __init__(
        self, problem: Problem, rule: Rule, state: State, stopping: Stopping | None
    ) -> None:
        data, n_outputs = problem.data, len(state.theta)
        self.problem, self.stopping, self.epoch = problem, stopping, 0
        self.rows = row_major(data, rule)
        self.initial_cost = starting_cost(problem, state.theta)
        is_penalised = bool(stopping and not stopping.errors and not rule.aggression)
        self.rule = rule._replace(meets_penalty=is_penalised)
        self.start, self.state = state, replace(state, paces=np.ones(n_outputs))
        self.running = {k: Patience(stopping) for k in range(n_outputs)} if stopping else {}
        self.latest: dict[int, list[float]] = {}  # each output's record, kept once it stops
        self.cost_met = self.initial_cost

    def advance(self, limit: int) -> Array:
        stopping = self.stopping
        if stopping:  # no output can stop sooner
            idle = max(patience.idle for patience in self.running.values())
            limit = 1 if stopping.errors else min(limit, stopping.patience - idle)
        self.state, records = run_epochs(self.rows, self.rule, self.state, self.epoch, limit)
        if not records:
            check_finite(self.rows)
            self.status = "diverged"
        self.epoch += len(records)
        history = []
        for epoch in records:
            if stopping:
                self.latest.update((k, epoch[k]) for k in self.running)
                met = [record[OBJECTIVE_MET] / self.rows.n_rows for record in epoch]
                self._judge(stopping, stopping.errors(self.state.theta) if stopping.errors else met)
            latest = self.latest.values() if stopping else epoch
            self.cost_met = cost_met(latest, self.rows.total_weight)
            history.append(self.cost_met)
        return np.array(history)

    def _judge(self, stopping: Stopping, errors: Sequence[float] | Array) -> None:
        paces = self.state.paces
        assert paces is not None
        for output in [k for k, patience in self.running.items() if patience.runs_out(errors[k])]:
            if stopping.adaptive_rate * paces[output] > LEAST_RATE:
                paces[output] /= SLOWDOWN
            else:
                paces[output] = 0
                del self.running[output]
        if not self.running:
            self.status = "converged"

    def point(self) -> Array:
        return model_of(self.rule, self.state)

    def cost(self) -> float:
        """The cost met in the last epoch, which spares a pass, unless that looks alarming."""
        met = self.cost_met
        return met if met <= 2 * self.initial_cost else self.problem.cost(self.point())

    def is_unstable(self) -> bool:
        # Where slopes are bounded, large early steps are by design and nothing feeds on itself.
        loss = self.problem.loss
        is_bounded = loss == LOG or loss.limit < math.inf
        return not is_bounded and has_blown_up(self.problem, self)

    def advice(self) -> str:
        return advice(self.problem, self.rows, self.rule, self.start)


def model_of(rule: Rule, state: State) -> Array:
    """The mean of the points visited, once there is one, or else the last point."""
    if state.mean is None or state.n_updates <= rule.unaveraged:
        return state.theta
    if state.paces is None:
        return state.mean
    # An output may have stopped before its averaging began.
    return np.where(state.mean.any(axis=1, keepdims=True), state.mean, state.theta)


def advice(problem: Problem, rows: Data, rule: Rule, start: State) -> str:
    rate = working_rate(rows, rule, start, problem.cost)
    return (
        'The learning rate is too large for this data. Use learning_rate="auto" with no eta0, '
        f'scale the features, or try learning_rate="constant" with eta0={rate:.2g}'
    )


def inverse_scaling(eta0: float, power: float, first: int, count: int) -> Array:
    """eta0 / t**power, for t from 1."""
    times = np.arange(first + 1.0, first + count + 1.0)
    if power == 0.25:  # the regressor's default; two roots are far quicker than one power
        times, power = np.sqrt(times, out=times), 0.5
    times **= power
    return eta0 / times


def optimal(strength: float, first: int, count: int) -> Array:
    """Bottou's 1 / (strength * (t + t0)), starting at the size of a typical weight."""
    times = np.arange(float(first), float(first + count))
    times += strength**-0.75
    return (1 / strength) / times
