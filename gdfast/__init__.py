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

# Pickles record a class's module. With the public one, they outlive any moving of files.
Fit.__module__ = __name__

# Loaded on first use, so that `import gdfast` is quick and needs no extra.
_MODULES = ("plot", "reference", "schedules")
_HOMES = {
    "minimize": "_minimize",
    "LinearRegression": "estimators._least_squares",
    "Ridge": "estimators._least_squares",
    "LogisticRegression": "estimators._logistic",
    "LogisticRegressionCV": "estimators._logistic_cv",
    "SGDClassifier": "estimators._sgd",
    "SGDRegressor": "estimators._sgd",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"gdfast.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'gdfast' has no attribute {name!r}")
    found = globals()[name] = getattr(import_module(f"gdfast.{_HOMES[name]}"), name)
    if isinstance(found, type):
        found.__module__ = __name__
    return found


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES, *_HOMES})
