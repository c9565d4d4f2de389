# A point that moves over a function.


cdef class Position(Workspace):
    """It moves only to where x, the value and the gradient are all finite.

    Reading `x` or `gradient` gives a copy. If the function has no `grad`, `estimate(x, value)`
    stands in for it.
    """

    cdef readonly Function function
    cdef readonly Tolerance tolerance  # or None
    cdef readonly double value
    cdef readonly bint has_started  # unless something at the start was not finite
    cdef public Py_ssize_t n_iter
    cdef object estimate
    cdef Py_ssize_t size
    cdef double* here
    cdef double* ahead  # where `go` goes
    cdef double* slope
    cdef double* last_slope
    cdef double steepness  # slope . slope

    def __init__(self, Function function, start, Tolerance tolerance, estimate):
        cdef Py_ssize_t n = function.size
        self.function, self.tolerance, self.estimate, self.size = function, tolerance, estimate, n
        self.here, self.ahead = self.zeros(n), self.zeros(n)
        self.slope, self.last_slope = self.zeros(n), self.zeros(n)
        copy(self.here, address(start, n), n)
        self.value = function.value_at(self.here)
        self.has_started = self.move(start, self.value)

    @property
    def x(self):
        return as_array(self.here, self.size)

    @property
    def gradient(self):
        return as_array(self.slope, self.size)

    @gradient.setter
    def gradient(self, gradient):
        copy(self.slope, address(gradient, self.size), self.size)
        self.steepness = dot(self.slope, self.slope, self.size)

    def move(self, x, double value):
        """Go to x, unless something there is not finite."""
        copy(self.ahead, address(x, self.size), self.size)
        cdef double square = dot(self.ahead, self.ahead, self.size)
        return all_finite(self.ahead, square, self.size) and self.go(value)

    def is_negligible(self, move):
        return self.tolerance.allows(self.here, 1, address(move, self.size))

    cpdef double rounding(self) noexcept:
        """A change in the value that means nothing."""
        return 4 * DBL_EPSILON * fabs(self.value)

    cdef bint go(self, double value) except -1:
        if not isfinite(value):
            return False
        cdef double* slope = self.last_slope
        if self.function.grad is None:
            estimate = self.estimate(as_array(self.ahead, self.size), value)
            copy(slope, address(estimate, self.size), self.size)
        else:
            self.function.gradient_at(self.ahead, slope)
        cdef double steepness = dot(slope, slope, self.size)
        if not all_finite(slope, steepness, self.size):
            return False
        self.slope, self.last_slope, self.steepness = slope, self.slope, steepness
        self.arrive(value)
        return True

    cdef void arrive(self, double value) noexcept:
        self.here, self.ahead, self.value = self.ahead, self.here, value
        if self.tolerance is not None:
            self.tolerance.cover(self.here)


cdef bint all_finite(const double* x, double square, Py_ssize_t size) noexcept:
    """x is read only if `square`, which is finite only when x is, has overflowed."""
    cdef Py_ssize_t j
    for j in range(0 if isfinite(square) else size):
        if not isfinite(x[j]):
            return False
    return True
