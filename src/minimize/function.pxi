# Calls of the caller's `fun` and `grad`.

cdef object empty = np.empty, ndarray = np.ndarray, float64 = np.float64
cdef object FLOAT64 = np.dtype(np.float64)


cdef class Function:
    """Each call gets a copy of x, to keep or change. An overflow in it gives infinity.

    A subclass reads unusual answers, in `as_value` and `as_gradient`.
    """

    cdef readonly object fun, grad
    cdef readonly tuple shape
    cdef readonly Py_ssize_t size

    def __init__(self, fun, grad, x0):
        self.fun, self.grad, self.shape, self.size = fun, grad, x0.shape, x0.size

    def value(self, x):
        return self.value_at(address(x, self.size))

    def value_along(self, x, Py_ssize_t entry, double position):
        """The value at x with one entry replaced."""
        moved = as_array(address(x, self.size), self.size)
        address(moved, self.size)[entry] = position
        return self.value(moved)

    def gradient(self, x):
        gradient = empty(self.size)
        self.gradient_at(address(x, self.size), address(gradient, self.size))
        return gradient

    cdef double value_at(self, const double* x) except? -1:
        try:
            answer = self.fun(self.argument(x))
        except OverflowError:
            return INFINITY
        return answer if isinstance(answer, float) else self.as_value(answer)

    cdef gradient_at(self, const double* x, double* gradient):
        try:
            answer = self.grad(self.argument(x))
        except OverflowError:
            answer = np.full(self.shape, INFINITY)
        if self.size == 1 and isinstance(answer, float):
            gradient[0] = answer
            return
        if not (
            type(answer) is ndarray and answer.dtype is FLOAT64 and answer.shape == self.shape
            and answer.flags.c_contiguous
        ):
            answer = self.as_gradient(answer)
        copy(gradient, address(answer, self.size), self.size)

    cdef object argument(self, const double* x):
        if not self.shape:
            return float64(x[0])
        array = empty(self.shape)
        copy(address(array, self.size), x, self.size)
        return array


cdef double* address(array, Py_ssize_t size) except NULL:
    """Where a vector's values lie. A typed memoryview takes several times as long to say."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    cdef double* values = <double*>buffer.buf
    cdef bint fits = buffer.len == size * <Py_ssize_t>sizeof(double)
    PyBuffer_Release(&buffer)
    if not fits:
        raise ValueError(f"expected {size} float64 values")
    return values


cdef object as_array(const double* values, Py_ssize_t size):
    array = empty(size)
    copy(address(array, size), values, size)
    return array
