# How near a minimum a walk has to come.


@cython.final
cdef class Tolerance(Workspace):
    """How far each entry of x may be from the minimum. It follows the entry's units.

    It is `tol` times the entry, or times the ground it has covered if that is less, as for a
    timestamp. An entry that tends to 0 is held to a sliver of the whole journey instead.
    """

    cdef readonly double tol
    cdef Py_ssize_t size
    cdef double* lowest
    cdef double* highest
    cdef double* widths  # the natural unit of each entry

    def __init__(self, double tol, start):
        cdef Py_ssize_t j, n = len(start)
        cdef const double* x = address(start, n)
        self.tol, self.size = tol, n
        self.lowest, self.highest, self.widths = self.zeros(n), self.zeros(n), self.zeros(n)
        for j in range(n):
            self.lowest[j], self.highest[j], self.widths[j] = x[j], x[j], 1

    def set_widths(self, widths):
        copy(self.widths, address(widths, self.size), self.size)

    def inherit(self, Tolerance earlier):
        """Count the ground that an earlier walk covered."""
        self.cover(earlier.lowest)
        self.cover(earlier.highest)

    def at(self, x):
        cdef const double* values = address(x, self.size)
        allowed = empty(self.size)
        cdef double* out = address(allowed, self.size)
        cdef double journey = self.journey()
        cdef Py_ssize_t j
        for j in range(self.size):
            out[j] = self.of_entry(j, values[j], journey)
        return allowed

    cdef void cover(self, const double* x) noexcept:
        cdef Py_ssize_t j
        for j in range(self.size):
            self.lowest[j], self.highest[j] = min(self.lowest[j], x[j]), max(self.highest[j], x[j])

    cdef bint allows(self, const double* x, double factor, const double* move) noexcept:
        cdef double journey = self.journey()
        cdef Py_ssize_t j
        for j in range(self.size):
            if not fabs(factor * move[j]) <= self.of_entry(j, x[j], journey):
                return False
        return True

    cdef double journey(self) noexcept:
        """The most widths that any entry has covered."""
        cdef double longest = 0
        cdef Py_ssize_t j
        for j in range(self.size):
            longest = max(longest, (self.highest[j] - self.lowest[j]) / self.widths[j])
        return longest

    cdef inline double of_entry(self, Py_ssize_t j, double x, double journey) noexcept:
        cdef double size = fabs(x)
        cdef double scale = min(size, self.highest[j] - self.lowest[j])
        scale += 1e-5 * (self.widths[j] * journey)
        return self.tol * scale + 4 * (nextafter(size, INFINITY) - size)
