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


def centre_row_products(products, const double[::1] weights, double share):
    """Turn XX' into AA'. A is X less the sum of its rows times their `share` of their weights, and
    then each row times the root of its weight.

    That leaves A' nothing along those roots, so A gets a constant column more to fill the gap.
    Return the square of that constant, and each row's root, share, squares and bulk.
    """
    cdef Strided matrix = inspect(products)
    cdef Py_ssize_t i, j, m = matrix.shape[0]
    vectors = np.empty((5, m))
    cdef double* roots = doubles(vectors)
    cdef double* shares = roots + m
    cdef double* squares = shares + m
    cdef double* bulk = squares + m
    cdef double* with_centre = bulk + m
    cdef double* line
    cdef double centre_square = 0, mean_square = 0, filling, common
    for i in range(m):
        roots[i] = 1 if weights is None else sqrt(weights[i])
        shares[i] = share if weights is None else share * weights[i]
    for i in range(m):
        line = entry_of(&matrix, i, 0)
        with_centre[i] = dot(line, shares, m)
        centre_square += shares[i] * with_centre[i]
        mean_square += shares[i] * line[i]
    filling = max(mean_square - centre_square, 0.0) / m
    for i in range(m):
        line, common = entry_of(&matrix, i, 0), centre_square + filling - with_centre[i]
        bulk[i] = roots[i] * roots[i] * (line[i] + centre_square)
        for j in range(i, m):
            line[j] = (line[j] - with_centre[j] + common) * roots[i] * roots[j]
        squares[i] = line[i]
    return filling, vectors[0], vectors[1], vectors[2], vectors[3]


def factor_products(products, double ridge, const double[::1] blur, int n_threads):
    """`eliminate` on the products with a ridge added, down to the noise in their columns.

    Return its result; whether that is final, with no column in doubt; and each column's bulk and
    noise.
    """
    cdef const double* origin = doubles(products.origin)
    cdef const double* own_squares = doubles(products.squares)
    cdef const double* own_bulk = doubles(products.bulk)
    cdef Py_ssize_t j, n = len(products.cross), width = len(products.bulk)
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


def through_centre(w, origin, offset):
    """The parameters with these weights whose predictions pass through origin + offset."""
    cdef Strided view = inspect(w)
    cdef Py_ssize_t k, n = view.shape[1]
    theta = np.empty((view.shape[0], n + 1))
    cdef double* line = doubles(theta)
    for k in range(view.shape[0]):
        convert(line, entry_of(&view, k, 0), view.strides[1] // 8, n, NULL, 0)
        line[n] = central_intercept(line, n, k, doubles(origin), doubles(offset))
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


def summary_costs(summary, theta):
    """Return a `Summary`'s cost at theta, and its least."""
    rows, _, residual = summary.factor
    cdef const double* R = doubles(rows)
    cdef const double* origin = doubles(summary.origin)
    cdef const double* offset = doubles(summary.offset)
    cdef const double* w = doubles(theta)
    cdef Py_ssize_t i, k, rank = len(rows), n_targets = len(residual)
    cdef Py_ssize_t width = len(summary.origin), n = width - n_targets
    cdef double error, excess = 0, weight = summary.weight
    cdef double least = total(doubles(residual), n_targets)
    for k in range(n_targets):
        PyErr_CheckSignals()
        error = w[n] - central_intercept(w, n, k, origin, offset)
        excess += weight * error * error
        for i in range(rank):
            error = dot(R + i * width, w, n) - R[i * width + n + k]
            excess += error * error
        w += n + 1
    return (least + excess) / (2 * weight), least / (2 * weight)
