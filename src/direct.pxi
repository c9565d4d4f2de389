# A direct way in for the commonest calls: NumPy arrays and one output.
#
# On small data Python's input layer costs many times the arithmetic. These functions accept only
# what is plainly sound, and return None for all else, bad input included. The input layer then
# converts it, or says what is wrong.

cdef enum:
    MAX_DIRECT_ENTRIES = 1_000_000_000  # more take too long for one call that ignores Ctrl-C
    MAX_CONVERTED = 100_000

cdef object ndarray = np.ndarray, empty = np.empty
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64)


cdef object as_floats(array):
    """Small arrays of whole numbers are common enough to convert here."""
    if type(array) is ndarray and array.dtype is not FLOAT64 and array.size <= MAX_CONVERTED:
        if array.dtype.kind in "biu" or (array.ndim == 1 and array.dtype is FLOAT32):
            return array.astype(FLOAT64)
    return array


cdef bint is_float_array(array) except -1:
    if type(array) is not ndarray:
        return False
    dtype = array.dtype
    return dtype is FLOAT64 or dtype is FLOAT32


cdef const double* plain_vector(array, Py_ssize_t length) except? NULL:
    """The values of a contiguous float64 vector of this length, or NULL."""
    cdef Strided view
    if is_float_array(array):
        view = inspect(array)
        if view.is_aligned and view.ndim == 1 and view.shape[0] == length:
            if view.item == view.strides[0] == 8:
                return <const double*>view.values
    return NULL


cdef bint all_within(const double* x, Py_ssize_t count, double highest) noexcept nogil:
    cdef Py_ssize_t i, outside = 0
    for i in range(count):
        outside += not (x[i] >= 0) & (x[i] <= highest)
    return outside == 0


cdef Table plain_table(X):
    X = as_floats(X)
    if not is_float_array(X):
        return None
    cdef Strided view = inspect(X)
    if view.ndim == 1:
        view.shape[1], view.strides[1] = 1, view.item
    if not (view.is_aligned and 1 <= view.ndim <= 2):
        return None
    if not 0 < view.shape[0] * view.shape[1] <= MAX_DIRECT_ENTRIES:
        return None
    cdef Table table = Table.__new__(Table)
    table.owners = X
    table.view_dense(view)
    return table


cdef const double* plain_weights(w, Py_ssize_t length, double* one) except? NULL:
    """As `plain_vector`, but a number, kept in `one`, serves for a single feature."""
    if length == 1 and isinstance(w, (float, int)):
        one[0] = w
        return one
    return plain_vector(w, length)


def direct_loss(loss, X, y, w, b, lambda_, weights, bint with_gradient, int n_threads):
    """The cost, or else its gradient as (dw, db)."""
    cdef Table table = plain_table(X)
    if table is None or not (isinstance(b, (float, int)) and type(lambda_) in (float, int)):
        return None
    cdef Py_ssize_t j, m = table.X.n_rows, n = table.X.n_columns
    cdef double only_w
    y, w, weights = as_floats(y), as_floats(w), as_floats(weights)
    cdef const double* targets = plain_vector(y, m)
    cdef const double* coefficients = plain_weights(w, n, &only_w)
    cdef double strength = lambda_, intercept = b, total_weight = m, cost
    if targets == NULL or coefficients == NULL or not strength >= 0:
        return None
    if weights is not None:
        table.weights = plain_vector(weights, m)
        if table.weights == NULL or not all_within(table.weights, m, INFINITY):
            return None
        total_weight = total(table.weights, m)
    table.targets = y[None]

    cdef LossSweep sweep = LossSweep(table, loss, 1, with_gradient, n_threads)
    if sweep.loss.kind == LOG and not all_within(targets, m, 1):
        return None
    with nogil:
        sweep.set_output(0, coefficients, intercept)
        sweep.run()
        cost = sweep.sums[sweep.dw_size + 1] + 0.5 * strength * dot(coefficients, coefficients, n)
    if not (isfinite(cost / total_weight) and isfinite(total_weight)):
        return None
    if not with_gradient:
        return cost / total_weight
    dw = empty(n)
    cdef double* gradient = <double*>inspect(dw).values
    for j in range(n):
        gradient[j] = (sweep.sums[j] + strength * coefficients[j]) / total_weight
    return gradient[0] if X.ndim == 1 else dw, sweep.sums[sweep.dw_size] / total_weight


def direct_predict(X, w, b, int link, int n_threads):
    """Predictions through a link that keeps one output."""
    cdef Table table = plain_table(X)
    if table is None or not isinstance(b, (float, int)):
        return None
    cdef double only_w, intercept = b
    w = as_floats(w)
    cdef const double* coefficients = plain_weights(w, table.X.n_columns, &only_w)
    if coefficients == NULL:
        return None
    out = empty(table.X.n_rows)
    cdef PredictionSweep sweep = PredictionSweep(table, 1, n_threads)
    sweep.prepare(<Link>link, <double*>inspect(out).values)
    with nogil:
        sweep.set_output(0, coefficients, intercept)
        sweep.run()
    return out if isfinite(sweep.sums[0]) else None
