# Scratch memory that lives as long as the kernel object that asked for it.

cdef enum:
    MAX_ALLOCATIONS = 16


cdef class Workspace:
    cdef void* allocations[MAX_ALLOCATIONS]
    cdef int n_allocations

    cdef double* zeros(self, Py_ssize_t count) except NULL:
        """`count` zeros that start on a cache line."""
        assert self.n_allocations < MAX_ALLOCATIONS
        cdef void* memory = PyMem_RawCalloc(count + CACHE_LINE // sizeof(double), sizeof(double))
        if memory == NULL:
            raise MemoryError(f"cannot allocate {8 * count:,} bytes of working memory")
        self.allocations[self.n_allocations] = memory
        self.n_allocations += 1
        return <double*>((<uintptr_t>memory + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)

    def __dealloc__(self):
        for i in range(self.n_allocations):
            PyMem_RawFree(self.allocations[i])


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    """The room for `count` doubles in whole cache lines, and so in whole vectors."""
    return round_up(count, CACHE_LINE // sizeof(double))


cdef inline const double* first_or_null(const double[::1] array) noexcept:
    if array is None or array.shape[0] == 0:
        return NULL
    return &array[0]
