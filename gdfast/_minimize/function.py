"""The caller's function, seen as a function of a flat vector."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gdfast._inputs.arrays import as_float64
from gdfast._types import Array


class Function:
    """`fun` and `grad`, with their answers checked. An overflow in either gives infinity."""

    def __init__(
        self, fun: Callable[[Any], Any], grad: Callable[[Any], Any] | None, shape: tuple[int, ...]
    ) -> None:
        if not callable(fun):
            raise TypeError(f"fun must be a function, got {fun!r}")
        if grad is not None and not callable(grad):
            raise TypeError(f"grad must be a function or None, got {grad!r}")
        self.fun, self.grad, self.shape = fun, grad, shape

    def value(self, x: Array) -> float:
        try:
            value = self.fun(self._argument(x))
        except OverflowError:
            return math.inf
        if isinstance(value, float):
            return float(value)
        array = _numbers(value, "fun")
        if array.size != 1:
            raise ValueError(f"fun must return one number, got shape {array.shape}")
        return float(array.item())

    def gradient(self, x: Array) -> Array:
        assert self.grad is not None
        try:
            gradient = _numbers(self.grad(self._argument(x)), "grad")
        except OverflowError:
            return np.full_like(x, math.inf)
        if gradient.shape != self.shape and gradient.squeeze().shape != x.squeeze().shape:
            raise ValueError(
                f"grad must return the shape of x0, {self.shape}, got {gradient.shape}"
            )
        return gradient.flatten()

    def _argument(self, x: Array) -> Any:
        # A copy, which the caller may keep or change.
        return x.reshape(self.shape).copy() if self.shape else x[0]


def _numbers(answer: Any, name: str) -> Array:
    if answer is None:
        raise TypeError(f"{name} returned None; does it lack a return statement?")
    return as_float64(answer, f"the result of {name}")
