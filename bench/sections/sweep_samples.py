"""Data of random shapes and forms, so that the sweep does not time only what was tuned for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bench.datasets import Loss, Matrix, planted_targets, shape_name
from bench.machine import version

# Ranges of features and of entries; both are drawn log-uniformly.
SIZES = {
    "tiny": ((3, 8), (300, 3000)),
    "small": ((3, 60), (1e4, 1e5)),
    "medium": ((3, 300), (2e5, 1e6)),
    "wide": ((2000, 10_000), (5e5, 3e6)),
    "beyond the cache": ((10, 200), (1e7, 1.2e7)),
}
FORMS = ("C order", "F order", "float32", "integers", "frame", "sparse")
MIN_ROWS = 100
SPARSE_DENSITY = 0.1


@dataclass(frozen=True)
class Sample:
    """A recipe; the arrays are made on first use. Calls without weights or outputs ignore them."""

    m: int
    n: int
    form: str
    weighted: bool
    outputs: int
    iters: int
    batch_size: int
    seed: int

    @property
    def name(self) -> str:
        return f"{shape_name(self.m, self.n)}, {self.form}"

    @property
    def available(self) -> bool:
        return self.form != "frame" or version("pandas") is not None

    @property
    def tolerance(self) -> float:
        return 1e-3 if self.form == "float32" else 1e-9

    @property
    def alpha(self) -> float:
        """Stable for any batch size, as no row's squared norm is much above 4 (n + 1)."""
        return 0.05 / (self.n + 1)

    @cached_property
    def values(self) -> Matrix:
        """The features in float64, for making targets and checking results."""
        rng = np.random.default_rng(self.seed)
        shape = self.m, self.n
        if self.form == "integers":
            return rng.integers(-2, 3, shape).astype(np.float64)
        values = rng.standard_normal(shape, dtype=np.float32).astype(np.float64)
        if self.form == "sparse":
            density = max(SPARSE_DENSITY, 1 / self.n)
            return sparse.csr_matrix(values * (rng.random(shape, dtype=np.float32) < density))
        return values

    @cached_property
    def X(self) -> Matrix:
        match self.form:
            case "F order":
                return np.asfortranarray(self.values)
            case "float32":
                return self.values.astype(np.float32)
            case "integers":
                return self.values.astype(np.int64)
            case "frame":
                import pandas as pd

                return pd.DataFrame(self.values, columns=[f"x{j}" for j in range(self.n)])
        return self.values

    @cached_property
    def weights(self) -> np.ndarray | None:
        rng = np.random.default_rng([self.seed, 1])
        return rng.uniform(0.5, 2, self.m) if self.weighted else None

    def y(self, loss: Loss, outputs: int = 1) -> np.ndarray:
        return planted_targets(self.values, loss, np.random.default_rng([self.seed, 2]), outputs)

    def point(self, outputs: int = 1) -> tuple[np.ndarray, Any]:
        rng = np.random.default_rng([self.seed, 3])
        shape = () if outputs == 1 else (outputs,)
        return rng.standard_normal((self.n, *shape)) / np.sqrt(self.n), rng.normal(
            size=shape or None
        )


def draw(size: str, form: str, rng: np.random.Generator) -> Sample:
    def log_uniform(low: float, high: float) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    features, entries = SIZES[size]
    n = log_uniform(*features)
    m = max(MIN_ROWS, log_uniform(*entries) // n)
    return Sample(
        m,
        n,
        form,
        weighted=bool(rng.random() < 0.3),
        outputs=int(rng.choice([1, 1, 1, 3, 8])),
        # These two bounds keep the NumPy loops to a fraction of a second.
        iters=log_uniform(2, min(2000, 1e8 / (m * n))),
        batch_size=log_uniform(max(2, m / 5000), min(4096, m)),
        seed=int(rng.integers(2**31)),
    )
