# The caller's own steps: x -= rate * gradient, over and over.


@cython.final
cdef class PlainSteps:
    """Moves a position, and keeps the evidence of a rate that is too large."""

    cdef Py_ssize_t count  # of the whole run, or -1
    cdef double first_value
    cdef readonly double largest_rate
    cdef readonly double last_overshoot  # an iteration, or minus infinity
    cdef readonly bint has_risen, has_overflowed

    def __init__(self, double first_value, Py_ssize_t count):
        self.first_value, self.count, self.last_overshoot = first_value, count, -INFINITY

    def run(self, Position at, rates, Py_ssize_t limit, double seconds, ends_here):
        """Take up to `limit` steps, or as many as fill `seconds`, and return the values met.

        `rates` has an entry for each step, or one for all. With a tolerance, any step too short
        to matter is first put to `ends_here(is_still)`.
        """
        cdef Py_ssize_t taken = 0, n_rates = len(rates)
        cdef const double* rate = address(rates, n_rates)
        cdef double due = monotonic() + seconds
        history = empty(limit)
        cdef double* values = address(history, limit)
        while taken < limit and self.step(at, rate[taken if n_rates > 1 else 0], ends_here):
            values[taken] = at.value
            taken += 1
            at.n_iter += 1
            if monotonic() > due:
                break
        return history if taken == limit else history[:taken]

    cdef bint step(self, Position at, double rate, ends_here) except -1:
        cdef Py_ssize_t j, n = at.size
        cdef double* ahead = at.ahead
        cdef const double* x = at.here
        cdef const double* slope = at.slope
        for j in range(n):
            ahead[j] = x[j] - rate * slope[j]
        self.largest_rate = max(self.largest_rate, rate)

        cdef double value = at.value, promise = rate * at.steepness
        if at.tolerance is not None:
            if promise <= at.rounding() or at.tolerance.allows(x, rate, slope):
                if ends_here(is_equal(ahead, x, n)):
                    return False

        # A step whose square is finite cannot carry x past the largest number.
        cdef bint is_finite = all_finite(ahead, rate * promise, n)
        cdef double new_value = at.function.value_at(ahead) if is_finite else -INFINITY
        cdef bint has_gained = value - new_value > 1e-3 * promise
        self.has_risen |= not new_value <= value
        if has_gained and at.n_iter + 1 == self.count and isfinite(new_value):
            at.arrive(new_value)  # nothing would use the last gradient
            return True
        if not at.go(new_value):
            self.has_overflowed = True
            return False
        # The bounces of a run that has settled are rounding.
        cdef bint is_real = promise > 1e-10 * max(fabs(value), fabs(self.first_value))
        if not has_gained and is_real and dot(at.last_slope, at.slope, n) < 0:
            self.last_overshoot = at.n_iter
        return True


cdef bint is_equal(const double* x, const double* y, Py_ssize_t size) noexcept:
    cdef Py_ssize_t j
    for j in range(size):
        if x[j] != y[j]:
            return False
    return True
