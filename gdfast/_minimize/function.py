"""The caller's function, seen as a function of a flat vector."""

from collections.abc import Callable
from typing import Any

import numpy as np

import _gdfast.minimize as kernels
from gdfast._inputs.arrays import as_float64
from gdfast._types import Array


class Function(kernels.Function):  # type: ignore[misc]
    """`fun` and `grad`, with their answers checked."""

    def __init__(
        self, fun: Callable[[Any], Any], grad: Callable[[Any], Any] | None, x0: Array
    ) -> None:
        if not callable(fun):
            raise TypeError(f"fun must be a function, got {fun!r}")
        if grad is not None and not callable(grad):
            raise TypeError(f"grad must be a function or None, got {grad!r}")
        super().__init__(fun, grad, x0)

    def as_value(self, answer: Any) -> float:
        array = _numbers(answer, "fun")
        if array.size != 1:
            raise ValueError(f"fun must return one number, got shape {array.shape}")
        return float(array.item())

    def as_gradient(self, answer: Any) -> Array:
        gradient = _numbers(answer, "grad")
        is_vector = gradient.squeeze().ndim <= 1 and gradient.size == self.size
        if gradient.shape != self.shape and not is_vector:
            raise ValueError(
                f"grad must return the shape of x0, {self.shape}, got {gradient.shape}"
            )
        return np.ascontiguousarray(gradient)


def _numbers(answer: Any, name: str) -> Array:
    if answer is None:
        raise TypeError(f"{name} returned None; does it lack a return statement?")
    return as_float64(answer, f"the result of {name}")
