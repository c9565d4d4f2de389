# Limited-memory BFGS. Each secant is a move s and the change y that it made in the gradient; they
# correct a first guess of the Hessian. Both are listed oldest first.


def inner(const double[::1] x, const double[::1] y):
    return dot(first_or_null(x), first_or_null(y), x.shape[0])


def apply_inverse_hessian(list moves, list changes, list curvatures, guess, x):
    """Nocedal's two loops on x, which is spoilt. `guess(x)` applies the first guess's inverse.

    Every vector must be a contiguous array of float64.
    """
    cdef Py_ssize_t i, size = len(x)
    cdef double* values = <double*>inspect(x).values
    cdef double share
    shares = [0.0] * len(moves)
    for i in reversed(range(len(moves))):
        share = dot(<double*>inspect(moves[i]).values, values, size) / <double>curvatures[i]
        add_multiple(values, -share, <double*>inspect(changes[i]).values, size)
        shares[i] = share
    x = guess(x)
    values = <double*>inspect(x).values
    for i in range(len(moves)):
        share = dot(<double*>inspect(changes[i]).values, values, size) / <double>curvatures[i]
        add_multiple(values, <double>shares[i] - share, <double*>inspect(moves[i]).values, size)
    return x


def update_hessian(double[:, ::1] B, const double[::1] s, const double[::1] y):
    """Correct a whole matrix by one secant."""
    cdef Py_ssize_t i, size = s.shape[0]
    cdef double[::1] image = np.empty(size)
    cdef double expected, found = dot(&s[0], &y[0], size)
    with nogil:
        for i in range(size):
            image[i] = dot(&B[i, 0], &s[0], size)
        expected = dot(&s[0], &image[0], size)
        for i in range(size if expected > 0 and found > 0 else 0):
            add_multiple(&B[i, 0], y[i] / found, &y[0], size)
            add_multiple(&B[i, 0], -image[i] / expected, &image[0], size)


def secant_factors(
    list moves, list changes, const Py_ssize_t[::1] kept, const double[::1] diagonal
):
    """Rows u that make the Hessian diagonal + sum(+-outer(u, u)), signs alternating from plus.

    Only the coordinates `kept` take part, and no move may have touched any other.
    """
    cdef Py_ssize_t i, j, size = kept.shape[0]
    cdef double[:, ::1] factors = np.zeros((2 * len(moves), size))
    cdef double[::1] s = np.empty(size)
    cdef const double[::1] move, change
    cdef double* y
    cdef double* image  # the Hessian so far, times s
    cdef double share, found, expected
    for i in range(len(moves)):
        move, change, y, image = moves[i], changes[i], &factors[2 * i, 0], &factors[2 * i + 1, 0]
        for j in range(size):
            s[j], y[j] = move[kept[j]], change[kept[j]]
            image[j] = diagonal[j] * s[j]
        for j in range(2 * i):
            share = (1 - 2 * (j % 2)) * dot(&factors[j, 0], &s[0], size)
            add_multiple(image, share, &factors[j, 0], size)
        found, expected = dot(&s[0], y, size), dot(&s[0], image, size)
        if found > 0 and expected > 0:
            found, expected = 1 / sqrt(found), 1 / sqrt(expected)
        else:
            found = expected = 0
        for j in range(size):
            y[j] *= found
            image[j] *= expected
    return factors.base
