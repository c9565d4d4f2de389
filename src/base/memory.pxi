# Scratch memory that lives as long as the kernel object that asked for it.

cdef enum:
    MAX_ALLOCATIONS = 16
    LARGE = 512 * 1024  # doubles; from this size NumPy asks for huge pages, which fault far less


cdef class Workspace:
    cdef void* allocations[MAX_ALLOCATIONS]
    cdef int n_allocations
    cdef list arrays

    cdef double* zeros(self, Py_ssize_t count) except NULL:
        """`count` zeros that start on a cache line."""
        cdef double[::1] array
        cdef void* memory
        count += CACHE_LINE // sizeof(double)
        if count >= LARGE or self.n_allocations == MAX_ALLOCATIONS:
            array = np.zeros(count)
            self.arrays = [array.base, self.arrays]
            memory = &array[0]
        else:
            memory = PyMem_RawCalloc(count, sizeof(double))
            if memory == NULL:
                raise MemoryError()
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
