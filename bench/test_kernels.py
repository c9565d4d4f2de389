"""Each kernel beside `gdfast.reference`, through the public calls: `pytest bench`."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pytest

import gdfast
from bench.checks import Check, parameters
from bench.datasets import LOSSES, Loss, gaussian, shape_name
from bench.timing import wait_until_idle
from gdfast import reference

N_FEATURES = 20
POINT = {"w": np.linspace(-0.2, 0.2, N_FEATURES), "b": 0.1}

# The function, its rows and settings, and the check. The reference's SGD loops in Python.
KERNELS = {
    "cost": ("compute_cost", 100_000, {}, Check(1e-10)),
    "gradient": ("compute_gradient", 100_000, {}, Check(1e-10, parameters)),
    "sgd": (
        "stochastic_gradient_descent",
        5000,
        {"alpha": 1e-3, "epochs": 1},
        Check(1e-10, parameters),
    ),
}


@pytest.mark.benchmark(max_time=0.3)
@pytest.mark.parametrize("library", [gdfast, reference], ids=["gdfast", "reference"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel(benchmark: Any, kernel: str, loss: Loss, library: ModuleType) -> None:
    function, m, settings, check = KERNELS[kernel]
    X, y = gaussian(m, N_FEATURES, loss).load(None)

    def call_on(side: ModuleType) -> Callable[[], Any]:
        return partial(getattr(getattr(side, loss), function), X, y, **POINT, **settings)

    expected = check.digest(call_on(reference)())
    benchmark.group = f"{loss} {kernel}, {shape_name(m, N_FEATURES)}"
    wait_until_idle()
    assert check.error(benchmark(call_on(library)), expected) <= check.tolerance
