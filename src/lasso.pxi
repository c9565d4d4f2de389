# Coordinate descent on a quadratic model with an L1 penalty. For a move d from x it minimises
#
#     gradient . d + d'Bd / 2 + sum(thresholds * |x + d|)
#
# where B is a matrix, or else a diagonal plus the alternating factors of secants.pxi.


cdef inline double soft_threshold(double x, double threshold) noexcept nogil:
    return x - threshold if x > threshold else x + threshold if x < -threshold else 0.0


def coordinate_descent(
    const double[:, ::1] matrix, const double[::1] diagonal, const double[:, ::1] factors,
    const double[::1] thresholds, double[::1] gradient, double[::1] x, Py_ssize_t max_sweeps,
    double accuracy,
):
    """Move x in place until a sweep gains under `accuracy` of all the gain so far.

    `factors` has a row for each coordinate. With a matrix, `gradient` follows x.
    """
    cdef Py_ssize_t j, k, _sweep, size = x.shape[0], rank = factors.shape[1]
    cdef double[:, ::1] signed = np.multiply(factors, (-1.0) ** np.arange(rank), order="C")
    cdef double[::1] projections = np.zeros(rank + 1), curvatures = np.array(diagonal)
    cdef double slope, moved, change, gain, total_gain = 0
    cdef double[::1] start = np.array(x)
    with nogil:
        for j in range(size):
            for k in range(rank):
                curvatures[j] += signed[j, k] * factors[j, k]
        for _sweep in range(max_sweeps):
            gain = 0
            for j in range(size):
                if not curvatures[j] > 0:
                    continue
                slope = gradient[j]
                if matrix is None:
                    slope += diagonal[j] * (x[j] - start[j])
                if rank:
                    slope += dot(&factors[j, 0], &projections[0], rank)
                if x[j] == 0 and fabs(slope) <= thresholds[j]:
                    continue
                moved = soft_threshold(x[j] * curvatures[j] - slope, thresholds[j]) / curvatures[j]
                change, x[j] = moved - x[j], moved
                gain += curvatures[j] * change * change
                if matrix is not None:
                    add_multiple(&gradient[0], change, &matrix[j, 0], size)
                if rank:
                    add_multiple(&projections[0], change, &signed[j, 0], rank)
            total_gain += gain
            if gain <= accuracy * total_gain:
                break
