"""Checks of single settings. Each returns the value as a plain Python one."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from gdfast import _kernels
from gdfast._inputs.values import LARGEST
from gdfast._types import Array, Schedule

T = TypeVar("T")


def number(value: Any, name: str, *, positive: bool = False) -> float:
    """A finite number that is 0 or more, or above 0 if `positive`."""
    if type(value) is float and 0 <= value < math.inf and (value or not positive):
        return value
    allowed = "a finite number above 0" if positive else "a finite number, 0 or more"
    real = float(_real(value, name, allowed))
    if not 0 <= real < math.inf or (positive and real == 0):
        raise ValueError(f"{name} must be {allowed}, got {real}")
    return real


def count(value: Any, name: str, minimum: int = 0) -> int:
    """A whole number. One written as a float, such as 1e5, counts."""
    if type(value) is int and value >= minimum:
        return value
    allowed = f"a whole number, {minimum} or more"
    value = _real(value, name, allowed)
    if value < minimum or not (isinstance(value, Integral) or float(value).is_integer()):
        raise ValueError(f"{name} must be {allowed}, got {value}")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if type(value) is bool:
        return value
    if not isinstance(value, (int, np.bool_, np.integer)) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def choice(value: T, name: str, choices: Collection[T]) -> T:
    for option in choices:
        if isinstance(value, type(option)) and value == option:
            return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def threads(value: Any) -> int | None:
    return None if value is None else count(value, "n_threads", 1)


def rate(value: Any) -> float | Schedule:
    """A learning rate: a number or a schedule."""
    if callable(value):
        schedule: Schedule = value
        return schedule
    return number(value, "alpha", positive=True)


def rates(alpha: float | Schedule, first: int, n_updates: int) -> Array:
    """The rates of some updates: one for each, or one for all."""
    if not callable(alpha):
        return np.array((alpha,))
    try:
        values = np.asarray(alpha(np.arange(first, first + n_updates)))
    except (TypeError, ValueError) as error:
        error.add_note(
            "The alpha schedule is called with an array of update numbers. "
            "Wrap a function of one number in numpy.vectorize."
        )
        raise
    if values.dtype.kind not in "biuf" or values.shape not in ((), (n_updates,)):
        raise ValueError(
            f"the alpha schedule must return one number for each of the {n_updates} update "
            f"numbers it is given, got dtype {values.dtype} and shape {values.shape}"
        )
    values = np.array(values, np.float64, ndmin=1)
    if not _kernels.active.is_within(values, LARGEST):
        index = int(((values >= 0) & (values < math.inf)).argmin())
        raise ValueError(
            f"the alpha schedule must return finite rates, 0 or more, got {values[index]} for "
            f"update {first + index}"
        )
    return values


def _real(value: Any, name: str, allowed: str) -> Any:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, (int, float, Real)):  # Real is slow
        raise TypeError(f"{name} must be {allowed}, got {value!r}")
    return value
