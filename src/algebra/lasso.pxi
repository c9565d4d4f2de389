# Coordinate descent on a quadratic model with an L1 penalty. For a move d from x it minimises
#
#     gradient . d + d'Bd / 2 + sum(thresholds * |x + d|)

cdef enum:
    NEWTON_WORK = 20_000_000  # multiplications that one model may spend on Newton steps
    SWEEPS_PER_ROUND = 25
    MAX_SWEEPS = 50


cdef inline double best_coordinate(
    double x, double slope, double curvature, double threshold
) noexcept nogil:
    """The minimum along one coordinate: a Newton step, then soft thresholding."""
    cdef double pull = x * curvature - slope
    if not curvature > 0:
        return x
    if fabs(pull) <= threshold:
        return 0
    return (pull - threshold if pull > 0 else pull + threshold) / curvature


def dense_lasso(
    const double[:, ::1] B, const double[::1] thresholds, double[::1] gradient, double[::1] x,
    Py_ssize_t n_tied, int n_threads,
):
    """Move x to the minimum; `gradient` follows it. Only the penalty feels a move that is the same
    for `n_tied` classes.

    Sweeps find the signs. They crawl on correlated columns, so a Newton step finishes the job.
    """
    cdef Py_ssize_t j, _sweep, size, work = 0, n_steps = 0
    cdef double moved
    cdef bint has_crossed = False
    while n_steps < 4 or (work < NEWTON_WORK and n_steps < 100):
        with nogil:
            # A sweep would only bring back the entry that the last step took to zero.
            for _sweep in range(0 if has_crossed else SWEEPS_PER_ROUND):
                for j in range(x.shape[0]):
                    moved = best_coordinate(x[j], gradient[j], B[j, j], thresholds[j])
                    if moved != x[j]:
                        add_multiple(&gradient[0], moved - x[j], &B[j, 0], x.shape[0])
                        x[j] = moved
            if n_tied > 1:
                subtract_medians(B, gradient, x, n_tied)
        has_crossed = newton_on_support(B, thresholds, gradient, x, n_threads)
        size, is_minimum = 0, not has_crossed
        for j in range(x.shape[0]):
            size += x[j] != 0
            if x[j] == 0 and 0 < thresholds[j] * (1 + 1e-9) < fabs(gradient[j]):
                is_minimum = False
        if is_minimum:
            return
        work, n_steps = work + size * size * size // 6, n_steps + 1


cdef void subtract_medians(
    const double[:, ::1] B, double[::1] gradient, double[::1] x, Py_ssize_t n_classes
) noexcept nogil:
    """Make the best such move for each column. Newton steps would stop short at every one."""
    cdef Py_ssize_t j, k, other, below, above, width = x.shape[0] // n_classes
    cdef double median
    for j in range(width - 1):
        median = INFINITY  # of two, the one nearer zero
        for k in range(n_classes):
            below = above = 0
            for other in range(n_classes):
                below += x[other * width + j] < x[k * width + j]
                above += x[other * width + j] > x[k * width + j]
            if 2 * max(below, above) <= n_classes and fabs(x[k * width + j]) < fabs(median):
                median = x[k * width + j]
        for k in range(n_classes if median != 0 else 0):
            x[k * width + j] -= median
            add_multiple(&gradient[0], -median, &B[k * width + j, 0], x.shape[0])


cdef bint newton_on_support(
    const double[:, ::1] B, const double[::1] thresholds, double[::1] gradient, double[::1] x,
    int n_threads,
) except -1:
    """Move the non-zero entries to their minimum. Stop and return True if one reaches zero."""
    cdef Py_ssize_t[::1] support = np.empty(x.shape[0], np.intp)
    cdef Py_ssize_t i, j, size = 0, first_zero = -1
    cdef double share = 1, change
    for j in range(x.shape[0]):
        support[size] = j
        size += x[j] != 0 or thresholds[j] == 0
    if not size:
        return False
    cdef double[:, ::1] matrix = np.empty((size, size))
    cdef double[::1] move = np.empty(size)
    for i in range(size):
        for j in range(size):
            matrix[i, j] = B[support[i], support[j]]
        j = support[i]
        move[i] = -gradient[j] - (thresholds[j] if x[j] > 0 else -thresholds[j])
    move = Factorised(matrix.base[None], n_threads).solve(move)
    for i in range(size):
        j = support[i]
        if thresholds[j] > 0 and x[j] * (x[j] + share * move[i]) < 0:
            share, first_zero = -x[j] / move[i], j
    for i in range(size):
        j = support[i]
        change = -x[j] if j == first_zero else share * move[i]
        add_multiple(&gradient[0], change, &B[j, 0], x.shape[0])
        x[j] += change
    return first_zero >= 0


def low_rank_lasso(
    const double[::1] diagonal, const double[:, ::1] factors, const double[::1] thresholds,
    const double[::1] gradient, double[::1] x,
):
    """Move x near the minimum, where B is a diagonal plus the transposed `secant_factors`."""
    cdef Py_ssize_t j, k, _sweep, rank = factors.shape[1]
    cdef double[:, ::1] signed = np.array(factors)
    cdef double[::1] projections = np.zeros(rank + 1), curvatures = np.array(diagonal)
    cdef double[::1] start = np.array(x)
    cdef double slope, moved, gain, total_gain = 0
    with nogil:
        for j in range(x.shape[0]):
            for k in range(rank):
                signed[j, k] *= 1 - 2 * (k % 2)
                curvatures[j] += signed[j, k] * factors[j, k]
        for _sweep in range(MAX_SWEEPS):
            gain = 0
            for j in range(x.shape[0]):
                slope = gradient[j] + diagonal[j] * (x[j] - start[j])
                if rank:
                    slope += dot(&factors[j, 0], &projections[0], rank)
                moved = best_coordinate(x[j], slope, curvatures[j], thresholds[j])
                if rank and moved != x[j]:
                    add_multiple(&projections[0], moved - x[j], &signed[j, 0], rank)
                gain += curvatures[j] * (moved - x[j]) * (moved - x[j])
                x[j] = moved
            total_gain += gain
            if gain <= 1e-3 * total_gain:
                break


def l1_change(const double[:, ::1] theta, const double[::1] step):
    """What a flat step adds to sum(|w|), taken entry by entry so that nothing cancels."""
    cdef Py_ssize_t j, k, width = theta.shape[1]
    cdef double change = 0
    for k in range(theta.shape[0]):
        for j in range(width - 1):
            if step[k * width + j] != 0:
                change += fabs(theta[k, j] + step[k * width + j]) - fabs(theta[k, j])
    return change
