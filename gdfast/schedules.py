"""Decaying learning rates, to pass as ``alpha``.

A schedule is any function from an array of update numbers ``t = 0, 1, ...`` to an array of
rates. A mini-batch is one update, and the numbers run on from one epoch to the next. The
schedules made here can be pickled and compared, and print as the call that made them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    Rates = NDArray[np.float64]

__all__ = ["cosine", "exponential", "inverse_time", "step"]


@dataclass(frozen=True)
class inverse_time:
    """The rate ``alpha / (1 + decay * t)**power``.

    With ``0.5 < power <= 1`` the steps shrink fast enough for a stochastic run to settle, and
    slowly enough for it to arrive.

    >>> inverse_time(1.0, decay=1.0)([0, 1, 3])
    array([1.  , 0.5 , 0.25])
    """

    alpha: float
    decay: float
    power: float = 1

    def __post_init__(self) -> None:
        _check_positive("alpha", self.alpha)
        _check_not_negative("decay", self.decay)
        _check_not_negative("power", self.power)

    def __call__(self, t: ArrayLike) -> Rates:
        # A negative power fades to zero where a positive one would overflow.
        return self.alpha * (1.0 + self.decay * _as_floats(t)) ** -float(self.power)


@dataclass(frozen=True)
class exponential:
    """The rate ``alpha * rate**t``, with ``0 < rate <= 1``.

    >>> exponential(1.0, rate=0.5)([0, 1, 2])
    array([1.  , 0.5 , 0.25])
    """

    alpha: float
    rate: float

    def __post_init__(self) -> None:
        _check_positive("alpha", self.alpha)
        _check_fraction("rate", self.rate)

    def __call__(self, t: ArrayLike) -> Rates:
        return self.alpha * _powers(self.rate, _as_floats(t))


@dataclass(frozen=True)
class step:
    """The rate ``alpha * factor**(t // every)``, with ``0 < factor <= 1``.

    >>> step(1.0, every=2, factor=0.5)([0, 1, 2, 3, 4])
    array([1.  , 1.  , 0.5 , 0.5 , 0.25])
    """

    alpha: float
    every: int
    factor: float

    def __post_init__(self) -> None:
        _check_positive("alpha", self.alpha)
        _check_count("every", self.every)
        _check_fraction("factor", self.factor)

    def __call__(self, t: ArrayLike) -> Rates:
        return self.alpha * _powers(self.factor, np.floor(_as_floats(t) / self.every))


@dataclass(frozen=True)
class cosine:
    """The rate ``alpha * (1 + cos(pi * t / updates)) / 2``, and 0 from ``t = updates`` on.

    >>> cosine(1.0, updates=2)([0, 1, 2, 3])
    array([1. , 0.5, 0. , 0. ])
    """

    alpha: float
    updates: int

    def __post_init__(self) -> None:
        _check_positive("alpha", self.alpha)
        _check_count("updates", self.updates)

    def __call__(self, t: ArrayLike) -> Rates:
        elapsed = np.minimum(_as_floats(t) / self.updates, 1.0)
        rates: Rates = self.alpha / 2 * (1.0 + np.cos(np.pi * elapsed))
        return rates


def _as_floats(t: ArrayLike) -> Rates:
    return np.asarray(t, dtype=np.float64)


def _powers(base: float, exponents: Rates) -> Rates:
    """``base**exponents``, skipping those that underflow, which are the slowest to compute."""
    representable = exponents * math.log2(base) > -1075
    powers: Rates = np.power(base, exponents, out=np.zeros_like(exponents), where=representable)
    return powers


def _check(name: str, value: object, allowed: str, holds: Callable[[float], bool]) -> None:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be {allowed}, got {value!r}")
    if not holds(float(value)):
        raise ValueError(f"{name} must be {allowed}, got {value!r}")


def _check_positive(name: str, value: float) -> None:
    _check(name, value, "a finite number > 0", lambda x: 0 < x < math.inf)


def _check_not_negative(name: str, value: float) -> None:
    _check(name, value, "a finite number >= 0", lambda x: 0 <= x < math.inf)


def _check_fraction(name: str, value: float) -> None:
    _check(name, value, "a number in (0, 1]", lambda x: 0 < x <= 1)


def _check_count(name: str, value: int) -> None:
    _check(name, value, "a whole number >= 1", lambda x: x >= 1 and x.is_integer())
