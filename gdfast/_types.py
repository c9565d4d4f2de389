"""Type names used across the package."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]

# Anything that holds numbers: an array, a list, a frame, a sparse matrix, a Dask collection.
DataLike: TypeAlias = Any

# From an array of update numbers to an array of learning rates.
Schedule: TypeAlias = Callable[[NDArray[Any]], Any]
