"""Fast gradient descent for linear and logistic regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gdfast import linear, logistic
from gdfast._errors import ConvergenceWarning, DivergenceError
from gdfast._fit import Fit
from gdfast._kernels import show_config
from gdfast._matrix_form import gradient_descent
from gdfast._transforms import sigmoid, zscore_normalize_features

if TYPE_CHECKING:
    from gdfast import plot as plot
    from gdfast import reference as reference
    from gdfast import schedules as schedules

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "DivergenceError",
    "Fit",
    "gradient_descent",
    "linear",
    "logistic",
    "show_config",
    "sigmoid",
    "zscore_normalize_features",
]

# Loaded on first use, so that `import gdfast` is quick and needs no extra.
_MODULES = ("plot", "reference", "schedules")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"gdfast.{name}")
    raise AttributeError(f"module 'gdfast' has no attribute {name!r}")
