# Checks of a compressed sparse matrix, made before any kernel trusts its indices.

ctypedef fused sparse_index:
    int32_t
    int64_t

cpdef enum Structure:
    SOUND = 0
    REPEATS = 1  # sound too, but some line has the same index twice
    BAD_INDPTR = 2
    BAD_INDEX = 3


def survey(indptr, indices, Py_ssize_t bound):
    """The `Structure` of two contiguous vectors of one type. Indices must lie below `bound`."""
    cdef Strided starts = inspect(indptr), entries = inspect(indices)
    cdef Py_ssize_t n_lines = starts.shape[0] - 1
    cdef Structure found = find_fault(starts, entries, bound)
    if found != SOUND:
        return found
    if starts.item == 4:
        return find_repeats(<const int32_t*>starts.values, <int32_t*>entries.values, n_lines, bound)
    return find_repeats(<const int64_t*>starts.values, <int64_t*>entries.values, n_lines, bound)


cdef Structure find_fault(Strided indptr, Strided indices, Py_ssize_t bound) noexcept:
    with nogil:
        if indptr.item == 4:
            return fault_in(<const int32_t*>indptr.values, indptr.shape[0] - 1, indices, bound)
        return fault_in(<const int64_t*>indptr.values, indptr.shape[0] - 1, indices, bound)


cdef inline Structure fault_in(
    const sparse_index* indptr, Py_ssize_t n_lines, Strided entries, Py_ssize_t bound
) noexcept nogil:
    cdef const sparse_index* indices = <const sparse_index*>entries.values
    cdef sparse_index falls = 0, lowest = 0, highest = -1
    cdef Py_ssize_t k
    for k in range(n_lines):
        falls |= indptr[k + 1] < indptr[k]
    if falls or indptr[0] != 0 or indptr[n_lines] > entries.shape[0]:
        return BAD_INDPTR
    for k in range(indptr[n_lines]):
        lowest |= indices[k]  # only its sign matters
        highest = max(highest, indices[k])
    return BAD_INDEX if lowest < 0 or highest >= bound else SOUND


cdef Structure find_repeats(
    const sparse_index* indptr, sparse_index* indices, Py_ssize_t n_lines, Py_ssize_t bound
) except *:
    cdef sparse_index descents = 0
    cdef Py_ssize_t line, k
    with nogil:
        # One flat loop vectorises. Descents at the start of a line are then taken back.
        for k in range(1, indptr[n_lines]):
            descents += indices[k] <= indices[k - 1]
        for line in range(n_lines):
            k = indptr[line]
            if 0 < k < indptr[line + 1]:
                descents -= indices[k] <= indices[k - 1]
    if descents == 0:
        return SOUND
    cdef Workspace memory = Workspace()
    cdef Py_ssize_t size = bound * sizeof(sparse_index) // sizeof(double) + 1
    cdef sparse_index* lines_seen = <sparse_index*>memory.zeros(size)
    with nogil:
        for line in range(n_lines):
            for k in range(indptr[line], indptr[line + 1]):
                if lines_seen[indices[k]] == line + 1:
                    return REPEATS
                lines_seen[indices[k]] = <sparse_index>(line + 1)
    return SOUND
