# Blocks whose rows come in turn from four distant places. Memory serves four steady streams
# faster than one.

cdef enum:
    N_STRANDS = 4  # one for each line of a tile
    STRAND_BYTES = 2048  # in one block: small, because memory idles between a block's products
    MIN_STRAND_ROWS = 4


cdef Py_ssize_t strand_rows(const Matrix* X, Blocking blocking) noexcept nogil:
    """The rows that each strand gives to a block, or 0 where strands would not help."""
    if blocking.layout != BY_ROWS or not blocking.in_place or not is_one_run(X):
        return 0
    if X.n_entries * item_size(X) <= CACHED_BYTES:
        return 0
    return min(max(STRAND_BYTES // X.row_stride, MIN_STRAND_ROWS), blocking.block_rows // N_STRANDS)


cdef inline Block load_strands(
    const Matrix* X, Py_ssize_t start, Py_ssize_t rows_each, Py_ssize_t gap
) noexcept nogil:
    cdef Block block
    block.X, block.layout, block.start, block.gap = X, BY_ROWS, start, gap
    block.n_rows = N_STRANDS * rows_each
    block.lines = Lines(
        X.values + start * X.row_stride, X.single, block.n_rows, X.n_columns, gap * X.row_stride,
        STRANDS,
    )
    return block


cdef inline const double* of_block(
    const Block* block, const double* by_row, double* room
) noexcept nogil:
    """The entries of `by_row` that belong to a block's rows, gathered in `room` if need be."""
    cdef Py_ssize_t i, strand
    by_row += block.start
    if block.gap == 0:
        return by_row
    for strand in range(N_STRANDS):
        prefetch(by_row + strand * block.gap, 4 * CACHE_LINE)
    for i in range(block.n_rows // N_STRANDS):
        for strand in range(N_STRANDS):
            room[N_STRANDS * i + strand] = by_row[strand * block.gap + i]
    return room


cdef inline void scatter(const Block* block, const double* values, double* by_row) noexcept nogil:
    """The reverse of `of_block`, for a block of strands."""
    cdef Py_ssize_t i, strand
    for i in range(block.n_rows // N_STRANDS):
        for strand in range(N_STRANDS):
            by_row[block.start + strand * block.gap + i] = values[N_STRANDS * i + strand]
