# A direct way in for the commonest calls: those on NumPy arrays and CSR matrices.
#
# On small data Python's input layer costs many times the arithmetic. These functions accept only
# what is plainly sound, and return None for all else, bad input included. The input layer then
# converts it, or says what is wrong.

cdef enum:
    MAX_DIRECT_ENTRIES = 1_000_000_000  # more take too long for one call that ignores Ctrl-C
    MAX_SPARSE_COLUMNS = 0x7FFFFFFF

cdef object ndarray = np.ndarray, empty = np.empty
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64)


cdef object as_floats(array):
    """Vectors of other types are common enough to convert here."""
    if type(array) is ndarray and array.dtype is not FLOAT64 and array.ndim == 1:
        if array.dtype is FLOAT32 or array.dtype.kind in "biu":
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
        if view.item == 8 and is_vector(view, length):
            return <const double*>view.values
    return NULL


cdef inline bint is_vector(Strided view, Py_ssize_t length) noexcept:
    if view.ndim != 1 or view.shape[0] != length:
        return False
    return view.is_aligned and view.strides[0] == view.item


cdef Table plain_table(X, Py_ssize_t n_outputs):
    cdef Table table = dense_table(X) if type(X) is ndarray else sparse_table(X)
    if table is None or table.X.n_rows == 0 or table.X.n_columns == 0:
        return None
    return table if table.X.n_entries <= MAX_DIRECT_ENTRIES // n_outputs else None


cdef Table dense_table(X):
    cdef Whole whole = NOT_WHOLE
    if not is_float_array(X):
        whole = WHOLE_TYPES.get(X.dtype, NOT_WHOLE)
        if not whole:
            return None
    cdef Strided view = inspect(X)
    if view.ndim == 1:
        view.shape[1], view.strides[1] = 1, view.item
    if not (view.is_aligned and 1 <= view.ndim <= 2):
        return None
    cdef Table table = Table.__new__(Table)
    table.owners = X
    table.view_dense(view, whole)
    return table


cdef Table sparse_table(X):
    """Repeated entries do no harm here: both products add them up."""
    if type(X).__name__ not in ("csr_array", "csr_matrix") or len(X.shape) != 2:
        return None
    cdef Py_ssize_t n_rows, n_columns
    n_rows, n_columns = X.shape
    data, columns, starts = X.data, X.indices, X.indptr
    if not (is_float_array(data) and type(columns) is ndarray and type(starts) is ndarray):
        return None
    if columns.dtype is not starts.dtype or WHOLE_TYPES.get(starts.dtype) not in (INT32, INT64):
        return None
    cdef Strided values = inspect(data), indices = inspect(columns), indptr = inspect(starts)
    if not (is_vector(indptr, n_rows + 1) and is_vector(indices, data.size)):
        return None
    if not is_vector(values, data.size) or n_columns > MAX_SPARSE_COLUMNS:
        return None
    if find_fault(indptr, indices, n_columns) != SOUND:
        return None
    cdef Table table = Table.__new__(Table)
    table.owners = data, columns, starts
    table.view_sparse(n_columns, values, indices, indptr)
    return table


cdef Py_ssize_t count_outputs(w) except -1:
    return max(w.shape[1], 1) if type(w) is ndarray and w.ndim == 2 else 1


cdef object by_output(array, Py_ssize_t length, Py_ssize_t n_outputs):
    """The values of an array with a column for each output, as one vector."""
    if n_outputs == 1:
        return as_floats(array)
    if type(array) is ndarray and array.shape == (length, n_outputs):
        return as_floats(array.T.ravel())
    return None


cdef bint set_plain_model(ModelSweep sweep, w, b) except -1:
    """Give the sweep w and b, and return whether they would do."""
    cdef Py_ssize_t k, n = sweep.X.n_columns, n_outputs = sweep.w.count
    cdef bint has_one_b = isinstance(b, (float, int))
    cdef double only_w, only_b = b if has_one_b else 0
    cdef const double* intercepts = &only_b
    cdef const double* coefficients = &only_w
    if not has_one_b:
        intercepts = plain_vector(b, n_outputs)
    if n == 1 and isinstance(w, (float, int)):
        only_w = w
    else:
        w = by_output(w, n, n_outputs)
        coefficients = plain_vector(w, n * n_outputs)
    if coefficients == NULL or intercepts == NULL:
        return False
    for k in range(n_outputs):
        sweep.set_output(k, coefficients + k * n, intercepts[0 if has_one_b else k])
    return True


