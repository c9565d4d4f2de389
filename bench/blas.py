"""Keep SciPy's BLAS from fighting NumPy's.

Their wheels each bring an OpenBLAS with its own threads. scikit-learn's logistic solvers alternate
between the two, so one pool spins while the other works. With SciPy's held to one thread they run
up to three times faster, and the products with `X`, which are NumPy's, still use every core.
"""

from functools import cache
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401  Loads the library.
from threadpoolctl import ThreadpoolController

from bench.timing import Call


@cache
def _scipy_blas() -> ThreadpoolController:
    pools = ThreadpoolController()
    paths = [pool["filepath"] for pool in pools.info()]
    own = [path for path in paths if any(p in ("scipy", "scipy.libs") for p in Path(path).parts)]
    return pools.select(filepath=own)


def serial_scipy_blas() -> Any:
    """Takes effect at once, and can be used in a `with` statement to undo it."""
    return _scipy_blas().limit(limits=1)


def with_serial_scipy_blas(call: Call) -> Call:
    def limited() -> Any:
        with serial_scipy_blas():
            return call()

    return limited
