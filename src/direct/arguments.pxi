# The arguments of the direct calls. Each function gives None, NULL or False for what is not plain.

cdef enum:
    MAX_SPARSE_COLUMNS = 0x7FFFFFFF
    BAND_ROWS = 64  # of a matrix that is transposed; they stay in cache

cdef object ndarray = np.ndarray, empty = np.empty
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64)


cdef object as_floats(array):
    """Vectors in other forms are common enough to convert here."""
    if is_list(array):
        return from_lists(array) if array and not is_list(array[0]) else None
    if type(array) is not ndarray or array.ndim != 1:
        return array
    if array.dtype is FLOAT64 and array.flags.c_contiguous:
        return array
    return np.ascontiguousarray(array, FLOAT64) if array.dtype.kind in "biuf" else array


cdef bint is_float_array(array) except -1:
    if type(array) is not ndarray:
        return False
    dtype = array.dtype
    # An array that has been pickled has a type of its own.
    return dtype is FLOAT64 or dtype is FLOAT32 or dtype == FLOAT64 or dtype == FLOAT32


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
    cdef double work = pass_work(table.X.n_entries, table.X.n_rows, 0, n_outputs)
    return table if work <= MAX_CALL_WORK else None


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
    if columns.dtype != starts.dtype or WHOLE_TYPES.get(starts.dtype) not in (INT32, INT64):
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


cdef double set_plain_targets(Table table, loss, y, weights, Py_ssize_t n_outputs) except -1:
    """Give the table y and the weights. Return the total weight, or 0 if they would not do."""
    cdef Py_ssize_t m = table.X.n_rows
    y = by_output(y, m, n_outputs)
    cdef const double* targets = plain_vector(y, m * n_outputs)
    if targets == NULL:
        return 0
    if as_loss(loss).kind == LOG and not (n_outputs == 1 and all_within(targets, m, 1)):
        return 0
    table.targets = y.reshape(n_outputs, m)
    if weights is None:
        return m
    weights = as_floats(weights)
    table.owners = table.owners, weights
    table.weights = plain_vector(weights, m)
    if table.weights == NULL or not all_within(table.weights, m, INFINITY):
        return 0
    cdef double total_weight = pairwise_total(table.weights, m)
    return total_weight if isfinite(total_weight) else 0


cdef inline bint is_plain_number(value) except -1:
    """Whether it is finite, and 0 or more."""
    return (type(value) is int or isinstance(value, float)) and 0 <= <double>value < INFINITY


cdef Py_ssize_t count_outputs(w) except -1:
    return max(w.shape[1], 1) if type(w) is ndarray and w.ndim == 2 else 1


cdef object by_output(array, Py_ssize_t length, Py_ssize_t n_outputs):
    """The values of an array with a column for each output, as one vector."""
    if type(array) is ndarray and array.ndim == 2:
        if array.shape != (length, n_outputs) or array.dtype.kind not in "biuf":
            return None
        return transposed(array).ravel()
    return as_floats(array) if n_outputs == 1 else None


cpdef object transposed(array):
    """Of a real matrix, in float64 and C order. NumPy would read it all for each column."""
    cdef Table table = None if array.flags.f_contiguous else dense_table(array)
    if table is None:
        return np.ascontiguousarray(array.T, FLOAT64)
    cdef const Matrix* X = &table.X
    cdef Py_ssize_t j, start = 0
    result = empty((X.n_columns, X.n_rows))
    cdef double* out = <double*>inspect(result).values
    with nogil:
        while start < X.n_rows:
            for j in range(X.n_columns):
                read_values(
                    out + j * X.n_rows + start, X,
                    X.values + start * X.row_stride + j * X.column_stride, X.row_stride,
                    min(BAND_ROWS, X.n_rows - start), NULL, 0,
                )
            start += BAND_ROWS
    return result


cdef bint set_plain_model(ModelSweep sweep, w, b) except -1:
    """Give the sweep w and b, and return whether they would do."""
    cdef Py_ssize_t k, n = sweep.X.n_columns, n_outputs = sweep.w.count
    cdef bint has_one_b = isinstance(b, (float, int))
    cdef double only_w, only_b = b if has_one_b else 0
    cdef const double* intercepts = &only_b
    cdef const double* coefficients = &only_w
    if not has_one_b:
        b = as_floats(b)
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
    # A bad value spoils the sums of the pass, unless no entry is stored in its column.
    return sweep.X.indptr == NULL or isfinite(total(sweep.w.first, n_outputs * sweep.w.stride))
