# Loops of the input layer, where NumPy would take longer than a small fit.


cdef bint all_within(const double* x, Py_ssize_t count, double highest) noexcept nogil:
    cdef Py_ssize_t i, outside = 0
    for i in range(count):
        outside += not (x[i] >= 0) & (x[i] <= highest)
    return outside == 0


def is_within(const double[::1] x, double highest):
    """Whether every value lies from 0 to `highest`. NaN does not."""
    return all_within(first_or_null(x), x.shape[0], highest)


cdef double pairwise_total(const double* x, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t half = count // 2
    if count <= 256:
        return total(x, count)
    return pairwise_total(x, half) + pairwise_total(x + half, count - half)


def add_up(const double[::1] x):
    """The sum, taken by halves so that rounding does not build up."""
    return pairwise_total(first_or_null(x), x.shape[0])


cpdef object from_lists(values):
    """A list of Python's numbers, or of equally long such lists, as an array. Otherwise None."""
    if not is_list(values) or not values:
        return None
    cdef bint is_flat = not is_list(values[0])
    rows = (values,) if is_flat else values
    cdef Py_ssize_t j, width = len(rows[0])
    for row in rows:
        if not is_list(row) or len(row) != width:
            return None
    array = np.empty(width) if is_flat else np.empty((len(rows), width))
    cdef double* out = <double*>inspect(array).values
    for row in rows:
        for j in range(width):
            value = row[j]
            if type(value) is not int and not isinstance(value, (float, bool)):
                return None
            out[j] = value
        out += width
    return array


cdef inline bint is_list(values) noexcept:
    return type(values) is list or type(values) is tuple
