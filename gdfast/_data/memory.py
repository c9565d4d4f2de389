"""How much memory gdfast may take for itself."""

import os
import resource
from contextlib import suppress

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_STATM_FIELDS = {resource.RLIMIT_AS: 0, resource.RLIMIT_DATA: 5}  # the pages that each limit counts


def allowance() -> int:
    """A quarter of the least of the machine's memory, its container's, and what a limit on this
    process leaves free.
    """
    page = os.sysconf("SC_PAGE_SIZE")
    limits = [page * os.sysconf("SC_PHYS_PAGES")]
    limits += [limit for path in _CONTAINER_LIMITS if (limit := _number_in(path, 0))]
    for kind, field in _STATM_FIELDS.items():
        limit = resource.getrlimit(kind)[0]
        if limit != resource.RLIM_INFINITY:
            limits.append(limit - page * _number_in("/proc/self/statm", field))
    return min(limits) // 4


def _number_in(path: str, field: int) -> int:
    """0 if there is none: off Linux, or where a container's limit reads "max"."""
    with suppress(OSError, ValueError), open(path, "rb") as file:
        return int(file.read().split()[field])
    return 0
