"""The progress bar. tqdm is imported only when a bar is due."""

import sys
from time import monotonic
from typing import Any

from gdfast._types import Array

DELAY = 2.0  # seconds


class Progress:
    """A bar that is forced on or off, or else appears for a long run that someone is watching."""

    def __init__(self, wanted: bool | None, total: int | None, unit: str) -> None:
        self.wanted, self.total, self.unit = wanted, total, unit
        self.due, self.done = monotonic() + DELAY, 0
        self.bar: Any = None
        if wanted:
            self._open()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()

    def update(self, costs: Array) -> None:
        """Count some more steps, given their costs."""
        if self.wanted is None and monotonic() > self.due:
            self.wanted = _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
            if self.wanted:
                self._open()
        self.done += len(costs)
        if self.bar is not None:
            self.bar.set_postfix_str(f"cost={costs[-1]:.6g}", refresh=False)
            self.bar.update(len(costs))

    def _open(self) -> None:
        from tqdm.auto import tqdm

        self.bar = tqdm(total=self.total, initial=self.done, unit=f" {self.unit}s")


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules
