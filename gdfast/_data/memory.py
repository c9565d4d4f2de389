"""How much memory gdfast may take for itself."""

import os
import resource
from contextlib import suppress
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def allowance() -> int:
    """A quarter of the memory of the machine, its container or this process, whichever is least."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or it reads "max"
            limits.append(int(Path(path).read_bytes()))
    return min(limit for limit in limits if limit > 0) // 4
