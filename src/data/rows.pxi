# One row at a time, dense or sparse. Whatever the data's types, a fetched row has float64
# values and int32 columns, so the loops that use rows are written and compiled once.

cdef enum:
    CACHED_WEIGHTS = 64 * 1024  # a second-level cache holds about this many
    TOUCHED_ROWS = 8  # memory serves several streams faster than one

ctypedef struct Row:
    const double* values
    const int32_t* columns  # NULL for a dense row
    Py_ssize_t count


cdef inline bint is_staged(const Matrix* X) noexcept nogil:
    """Whether `fetch` must copy a row."""
    cdef bint is_strided = X.indptr == NULL and X.column_stride != item_size(X)
    return X.single or X.wide or X.shift != NULL or X.scale != NULL or is_strided


cdef Py_ssize_t staging_size(const Matrix* X) noexcept nogil:
    """The number of doubles that `fetch` may write."""
    cdef Py_ssize_t i, longest = 0
    if X.indptr == NULL:
        return padded(X.n_columns)
    if is_staged(X):
        for i in range(X.n_rows):
            longest = max(longest, row_start(X, i + 1) - row_start(X, i))
    return padded(2 * longest)


cdef inline Row fetch(const Matrix* X, Py_ssize_t i, double* staging) noexcept nogil:
    """Row i, shifted and scaled: in place if it can be, else in `staging`."""
    return fetch_rows(X, i, 1, staging)


cdef inline Row fetch_rows(
    const Matrix* X, Py_ssize_t i, Py_ssize_t n_rows, double* staging
) noexcept nogil:
    """Several sparse rows come as one, end to end."""
    cdef Row row
    cdef Py_ssize_t start, stride
    if X.indptr == NULL:
        row = Row(<const double*>(X.values + i * X.row_stride), NULL, X.n_columns)
        stride = X.column_stride
    else:
        start, stride = row_start(X, i), item_size(X)
        row.values = <const double*>(X.values + start * stride)
        row.count = row_start(X, i + n_rows) - start
        if X.wide:
            row.columns = narrow(<const int64_t*>X.indices + start, row.count, staging + row.count)
        else:
            row.columns = <const int32_t*>X.indices + start
    if X.shift != NULL or X.scale != NULL or stride != item_size(X):
        stage(X, row, stride, staging)
        row.values = staging
    elif X.single:
        copy_row(<const float*>row.values, row.count, staging)
        row.values = staging
    return row


cdef inline void copy_row(const real* x, Py_ssize_t count, double* staging) noexcept nogil:
    """Stores in the same pieces as they will be loaded, or each load would stall."""
    cdef Py_ssize_t k = 0
    while k + LANES <= count:
        store(staging + k, load(x + k))
        k += LANES
    while k < count:
        staging[k] = x[k]
        k += 1


cdef void stage(const Matrix* X, Row row, Py_ssize_t stride, double* staging) noexcept nogil:
    cdef Py_ssize_t k
    if row.columns == NULL:
        read_values(staging, X, <const char*>row.values, stride, row.count, X.shift, 1)
        if X.scale != NULL:
            multiply(staging, X.scale, row.count)
        return
    read_values(staging, X, <const char*>row.values, stride, row.count, NULL, 0)
    if X.shift != NULL:
        for k in range(row.count):
            staging[k] -= X.shift[row.columns[k]]
    if X.scale != NULL:
        for k in range(row.count):
            staging[k] *= X.scale[row.columns[k]]


cdef const int32_t* narrow(const int64_t* columns, Py_ssize_t count, void* target) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        (<int32_t*>target)[k] = <int32_t>columns[k]
    return <const int32_t*>target


cdef inline double row_dot(Row row, const double* w) noexcept nogil:
    cdef const double* x = row.values
    cdef const int32_t* columns = row.columns
    cdef double a = 0, b = 0, c = 0, d = 0  # four sums, so that no addition waits for the last
    cdef Py_ssize_t k = 0
    if row.columns == NULL:
        return dot(row.values, w, row.count)
    while k + 4 <= row.count:
        a += x[k] * w[columns[k]]
        b += x[k + 1] * w[columns[k + 1]]
        c += x[k + 2] * w[columns[k + 2]]
        d += x[k + 3] * w[columns[k + 3]]
        k += 4
    if k + 2 <= row.count:
        a += x[k] * w[columns[k]]
        b += x[k + 1] * w[columns[k + 1]]
        k += 2
    if k < row.count:
        c += x[k] * w[columns[k]]
    return (a + b) + (c + d)


