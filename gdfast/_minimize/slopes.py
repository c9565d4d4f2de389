"""Gradients, from the caller or from finite differences, and the natural unit of each entry.

An entry's width is how far it can move before the function's curvature tells. Measuring x in
widths is to any function what z-scores are to a regression.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gdfast._minimize.function import Function
from gdfast._types import Array

EPSILON = sys.float_info.epsilon


def longest(vector: Array) -> float:
    """The largest absolute entry, or NaN if there is one. It is quicker than `max`."""
    sizes = np.abs(vector)
    return float(sizes[sizes.argmax()])


class GivenSlopes:
    """The caller's own gradient."""

    def __init__(self, function: Function) -> None:
        self.function = function

    def gradient(self, x: Array, cost: float | None = None) -> Array:
        gradient: Array = self.function.gradient(x)
        return gradient

    def survey(
        self, x: Array, cost: float, gradient: Array, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """The gradient, and widths from a few random nudges of all entries at once."""
        # Each nudge is resized until it bends the function this much: little, but not rounding.
        target = 1e-10 * max(abs(cost), longest(x * gradient))
        size = np.abs(x)
        widths, least = 1e-6 * np.where(size, size, 1e-6), 1e3 * np.spacing(size)
        # The slope's share gives a width to entries in which the function is straight.
        straight = 1e-6 * np.abs(gradient)
        for _ in range(8):
            first, second = np.copysign(widths, random.random((2, len(x))) - 0.5)
            change = np.abs(self.function.gradient(x + first) - gradient)
            change += np.abs(self.function.gradient(x + second) - gradient)
            bend = widths * (change + straight)
            target = target or float(np.nan_to_num(bend).max())
            factor = np.minimum(np.fmax(np.sqrt(target / bend), 1e-3), 1e3)
            widths, before = np.maximum(widths * factor, least), widths
            if longest(np.log2(widths / before)) < 1:
                break
        return gradient, widths


class EstimatedSlopes:
    """Finite differences. Each entry keeps its step for as long as that stays accurate."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.chosen: dict[int, Difference] = {}
        self.n_gradients = 0

    def gradient(self, x: Array, cost: float | None = None) -> Array:
        self.n_gradients += 1
        cost = self.function.value(x) if cost is None else cost
        return np.array([self._difference(x, cost, entry).slope for entry in range(len(x))])

    def survey(
        self, x: Array, cost: float, gradient: Array, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """The gradient from new steps, and widths from the same values."""
        if self.n_gradients > 1:  # the first gradient's steps are new already
            self.chosen.clear()
            gradient = self.gradient(x, cost)
        steps = np.array([found.step for found in self.chosen.values()])
        bends = np.array([found.bend for found in self.chosen.values()])
        # A bend well above the noise, so that gradients a width apart differ by more than error.
        target = 1e5 * max(found.noise for found in self.chosen.values())
        return gradient, steps * np.sqrt(np.where(np.minimum(target, bends) > 0, target / bends, 1))

    def _difference(self, x: Array, cost: float, entry: int) -> Difference:
        here, line = x.item(entry), partial(self.function.value_along, x, entry)
        if last := self.chosen.get(entry):
            again = difference(line, here, cost, last.step)
            if again.error < 30 * last.error < math.inf:
                return again
        self.chosen[entry] = best_difference(line, here, cost)
        return self.chosen[entry]


class Difference(NamedTuple):
    """What five evenly spaced values say about a function of one number."""

    step: float
    slope: float
    bend: float  # a bound on the second difference
    signal: float  # the size of the first and second differences
    error: float  # the higher differences and the noise, relative to the signal
    noise: float


def difference(
    line: Callable[[float], float], x: float, cost: float, step: float, noise: float = 0.0
) -> Difference:
    far_left, left = line(x - 2 * step) - cost, line(x - step) - cost
    right, far_right = line(x + step) - cost, line(x + 2 * step) - cost
    first, second = (right - left) / 2, right + left
    third, fourth = (far_right - far_left) / 2 - 2 * first, far_right + far_left - 4 * second
    signal, doubt = abs(first) + abs(second), abs(third) + abs(fourth) + EPSILON * abs(cost)
    error = (doubt + noise) / signal if signal and step >= math.ulp(x) else math.inf
    slope = (first - third / 6) / step
    return Difference(step, slope, abs(second) + doubt, signal, error, noise)


def best_difference(line: Callable[[float], float], x: float, cost: float) -> Difference:
    """Try ever longer steps: short ones drown in rounding, and long ones miss the detail.

    No rule from the size of x would do, since x may be 0, or a timestamp. Steps are powers of
    two, so that x + step is exact.
    """
    step = max(math.ulp(x), 2.0**-100)
    best = trial = difference(line, x, cost, step)
    noise = 0.0  # the first change seen is as fine as the function gets
    while math.isfinite(trial.slope) and step < 1e12 * max(abs(x), 1):
        if not noise and trial.signal:
            noise, best = trial.signal, trial._replace(error=1 + trial.error, noise=trial.signal)
        elif trial.error < best.error:
            best = trial
        if best.error < 1e-8 or trial.signal > 1e10 * noise:
            break
        step *= 16
        trial = difference(line, x, cost, step, noise)
    return best
