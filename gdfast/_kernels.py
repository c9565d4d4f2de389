"""Load the compiled kernels that suit this processor, and count the threads they may use."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

try:
    import _gdfast.cpu as cpu
    import _gdfast.order as order
except ImportError as error:
    raise ImportError(
        "gdfast's compiled kernels are missing. Build them by running `pip install .` in the "
        "source folder; that needs GCC or Clang."
    ) from error

__all__ = ["active", "level", "order", "show_config", "supported_levels", "use"]

supported_levels = cpu.supported_levels
_max_threads: Callable[[], int] = cpu.max_threads

level: str
active: Any  # the kernel module of that level
_forked = False


def use(name: str) -> None:
    """Switch to the kernels built for the instruction set `name`."""
    global level, active
    if name not in supported_levels():
        raise ValueError(
            f"GDFAST_SIMD must be one of {supported_levels()} on this processor, got {name!r}"
        )
    level, active = name, import_module(f"_gdfast.{name}")


def thread_count(requested: int | None = None) -> int:
    """The number of threads for one call. Left out, it follows OpenMP's current limit."""
    if _forked or not cpu.has_openmp:
        return 1
    return _max_threads() if requested is None else min(requested, 1024)


def show_config() -> None:
    """Print the instruction set and the number of threads in use."""
    print(f"SIMD level: {level} (supported: {', '.join(supported_levels())})")
    print(f"OpenMP: {'yes' if cpu.has_openmp else 'no'}")
    print(f"threads: {thread_count()}")


def _after_fork() -> None:
    # GNU OpenMP would wait for ever on its parent's threads, whichever library started them.
    global _forked
    _forked = True


os.register_at_fork(after_in_child=_after_fork)
use(os.environ.get("GDFAST_SIMD") or supported_levels()[-1])