cdef inline void row_add(double* w, double factor, Row row) noexcept nogil:
    """w += factor * row"""
    cdef Py_ssize_t first = 0, k
    if row.columns == NULL:
        add_multiple(w, factor, row.values, row.count)
        return
    while first + 4 <= row.count:  # unrolled, since the loop's own work would be a third of it
        for k in range(4):
            w[row.columns[first + k]] += factor * row.values[first + k]
        first += 4
    for k in range(first, row.count):
        w[row.columns[k]] += factor * row.values[k]


cdef inline double row_norm(Row row) noexcept nogil:
    """The sum of the squares."""
    return dot(row.values, row.values, row.count)


cdef inline Py_ssize_t prefetch_lead(const Matrix* X) noexcept nogil:
    """How many rows ahead to prefetch: enough entries to hide memory's latency."""
    cdef Py_ssize_t entries = 240 if X.indptr == NULL else 40  # sparse ones take longer to use
    return min(3 + entries * X.n_rows // (X.n_entries + 1), 24)


cdef inline Py_ssize_t index_size(const Matrix* X) noexcept nogil:
    return 8 if X.wide else 4


cdef inline Py_ssize_t stored_bytes(const Matrix* X) noexcept nogil:
    return X.n_entries * (item_size(X) + (0 if X.indptr == NULL else index_size(X)))


cdef inline void prefetch_row_start(const Matrix* X, Py_ssize_t i) noexcept nogil:
    prefetch(X.indptr, i * index_size(X))


cdef inline void prefetch_row(const Matrix* X, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t start, count
    if X.indptr == NULL:
        prefetch_span(X.values + i * X.row_stride, X.n_columns * item_size(X))
    else:
        start = row_start(X, i)
        count = row_start(X, i + 1) - start
        prefetch_span(X.values + start * item_size(X), count * item_size(X))
        prefetch_span(<const char*>X.indices + start * index_size(X), count * index_size(X))


cdef inline void prefetch_weights(const Matrix* X, Py_ssize_t i, const double* w) noexcept nogil:
    """Ask for the entries of w that sparse row i meets."""
    cdef Py_ssize_t j, k
    for k in range(row_start(X, i), row_start(X, i + 1)):
        j = (<const int64_t*>X.indices)[k] if X.wide else (<const int32_t*>X.indices)[k]
        prefetch(w, 8 * j)


cdef inline void prefetch_span(const char* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t offset = 0
    size = min(size, 2048)  # further on, the processor has seen the pattern
    while offset < size:
        prefetch(start, offset)
        offset += CACHE_LINE
    prefetch(start, size - 1)


cdef inline void touch_rows(
    const Matrix* X, const Py_ssize_t* rows, Py_ssize_t count
) noexcept nogil:
    """Read up to TOUCHED_ROWS rows into the cache, side by side."""
    cdef Py_ssize_t starts[TOUCHED_ROWS]
    cdef Py_ssize_t lasts[TOUCHED_ROWS]
    cdef Py_ssize_t k
    if X.indptr == NULL:
        for k in range(count):
            starts[k] = rows[k] * X.row_stride
            lasts[k] = starts[k] + X.n_columns * item_size(X) - 1
        touch_spans(X.values, 1, starts, lasts, count, X.n_columns * item_size(X))
        return
    cdef Py_ssize_t longest = 0
    for k in range(count):
        starts[k], lasts[k] = row_start(X, rows[k]), max(row_start(X, rows[k] + 1) - 1, 0)
        longest = max(longest, lasts[k] + 1 - starts[k])
    touch_spans(X.values, item_size(X), starts, lasts, count, longest)
    touch_spans(<const char*>X.indices, index_size(X), starts, lasts, count, longest)


cdef inline void touch_spans(
    const volatile char* array, Py_ssize_t item, const Py_ssize_t* starts, const Py_ssize_t* lasts,
    Py_ssize_t count, Py_ssize_t longest,
) noexcept nogil:
    """Read a byte of each cache line. Prefetches that come this fast are partly dropped."""
    cdef Py_ssize_t line, k
    cdef char _
    for line in range((longest * item + 2 * CACHE_LINE - 2) // CACHE_LINE):
        for k in range(count):
            _ = array[min(starts[k] * item + line * CACHE_LINE, lasts[k] * item)]