def direct_loss(loss, X, y, w, b, lambda_, weights, bint with_gradient, int n_threads):
    """The cost, or else its gradient as (dw, db)."""
    cdef Py_ssize_t n_outputs = count_outputs(w)
    cdef Table table = plain_table(X, n_outputs)
    if table is None or type(lambda_) not in (float, int):
        return None
    cdef Py_ssize_t m = table.X.n_rows
    y, weights = by_output(y, m, n_outputs), as_floats(weights)
    cdef const double* targets = plain_vector(y, m * n_outputs)
    cdef double strength = lambda_, total_weight = m, cost
    if targets == NULL or not strength >= 0:
        return None
    if weights is not None:
        table.weights = plain_vector(weights, m)
        if table.weights == NULL or not all_within(table.weights, m, INFINITY):
            return None
        total_weight = total(table.weights, m)
    table.targets = y.reshape(n_outputs, m)

    cdef LossSweep sweep = LossSweep(table, loss, n_outputs, with_gradient, n_threads)
    if sweep.loss.kind == LOG and not (n_outputs == 1 and all_within(targets, m, 1)):
        return None
    if not set_plain_model(sweep, w, b):
        return None
    with nogil:
        sweep.run()
        cost = sweep.sums[sweep.dw_size + n_outputs]
        cost += 0.5 * strength * dot(sweep.w.first, sweep.w.first, n_outputs * sweep.w.stride)
    if not (isfinite(cost / total_weight) and isfinite(total_weight)):
        return None
    if not with_gradient:
        return cost / total_weight
    dw, db = mean_gradient(sweep, strength, total_weight)
    if X.ndim == 1 and n_outputs == 1:
        return float(dw[0]), db
    return dw, db


cdef tuple mean_gradient(LossSweep sweep, double strength, double total_weight):
    """(dw, db) in the caller's shapes, from a sweep that has run."""
    cdef Py_ssize_t j, k, at, n = sweep.X.n_columns, n_outputs = sweep.w.count
    dw = empty(n) if n_outputs == 1 else empty((n, n_outputs))
    cdef double* out = <double*>inspect(dw).values
    for k in range(n_outputs):
        for j in range(n):
            at = k * sweep.w.stride + j
            out[j * n_outputs + k] = (sweep.sums[at] + strength * sweep.w.first[at]) / total_weight
    if n_outputs == 1:
        return dw, sweep.sums[sweep.dw_size] / total_weight
    return dw, np.array([sweep.sums[sweep.dw_size + k] / total_weight for k in range(n_outputs)])


def direct_predict(X, w, b, int link, int n_threads):
    """Predictions through a link that keeps the number of outputs."""
    cdef Py_ssize_t n_outputs = count_outputs(w)
    cdef Table table = plain_table(X, n_outputs)
    if table is None:
        return None
    cdef PredictionSweep sweep = PredictionSweep(table, n_outputs, n_threads)
    if not set_plain_model(sweep, w, b):
        return None
    out = empty(table.X.n_rows) if n_outputs == 1 else empty((n_outputs, table.X.n_rows)).T
    sweep.prepare(<Link>link, <double*>inspect(out).values)
    with nogil:
        sweep.run()
    return out if isfinite(sweep.sums[0]) else None


def direct_zscores(X, int n_threads):
    """The z-scores of a matrix, with each column's mean and deviation."""
    cdef Table table = plain_table(X, 1)
    if table is None or table.X.indptr != NULL or X.ndim != 2:
        return None
    cdef Py_ssize_t j, m = table.X.n_rows, n = table.X.n_columns
    means, deviations = empty(n), empty(n)
    cdef double* mean = <double*>inspect(means).values
    cdef double* deviation = <double*>inspect(deviations).values

    # As in `block_moments`, the sums are taken around the first row.
    read_values(mean, &table.X, table.X.values, table.X.column_stride, n, NULL, 0)
    table.X.shift = mean
    cdef MomentSweep sweep = MomentSweep(table, n_threads)
    cdef double* scale = sweep.zeros(padded(n))
    cdef double gap, variance
    with nogil:
        sweep.run()
    for j in range(n):
        gap = sweep.sums[sweep.vector_step + j] / m
        variance = sweep.sums[2 * sweep.vector_step + j] / m - gap * gap
        if not isfinite(variance):
            return None
        mean[j] += gap
        deviation[j] = sqrt(variance) if variance > 0 else 1
        scale[j] = 1 / deviation[j]

    table.X.scale = scale
    scaled = np.empty_like(X, FLOAT64)
    standardise(table, scaled, n_threads)
    return scaled, means, deviations
