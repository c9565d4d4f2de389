"""Whether two results agree. A timing counts only if they do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Digest = list[list[float]]

DIGEST_ENTRIES = 64


def digest(result: Any) -> Digest:
    """A result small enough to store: evenly spaced entries, and the root mean square of all.

    The parts of a tuple are compared separately, each on its own scale.
    """
    parts = result if isinstance(result, tuple) else (result,)
    return [_digest_array(np.asarray(part, dtype=np.float64).ravel()) for part in parts]


def _digest_array(values: np.ndarray) -> list[float]:
    if values.size <= DIGEST_ENTRIES:
        return values.tolist()
    positions = np.linspace(0, values.size - 1, DIGEST_ENTRIES).astype(int)
    return [*values[positions].tolist(), float(np.sqrt(np.mean(values**2)))]


def _unchanged(result: Any) -> Any:
    return result


@dataclass(frozen=True)
class Check:
    """`score` picks what to compare, outside the timing; `lower_is_fine` suits an objective."""

    tolerance: float
    score: Callable[[Any], Any] = _unchanged
    lower_is_fine: bool = False

    def digest(self, result: Any) -> Digest:
        return digest(self.score(result))

    def error(self, result: Any, expected: Digest) -> float:
        """The largest difference, relative to the largest expected value of the same part."""
        errors = [0.0]
        for ours, theirs in zip(self.digest(result), expected, strict=True):
            if len(ours) != len(theirs):
                raise ValueError(f"got {len(ours)} values where the baseline has {len(theirs)}")
            excess = np.subtract(ours, theirs) / (np.abs(theirs).max() or 1.0)
            errors.append(np.max(excess if self.lower_is_fine else np.abs(excess)))
        return float(np.max(errors))  # np.max keeps a NaN, which then fails the check


def parameters(fit: Any) -> np.ndarray:
    """`w` and `b` as one vector, so that a `b` near zero is judged on the scale of `w`."""
    w, b = fit
    return np.append(w, b)


def parameters_and_history(fit: Any) -> tuple[np.ndarray, np.ndarray]:
    return parameters(fit), fit.history
