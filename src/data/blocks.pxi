# A block is a run of rows small enough to stay in cache between its two products. This file
# hides the layout: the kernels below only predict for a block and accumulate over it.

cdef enum:
    ROW_BLOCK_BYTES = 16 * 1024  # half of a first-level cache
    COLUMN_BLOCK_BYTES = 256 * 1024  # columns stream well only in long pieces
    CACHED_BYTES = 8 * 1024 * 1024  # smaller data is likely in cache, and needs no prefetching
    MAX_BLOCK_ROWS = 256
    SPARSE_BLOCK_ENTRIES = 4096
    SPARSE_TILE = 4  # outputs that share one reading of a sparse row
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
    bint in_place  # otherwise a dense block is packed into scratch memory first

ctypedef struct Block:
    const Matrix* X
    Layout layout
    Py_ssize_t start
    Py_ssize_t n_rows
    Lines lines  # dense only
    Py_ssize_t gap  # between its strands, in rows, or 0 if it is one run: see strands.pxi
    Row entries  # sparse only: all the rows, end to end
    double* scratch


cdef Blocking choose_blocking(const Matrix* X) noexcept nogil:
    cdef Py_ssize_t item = item_size(X), row_bytes = max(X.n_columns, 1) * item, rows
    cdef bint as_stored = X.shift == NULL and not X.whole
    if X.indptr != NULL:
        return Blocking(SPARSE, MAX_BLOCK_ROWS, True)
    if X.n_columns < (NARROW if as_stored or is_one_run(X) else NARROW_TO_PACK) or (
        X.n_rows >= NARROW and labs(X.row_stride) < labs(X.column_stride)
    ):
        rows = min(max(padded(COLUMN_BLOCK_BYTES // row_bytes), 128), 2 * MAX_BLOCK_ROWS)
        return Blocking(BY_COLUMNS, rows, as_stored and X.row_stride == item)
    rows = min(round_up(ROW_BLOCK_BYTES // row_bytes + 1, TALL_TILE_LINES), MAX_BLOCK_ROWS)
    return Blocking(BY_ROWS, rows, as_stored and X.column_stride == item)


cdef inline bint is_one_run(const Matrix* X) noexcept nogil:
    """Whether many rows can be packed as if they were one."""
    return X.shift == NULL and X.row_stride == X.n_columns * X.column_stride


cdef inline Lookahead choose_lookahead(const Matrix* X, Layout layout) noexcept nogil:
    if X.n_entries * item_size(X) <= CACHED_BYTES:
        return NOTHING
    if layout == BY_COLUMNS:
        return NEXT_LINES
    # Long rows are streams enough by themselves.
    return STREAM if X.row_stride == X.n_columns * item_size(X) < ROW_BLOCK_BYTES // 2 else NOTHING


cdef Py_ssize_t scratch_size(const Matrix* X, Blocking blocking) noexcept nogil:
    cdef Py_ssize_t rows = min(blocking.block_rows, X.n_rows)
    if blocking.layout == SPARSE:
        rows = staging_size(X)
        return max(rows, 2 * min(X.n_entries, SPARSE_BLOCK_ENTRIES)) if rows else 0
    if blocking.in_place:
        return 0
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
    cdef Block block
    block.X, block.layout, block.scratch = X, blocking.layout, scratch
    block.start, block.n_rows = start, min(stop - start, blocking.block_rows)
    block.lines.ahead, block.gap = NOTHING, 0
    if block.layout == SPARSE:
        while block.n_rows > 1 and (
            row_start(X, start + block.n_rows) - row_start(X, start) > SPARSE_BLOCK_ENTRIES
        ):
            block.n_rows //= 2
        block.entries = fetch_rows(X, start, block.n_rows, scratch)
        return block
    block.lines.first, block.lines.single = X.values + start * X.row_stride, X.single
    block.lines.ahead = choose_lookahead(X, block.layout)
    if block.layout == BY_ROWS:
        block.lines.count, block.lines.length = block.n_rows, X.n_columns
        block.lines.stride = X.row_stride
    else:
        block.lines.count, block.lines.length = X.n_columns, block.n_rows
        block.lines.stride = X.column_stride
    if not blocking.in_place:
        pack(&block)
    return block


cdef void pack(Block* block) noexcept nogil:
    """Move a dense block to scratch memory."""
    cdef Lines* lines = &block.lines
    cdef Py_ssize_t line, pitch = lines.length
    if block.layout == BY_ROWS and is_one_run(block.X):
        if lines.ahead == STREAM:
            prefetch_stream(lines.first, lines.count * lines.stride)
        read_values(
            block.scratch, block.X, lines.first, block.X.column_stride, lines.count * pitch, NULL, 0
        )
    else:
        pitch = padded(pitch) if block.layout == BY_ROWS else column_pitch(pitch)
        for line in range(lines.count):
            read_line(block, line, block.scratch + line * pitch)
    lines.first, lines.single = <const char*>block.scratch, False
    lines.stride, lines.ahead = pitch * sizeof(double), NOTHING


cdef inline void read_line(const Block* block, Py_ssize_t line, double* target) noexcept nogil:
    """A line of a block that is not packed: shifted, in float64."""
    cdef const Matrix* X = block.X
    cdef Lines lines = block.lines
    cdef const char* source = lines.first + line * lines.stride
    if block.layout == BY_ROWS:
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


cdef inline Row sparse_row(const Block* block, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t start = row_start(block.X, block.start + i)
    cdef Py_ssize_t at = start - row_start(block.X, block.start)
    cdef Py_ssize_t count = row_start(block.X, block.start + i + 1) - start
    return Row(block.entries.values + at, block.entries.columns + at, count)


cdef void predict_block(const Block* block, Vectors w, Vectors z) noexcept nogil:
    """z[k, i] += x_i . w[k]. The vectors of `w` are padded with zeros."""
    if block.layout == BY_ROWS:
        dots(block.lines, w, z)
    elif block.layout == BY_COLUMNS:
        combine(block.lines, z, w)
    else:
        sparse_product(DOTS, block[0], w, z)


cdef void accumulate_block(const Block* block, Vectors factors, Vectors sums) noexcept nogil:
    """sums[k] += sum(factors[k, i] * x_i). Both have padding, which may be overwritten."""
    if block.layout == BY_ROWS:
        combine(block.lines, sums, factors)
    elif block.layout == BY_COLUMNS:
        clear_padding(factors, block.n_rows)
        dots(block.lines, factors, sums)
    else:
        sparse_product(COMBINE, block[0], sums, factors)


cdef inline void clear_padding(Vectors vectors, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(vectors.count):
        for i in range(length, round_up(length, LANES)):
            vectors.first[k * vectors.stride + i] = 0


cdef inline void sparse_product(
    Product product, Block block, Vectors along, Vectors across
) noexcept nogil:
    """As `dots` or `combine`, with the rows of a sparse block for lines."""
    cdef Matrix X = block.X[0]  # a copy, which the stores below cannot be taken to change
    cdef Py_ssize_t left = along.count, step
    block.X = &X
    while left > 0:
        step = SPARSE_TILE if left >= SPARSE_TILE else min(left, 2)
        if step == 1:
            sparse_tile(product, 1, &block, along, across)
        elif step == 2:
            sparse_tile(product, 2, &block, along, across)
        else:
            sparse_tile(product, SPARSE_TILE, &block, along, across)
        along.first += step * along.stride
        across.first += step * across.stride
        left -= step


cdef inline void sparse_tile(
    Product product, int n_vectors, const Block* block, Vectors along, Vectors across
) noexcept nogil:
    cdef double held[SPARSE_TILE]  # sums for DOTS, coefficients for COMBINE
    cdef double* at
    cdef double value
    cdef Py_ssize_t i, entry
    cdef int k
    cdef Row row
    for i in range(block.n_rows):
        row = sparse_row(block, i)
        if product == DOTS and n_vectors == 1 and block.entries.count > 8 * block.n_rows:
            across.first[i] += row_dot(row, along.first)  # long sums are quicker in two halves
            continue
        for k in range(n_vectors):
            held[k] = across.first[k * across.stride + i]
        for entry in range(row.count):
            value, at = row.values[entry], along.first + row.columns[entry]
            for k in range(n_vectors):
                if product == DOTS:
                    held[k] += value * at[k * along.stride]
                else:
                    at[k * along.stride] += value * held[k]
        for k in range(n_vectors if product == DOTS else 0):
            across.first[k * across.stride + i] = held[k]
