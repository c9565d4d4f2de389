"""What goes wrong in a run, as opposed to in its input."""

import sys
import warnings
from typing import Any


class DivergenceError(ArithmeticError):
    """A run overflowed. `fit` holds it up to its last finite point."""

    def __init__(self, message: str, fit: Any = None) -> None:
        super().__init__(message)
        self.fit = fit


class ConvergenceWarning(UserWarning):
    """A run ended away from a minimum."""


def warn(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """Warn at the caller's own line, however deep in the package we are."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "gdfast":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
