# The two products of a dense block with a few vectors. A line is whatever lies contiguous in
# memory: a row in C order, a column in F order. So these two serve both layouts, with roles
# swapped. Both work on tiles of 4 lines by 3 vectors, which just fill 16 registers, or of 8 by 1.
#
# Nothing past the end of a line is read. The vectors along it need finite padding, up to a whole
# number of lanes.

cdef enum:
    TILE_LINES = 4
    TILE_VECTORS = 3
    TALL_TILE_LINES = 8  # for a single vector
    SHORT_LINE_BYTES = 1024  # along longer lines the processor fetches ahead better than we can

ctypedef enum Product:
    DOTS  # across[k, line] += lines[line] . along[k]
    COMBINE  # along[k] += sum(across[k, line] * lines[line])

# What to fetch from memory while a product runs.
ctypedef enum Lookahead:
    NOTHING
    STREAM  # the lines are one run of memory, and more of it follows
    NEXT_LINES  # COMBINE fetches the next tile's lines, and DOTS what follows each line
    STRANDS  # each line of a tile directly follows the same line of the last tile

ctypedef struct Lines:
    const char* first
    bint single
    Py_ssize_t count
    Py_ssize_t length
    Py_ssize_t stride  # in bytes
    int ahead  # a Lookahead

# Vectors of doubles, `stride` apart.
ctypedef struct Vectors:
    double* first
    Py_ssize_t count
    Py_ssize_t stride


cdef void dots(Lines lines, Vectors along, Vectors across) noexcept nogil:
    specialise(DOTS, lines, along, across)


cdef void combine(Lines lines, Vectors along, Vectors across) noexcept nogil:
    specialise(COMBINE, lines, along, across)


cdef inline void specialise(
    Product product, Lines lines, Vectors along, Vectors across
) noexcept nogil:
    """Give each type, and the common case of one vector, a loop of its own."""
    cdef Vectors one = Vectors(along.first, 1, 0)
    if lines.single and along.count == 1:
        by_lines(product, <const float*>lines.first, lines, one, across)
    elif lines.single:
        by_lines(product, <const float*>lines.first, lines, along, across)
    elif along.count == 1:
        by_lines(product, <const double*>lines.first, lines, one, across)
    else:
        by_lines(product, <const double*>lines.first, lines, along, across)


cdef inline void by_lines(
    Product product, const real* x, Lines lines, Vectors along, Vectors across
) noexcept nogil:
    cdef Py_ssize_t line = 0, step = lines.stride // <Py_ssize_t>sizeof(real)
    while along.count == 1 and line + TALL_TILE_LINES <= lines.count and lines.ahead != STRANDS:
        if lines.ahead == STREAM:
            prefetch_stream(<const char*>x, TALL_TILE_LINES * lines.stride)
        by_vectors(product, TALL_TILE_LINES, x, lines, Vectors(along.first, 1, 0), across, line)
        line += TALL_TILE_LINES
        x += TALL_TILE_LINES * step
    while line + TILE_LINES <= lines.count:
        if lines.ahead == STREAM:
            prefetch_stream(<const char*>x, TILE_LINES * lines.stride)
        by_vectors(product, TILE_LINES, x, lines, along, across, line)
        line += TILE_LINES
        x += lines.length if lines.ahead == STRANDS else TILE_LINES * step
    if line + 2 <= lines.count:
        by_vectors(product, 2, x, lines, along, across, line)
        line += 2
        x += 2 * step
    if line < lines.count:
        by_vectors(product, 1, x, lines, along, across, line)


cdef inline void by_vectors(
    Product product, int n_lines, const real* x, Lines lines, Vectors along, Vectors across,
    Py_ssize_t line,
) noexcept nogil:
    cdef Py_ssize_t left = along.count
    across.first += line
    while left > 0:
        if left == 1:
            tile(product, n_lines, 1, x, lines, along, across)
        elif left == 2:
            tile(product, n_lines, 2, x, lines, along, across)
        else:
            tile(product, n_lines, TILE_VECTORS, x, lines, along, across)
        along.first += TILE_VECTORS * along.stride
        across.first += TILE_VECTORS * across.stride
        left -= TILE_VECTORS


cdef inline void tile(
    Product product, int n_lines, int n_vectors, const real* x, Lines lines, Vectors along,
    Vectors across,
) noexcept nogil:
    """The first three arguments are constants, so all but the loop over j unrolls."""
    cdef vec held[TILE_VECTORS][TALL_TILE_LINES]  # sums for DOTS, coefficients for COMBINE
    cdef vec values[TALL_TILE_LINES]
    cdef Py_ssize_t j = 0, step = lines.stride // <Py_ssize_t>sizeof(real)
    cdef Py_ssize_t lead = lead_of(product, lines, n_lines) if n_vectors == 1 else 0
    cdef int k, line
    for k in range(n_vectors):
        for line in range(n_lines):
            held[k][line] = splat(0 if product == DOTS else across.first[k * across.stride + line])
    while j + LANES <= lines.length:
        for line in range(n_lines):
            values[line] = load(x + line * step + j)
        if lead:
            prefetch_lines(x + j, step, n_lines, j // LANES, lead)
        for k in range(n_vectors):
            meet(product, n_lines, values, held[k], along.first + k * along.stride + j)
        j += LANES
    if j < lines.length:
        for line in range(n_lines):
            values[line] = load_first(x + line * step + j, lines.length - j)
        for k in range(n_vectors):
            meet(product, n_lines, values, held[k], along.first + k * along.stride + j)
    if product == DOTS:
        for k in range(n_vectors):
            for line in range(n_lines % 4):
                across.first[k * across.stride + line] += sum_lanes(held[k][line])
            for line in range(0, n_lines - 3, 4):
                add_four_sums(
                    across.first + k * across.stride + line,
                    held[k][line], held[k][line + 1], held[k][line + 2], held[k][line + 3],
                )


cdef inline void meet(
    Product product, int n_lines, const vec* values, vec* held, double* along
) noexcept nogil:
    """One register's worth of each line meets one vector."""
    cdef vec even, odd = splat(0)
    cdef int line
    if product == DOTS:
        for line in range(n_lines):
            held[line] += values[line] * load(along)
    else:
        # Short lines come back to `along` at once, so it joins the sum last.
        even = held[0] * values[0]
        if n_lines == TALL_TILE_LINES:
            odd = held[1] * values[1]
            for line in range(2, n_lines, 2):
                even += held[line] * values[line]
                odd += held[line + 1] * values[line + 1]
            even += odd
        else:
            for line in range(1, n_lines):
                even += held[line] * values[line]
        store(along, load(along) + even)


cdef inline Py_ssize_t lead_of(Product product, Lines lines, int n_lines) noexcept nogil:
    """How many bytes ahead of a tile to prefetch, or 0."""
    cdef Py_ssize_t size = lines.length * (4 if lines.single else 8)
    if lines.ahead == NEXT_LINES:
        return n_lines * lines.stride if product == COMBINE else size
    if lines.ahead == STRANDS and product == COMBINE and size <= SHORT_LINE_BYTES:
        return lines.count // TILE_LINES * size  # the next block
    return 0


cdef inline void prefetch_lines(
    const real* x, Py_ssize_t step, int n_lines, size_t turn, Py_ssize_t lead
) noexcept nogil:
    """Lines take turns, since one cache line lasts for several registers."""
    cdef int line, n_turns = min(CACHE_LINE // (LANES * sizeof(real)), n_lines)
    for line in range(n_lines // n_turns):
        prefetch(x + (line * n_turns + turn % n_turns) * step, lead)
