"""Checks of a compressed sparse matrix, made before any kernel trusts its indices."""

from libc.stdint cimport int32_t, int64_t

import numpy as np

ctypedef fused index:
    int32_t
    int64_t


def survey(const index[::1] indptr, const index[::1] indices, Py_ssize_t bound):
    """Return (whether all indices lie below `bound`, whether some line repeats one).

    The caller has checked that `indptr` rises from 0 and stays within `indices`.
    """
    cdef Py_ssize_t n_lines = indptr.shape[0] - 1, line, k, descents = 0
    cdef index lowest = 0, highest = 0
    if indptr[n_lines] == 0:
        return True, False
    with nogil:
        lowest = highest = indices[0]
        # One flat loop vectorises. Descents at the start of a line are then taken back.
        for k in range(1, indptr[n_lines]):
            lowest = min(lowest, indices[k])
            highest = max(highest, indices[k])
            descents += indices[k] <= indices[k - 1]
        for line in range(n_lines):
            k = indptr[line]
            if 0 < k < indptr[line + 1]:
                descents -= indices[k] <= indices[k - 1]
    if lowest < 0 or highest >= bound:
        return False, False
    return True, descents > 0 and repeats(indptr, indices, bound)


cdef bint repeats(const index[::1] indptr, const index[::1] indices, Py_ssize_t bound):
    cdef index[::1] last_line = np.full(bound, -1, np.asarray(indices).dtype)
    cdef Py_ssize_t line, k
    with nogil:
        for line in range(indptr.shape[0] - 1):
            for k in range(indptr[line], indptr[line + 1]):
                if last_line[indices[k]] == line:
                    return True
                last_line[indices[k]] = <index>line
    return False
