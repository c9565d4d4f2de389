# The point around which sums of squares are taken. It is one of the rows, so timestamps keep their
# digits, and a constant column gives exactly zero.


cdef Py_ssize_t heaviest_row(Table table) noexcept:
    cdef Py_ssize_t i, heaviest = 0
    for i in range(table.X.n_rows if table.weights != NULL else 0):
        if table.weights[i] > table.weights[heaviest]:
            heaviest = i
    return heaviest


cdef bint choose_origin(Table table, Py_ssize_t i, double* origin) except -1:
    """Write row i over zeros, but for columns with zeros that are not stored. Return whether any
    of it is left.
    """
    cdef const Matrix* X = &table.X
    cdef Workspace memory
    cdef double* staging
    cdef Py_ssize_t j
    if X.indptr == NULL:
        read_values(origin, X, X.values + i * X.row_stride, X.column_stride, X.n_columns, NULL, 0)
    else:
        memory = Workspace()
        staging = memory.zeros(staging_size(X))
        row_add(origin, 1, fetch(X, i, staging))
        keep_full_columns(table, origin, memory.zeros(X.n_columns), staging)
    for j in range(X.n_columns):
        if origin[j] != 0:
            return True
    return False


cdef void keep_full_columns(
    Table table, double* values, double* streaks, double* staging
) noexcept nogil:
    """Clear the value of each column that some row with weight does not store."""
    cdef Py_ssize_t i, j, n_seen = 0, n_full = 1
    cdef Row row
    for i in range(table.X.n_rows):
        if table.weights == NULL or table.weights[i] > 0:
            row, n_full = fetch(&table.X, i, staging), 0
            n_seen += 1
            for j in range(row.count):
                streaks[row.columns[j]] += 1
                n_full += streaks[row.columns[j]] == n_seen
        if not n_full:
            break
    for j in range(table.X.n_columns):
        if streaks[j] < n_seen:
            values[j] = 0
