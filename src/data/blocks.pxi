# A block is a run of rows small enough to stay in cache between its two products. This file
# hides the layout: the kernels below only predict for a block and accumulate over it.

cdef enum:
    ROW_BLOCK_BYTES = 16 * 1024  # half of a first-level cache
    COLUMN_BLOCK_BYTES = 256 * 1024  # columns stream well only in long pieces
    CACHED_BYTES = 8 * 1024 * 1024  # smaller data is likely in cache, and needs no prefetching
    MAX_BLOCK_ROWS = 256
    # Shorter rows than these waste their lanes, or take long to pack, and are turned into columns.
    NARROW = 4
    NARROW_TO_PACK = 16

ctypedef enum Layout:
    BY_ROWS
    BY_COLUMNS
    SPARSE

ctypedef struct Blocking:
    Layout layout
    Py_ssize_t block_rows
    Py_ssize_t rows_in_place  # any later rows are packed into scratch memory first

ctypedef struct Block:
    const Matrix* X
    Layout layout
    Py_ssize_t start
    Py_ssize_t n_rows
    Lines lines  # dense only
    double* scratch


cdef Blocking choose_blocking(const Matrix* X) noexcept nogil:
    cdef Py_ssize_t item = item_size(X), row_bytes = max(X.n_columns, 1) * item, rows, in_place
    cdef bint as_stored = X.shift == NULL
    if X.indptr != NULL:
        return Blocking(SPARSE, MAX_BLOCK_ROWS, X.n_rows)
    if X.n_columns < (NARROW if as_stored else NARROW_TO_PACK) or (
        X.n_rows >= 32 and fabs(X.row_stride) < fabs(X.column_stride)
    ):
        rows = min(max(padded(COLUMN_BLOCK_BYTES // row_bytes), 128), 2 * MAX_BLOCK_ROWS)
        as_stored &= X.row_stride == item
        in_place = X.n_rows - X.n_rows % LANES if as_stored else 0
        return Blocking(BY_COLUMNS, rows, in_place)
    rows = min(round_up(ROW_BLOCK_BYTES // row_bytes + 1, TILE_LINES), MAX_BLOCK_ROWS)
    # A row's last vector reaches into the next row, so there must be one, directly after it.
    as_stored &= X.column_stride == item and X.row_stride == row_bytes
    in_place = X.n_rows - (X.n_columns % LANES != 0) if as_stored else 0
    return Blocking(BY_ROWS, rows, in_place)


cdef inline Lookahead choose_lookahead(const Matrix* X, Layout layout) noexcept nogil:
    if X.n_entries * item_size(X) <= CACHED_BYTES:
        return NOTHING
    if layout == BY_COLUMNS:
        return NEXT_LINES
    # Long rows are streams enough by themselves.
    return STREAM if X.row_stride == X.n_columns * item_size(X) < ROW_BLOCK_BYTES // 2 else NOTHING


cdef Py_ssize_t scratch_size(const Matrix* X, Blocking blocking) noexcept nogil:
    cdef Py_ssize_t rows = min(blocking.block_rows, X.n_rows - blocking.rows_in_place)
    if blocking.layout == SPARSE:
        return staging_size(X)
    if blocking.layout == BY_ROWS:
        return rows * padded(X.n_columns)
    return X.n_columns * column_pitch(rows)


cdef inline Py_ssize_t column_pitch(Py_ssize_t n_rows) noexcept nogil:
    """An odd number of cache lines, so that packed columns do not evict one another."""
    return padded(n_rows) | 8


cdef Block load_block(
    const Matrix* X, Blocking blocking, Py_ssize_t start, Py_ssize_t stop, double* scratch
) noexcept nogil:
    """The next block of the rows from `start` to `stop`."""
    cdef bint in_place = start < blocking.rows_in_place
    cdef Block block
    if in_place:
        stop = min(stop, blocking.rows_in_place)
    block.X, block.layout, block.scratch = X, blocking.layout, scratch
    block.start, block.n_rows = start, min(stop - start, blocking.block_rows)
    block.lines.first = X.values + start * X.row_stride
    block.lines.single = X.single
    block.lines.ahead = choose_lookahead(X, block.layout)
    if block.layout == BY_ROWS:
        block.lines.count, block.lines.length = block.n_rows, X.n_columns
        block.lines.stride = X.row_stride
    else:
        block.lines.count, block.lines.length = X.n_columns, block.n_rows
        block.lines.stride = X.column_stride
    if not in_place:
        pack(&block)
    return block


cdef void pack(Block* block) noexcept nogil:
    """Move a dense block to scratch memory: shifted, in float64, padded with zeros."""
    cdef const Matrix* X = block.X
    cdef Lines* lines = &block.lines
    cdef bint by_rows = block.layout == BY_ROWS
    cdef Py_ssize_t pitch = padded(lines.length) if by_rows else column_pitch(lines.length), line
    cdef const char* source
    cdef double* target
    for line in range(lines.count):
        source, target = lines.first + line * lines.stride, block.scratch + line * pitch
        if lines.length % LANES:
            store(target + lines.length - lines.length % LANES, splat(0))
        if by_rows:
            if lines.ahead == STREAM:
                prefetch_stream(source, lines.stride)
            read_values(target, X, source, X.column_stride, lines.length, X.shift, 1)
        else:
            if lines.ahead == NEXT_LINES and X.row_stride == item_size(X):
                prefetch_span(source + lines.stride, lines.length * item_size(X))
            read_values(
                target, X, source, X.row_stride, lines.length,
                X.shift + line if X.shift != NULL else NULL, 0,
            )
    lines.first, lines.single = <const char*>block.scratch, False
    lines.stride, lines.ahead = pitch * sizeof(double), NOTHING


cdef void predict_block(const Block* block, Vectors w, Vectors z) noexcept nogil:
    """z[k, i] += x_i . w[k]. The vectors of `w` are padded with zeros."""
    cdef Py_ssize_t i, k
    cdef Row row
    if block.layout == BY_ROWS:
        dots(block.lines, w, z)
    elif block.layout == BY_COLUMNS:
        combine(block.lines, z, w)
    else:
        for i in range(block.n_rows):
            row = fetch(block.X, block.start + i, block.scratch)
            for k in range(w.count):
                z.first[k * z.stride + i] += row_dot(row, w.first + k * w.stride)


cdef void accumulate_block(const Block* block, Vectors factors, Vectors sums) noexcept nogil:
    """sums[k] += sum(factors[k, i] * x_i). The padding of `sums` is overwritten."""
    cdef Py_ssize_t i, k
    cdef Row row
    if block.layout == BY_ROWS:
        combine(block.lines, sums, factors)
    elif block.layout == BY_COLUMNS:
        for k in range(factors.count):
            for i in range(block.n_rows, round_up(block.n_rows, LANES)):
                factors.first[k * factors.stride + i] = 0
        dots(block.lines, factors, sums)
    else:
        for i in range(block.n_rows):
            row = fetch(block.X, block.start + i, block.scratch)
            for k in range(sums.count):
                row_add(sums.first + k * sums.stride, factors.first[k * factors.stride + i], row)
