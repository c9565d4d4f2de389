"""Decaying learning rates, to pass as ``alpha``.

A schedule is any function from an array of update numbers ``t = 0, 1, ...`` to an array of
rates. A mini-batch is one update, and the numbers run on from one epoch to the next. The
schedules made here can be pickled and compared, and print as the call that made them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gdfast import _kernels
from gdfast._inputs import settings

if TYPE_CHECKING:
    import numpy as np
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
        settings.number(self.alpha, "alpha", positive=True)
        settings.number(self.decay, "decay")
        settings.number(self.power, "power")

    def __call__(self, t: ArrayLike) -> Rates:
        rates: Rates = _kernels.active.inverse_time_rates(t, self.alpha, self.decay, self.power)
        return rates


@dataclass(frozen=True)
class exponential:
    """The rate ``alpha * rate**t``, with ``0 < rate <= 1``.

    >>> exponential(1.0, rate=0.5)([0, 1, 2])
    array([1.  , 0.5 , 0.25])
    """

    alpha: float
    rate: float

    def __post_init__(self) -> None:
        settings.number(self.alpha, "alpha", positive=True)
        _check_fraction("rate", self.rate)

    def __call__(self, t: ArrayLike) -> Rates:
        rates: Rates = _kernels.active.exponential_rates(t, self.alpha, self.rate)
        return rates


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
        settings.number(self.alpha, "alpha", positive=True)
        settings.count(self.every, "every", 1)
        _check_fraction("factor", self.factor)

    def __call__(self, t: ArrayLike) -> Rates:
        rates: Rates = _kernels.active.step_rates(t, self.alpha, self.every, self.factor)
        return rates


@dataclass(frozen=True)
class cosine:
    """The rate ``alpha * (1 + cos(pi * t / updates)) / 2``, and 0 from ``t = updates`` on.

    >>> cosine(1.0, updates=2)([0, 1, 2, 3])
    array([1. , 0.5, 0. , 0. ])
    """

    alpha: float
    updates: int

    def __post_init__(self) -> None:
        settings.number(self.alpha, "alpha", positive=True)
        settings.count(self.updates, "updates", 1)

    def __call__(self, t: ArrayLike) -> Rates:
        rates: Rates = _kernels.active.cosine_rates(t, self.alpha, self.updates)
        return rates


def _check_fraction(name: str, value: float) -> None:
    if settings.number(value, name, positive=True) > 1:
        raise ValueError(f"{name} must be a number in (0, 1], got {value!r}")
