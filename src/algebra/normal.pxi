# The small algebra of the normal equations, which on little data would cost NumPy more in calls
# than the pass costs in arithmetic. Columns are those of X and then those of y.
# gdfast/_solvers/least_squares/factor.py explains the method.

# Shares of a sum of squares. What is left after a subtraction has an error of about 1e-15 of it.
cdef double WEAK = 1e-7  # the least for a pivot
cdef double SHARP = 1e-5  # with less in a pivot or a residual, the solution needs refining
cdef double NOISE = 2.0**-49  # the rounding of a value, and of a short sum of values
FACTOR_LIMITS = WEAK, SHARP, NOISE


def cross_products(Table table, const double[:] intercept, int n_threads):
    """Return the origin, offset, cross, squares and bulk of `Products`: about the means or, if an
    intercept is passed, of X and y less that. The table, which has no frame, is left shifted.
    """
    cdef Py_ssize_t i, at, n = table.X.n_columns, k = table.targets.shape[0]
    vectors, matrix = np.zeros((4, n + k)), np.zeros((n, n + k))
    cdef double* origin = doubles(vectors)
    cdef double* offset = origin + n + k
    cdef double* squares = offset + n + k
    cdef double* bulk = squares + n + k
    cdef double* cross = doubles(matrix)
    if intercept is not None:
        for i in range(k):
            origin[n + i] = intercept[i]
    elif table.X.n_rows:
        at = heaviest_row(table)
        for i in range(k):
            origin[n + i] = table.targets[i, at]
        if choose_origin(table, at, origin):
            table.X.shift, table.owners = origin, (table.owners, vectors)
    cdef GramSweep sweep = GramSweep(table, n_threads, k)
    cdef const double* ones
    cdef bint is_centred = intercept is None
    sweep.origin = origin + n
    with nogil:
        ones = sweep.accumulate()
        for i in range(n + k):
            at = i + (i >= n)
            if is_centred and ones[n] > 0:
                offset[i] = ones[at] / ones[n]
            bulk[i] = sweep.sums[i * (sweep.pitch + 1) if i < n else sweep.squares_at + i - n]
            squares[i] = bulk[i] - ones[at] * offset[i]
        for i in range(n):
            at = i * (n + k + 1)
            copy(cross + at, sweep.sums + i * (sweep.pitch + 1), n - i)
            copy(cross + at + n - i, sweep.sums + i * sweep.pitch + n + 1, k)
            add_multiple(cross + at, -ones[i], offset + i, n + k - i)
    return vectors[0], vectors[1], matrix, vectors[2], vectors[3]


def centre_row_products(double[:, :] matrix, const double[::1] roots, const double[::1] shares):
    """Turn XX' into AA', where A is X less the centre `shares @ X`, with its rows times `roots`.

    That leaves A' nothing along `roots`, so A gets a constant column more to fill the gap. Return
    the square of that constant, and the bulk of each row.
    """
    cdef Py_ssize_t i, j, m = roots.shape[0]
    vectors = np.empty((2, m))
    cdef double* bulk = doubles(vectors)
    cdef double* with_centre = bulk + m
    cdef double* line
    cdef double centre_square = 0, mean_square = 0, filling, common
    for i in range(m):
        with_centre[i] = dot(&matrix[i, 0], &shares[0], m)
        centre_square += shares[i] * with_centre[i]
        mean_square += shares[i] * matrix[i, i]
    filling = max(mean_square - centre_square, 0.0) / m
    for i in range(m):
        line, common = &matrix[i, 0], centre_square + filling - with_centre[i]
        bulk[i] = roots[i] * roots[i] * (line[i] + centre_square)
        for j in range(m):
            line[j] = (line[j] - with_centre[j] + common) * roots[i] * roots[j]
    return filling, vectors[0]


def factor_products(products, double ridge, const double[::1] blur, int n_threads):
    """`eliminate` on the products with a ridge added, down to the noise in their columns.

    Return its result; whether that is final, with no column in doubt; and each column's bulk and
    noise.
    """
    cdef const double[::1] origin = products.origin, own_bulk = products.bulk
    cdef const double[:] own_squares = products.squares
    cdef Py_ssize_t j, n = len(products.cross), width = origin.shape[0]
    cdef double root_weight = sqrt(products.weight)
    vectors = np.empty((4, width))
    cdef double* bulk = doubles(vectors)
    cdef double* noise = bulk + width
    cdef double* floors = noise + width
    cdef double* squares = floors + width
    for j in range(width):
        squares[j] = own_squares[j] + ridge * (j < n)
        bulk[j] = own_bulk[j] + fabs(ridge) * (j < n)
        noise[j] = NOISE * (sqrt(bulk[j]) + root_weight * fabs(origin[j]))
        if blur is not None:
            noise[j] += blur[j]
        floors[j] = max(WEAK * bulk[j], noise[j] * noise[j])
    cdef Cholesky job = Cholesky(products.cross, vectors[2], n_threads)
    result = eliminated(job, squares)
    cdef bint is_final = result[3]
    for j in range(job.rank, width):
        is_final &= job.left[j] >= SHARP * bulk[job.order[j]] if j >= n else not bulk[job.order[j]]
    return result, is_final, vectors[0], vectors[1]


def eliminate(cross, const double[::1] squares, floors, int n_threads):
    """Return Cholesky's rows and pivots, the squares then left, and whether no pivot was small."""
    return eliminated(Cholesky(cross, floors, n_threads), &squares[0])


cdef tuple eliminated(Cholesky job, const double* squares):
    cdef Py_ssize_t j
    copy(job.left, squares, job.width)
    rows, pivots = job.factor()
    left = np.zeros(job.width)
    cdef double* values = doubles(left)
    for j in range(job.rank, job.width):
        values[job.order[j]] = max(job.left[j], 0.0) if j >= job.height else job.left[j]
    return rows, pivots, left, job.margin * WEAK >= SHARP


def through_centre(const double[:, ::1] w, const double[::1] origin, const double[::1] offset):
    """The parameters with these weights whose predictions pass through origin + offset."""
    cdef Py_ssize_t k, n = w.shape[1]
    theta = np.empty((w.shape[0], n + 1))
    cdef double* line = doubles(theta)
    for k in range(w.shape[0]):
        copy(line, &w[k, 0], n)
        line[n] = central_intercept(line, n, k, &origin[0], &offset[0])
        line += n + 1
    return theta


cdef inline double central_intercept(
    const double* w, Py_ssize_t n, Py_ssize_t k, const double* origin, const double* offset
) noexcept nogil:
    cdef double intercept = origin[n + k] + offset[n + k]
    cdef Py_ssize_t j
    for j in range(n):
        intercept -= w[j] * (origin[j] + offset[j])
    return intercept


def excess_error(summary, const double[:, ::1] theta):
    """By how much the sum of squared errors at theta exceeds a `Summary`'s least."""
    cdef const double[:, ::1] rows = summary.factor.rows
    cdef const double[::1] origin = summary.origin, offset = summary.offset
    cdef Py_ssize_t i, k, n = theta.shape[1] - 1
    cdef double error, excess = 0, weight = summary.weight
    for k in range(theta.shape[0]):
        PyErr_CheckSignals()
        error = theta[k, n] - central_intercept(&theta[k, 0], n, k, &origin[0], &offset[0])
        excess += weight * error * error
        for i in range(rows.shape[0]):
            error = dot(&rows[i, 0], &theta[k, 0], n) - rows[i, n + k]
            excess += error * error
    return excess
