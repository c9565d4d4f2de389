# Limited-memory BFGS. Each secant is a move s and the change y that it made in the gradient; they
# correct a first guess of the Hessian. Both are listed oldest first.


def inner(const double[::1] x, const double[::1] y):
    return dot(first_or_null(x), first_or_null(y), x.shape[0])


def apply_inverse_hessian(list moves, list changes, list curvatures, guess, double[::1] x):
    """Nocedal's two loops on x, which is spoilt. `guess(x)` applies the first guess's inverse."""
    cdef Py_ssize_t i, size = x.shape[0]
    cdef const double[::1] s, y
    shares = [0.0] * len(moves)
    for i in reversed(range(len(moves))):
        s, y = moves[i], changes[i]
        shares[i] = dot(&s[0], &x[0], size) / <double>curvatures[i]
        add_multiple(&x[0], -<double>shares[i], &y[0], size)
    x = result = guess(x.base)
    for i in range(len(moves)):
        s, y = moves[i], changes[i]
        shares[i] -= dot(&y[0], &x[0], size) / <double>curvatures[i]
        add_multiple(&x[0], shares[i], &s[0], size)
    return result


def secant_factors(
    const double[:, ::1] moves, const double[:, ::1] changes, const double[:, ::1] images
):
    """Rows u such that the Hessian is the first guess plus sum(+-outer(u, u)), signs alternating
    from plus. `images` are the first guess times each move.
    """
    cdef Py_ssize_t i, j, size = moves.shape[1]
    cdef double[:, ::1] factors = np.zeros((2 * moves.shape[0], size))
    cdef double[::1] image = np.empty(size)
    cdef double sign, curvature
    with nogil:
        for i in range(moves.shape[0]):
            copy(&image[0], &images[i, 0], size)
            for j in range(2 * i):
                sign = 1 - 2 * (j % 2)
                add_multiple(
                    &image[0], sign * dot(&factors[j, 0], &moves[i, 0], size), &factors[j, 0], size
                )
            curvature = dot(&moves[i, 0], &image[0], size)
            if curvature > 0:
                add_multiple(&factors[2 * i + 1, 0], 1 / sqrt(curvature), &image[0], size)
                curvature = dot(&moves[i, 0], &changes[i, 0], size)
                add_multiple(&factors[2 * i, 0], 1 / sqrt(curvature), &changes[i, 0], size)
    return factors.base
