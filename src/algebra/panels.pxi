# sums += A'A for a few rows A: the inner loop of both the Gram matrix and its Cholesky factor.
#
# A is cut into panels of columns, each stored row after row, so that a tile of the sums stays in
# registers while two panels stream past. What lies beyond A's width lands in the sums' padding.

cdef enum:
    PANEL = 3 * LANES
    TILE_HEIGHT = 3 + (LANES > 2)  # it must divide PANEL
    TRANSPOSE_TILE = 16

ctypedef struct Panels:
    double* first
    Py_ssize_t n_rows
    Py_ssize_t width


cdef inline double* column_of(Panels panels, Py_ssize_t j) noexcept nogil:
    """Its entries are PANEL apart."""
    return panels.first + j // PANEL * PANEL * panels.n_rows + j % PANEL


cdef inline void put_column(Panels panels, Py_ssize_t j, const double* values) noexcept nogil:
    cdef double* target = column_of(panels, j)
    cdef Py_ssize_t i
    for i in range(panels.n_rows):
        target[i * PANEL] = values[i]


cdef inline void put_row(
    Panels panels, Py_ssize_t i, const double* values, Py_ssize_t count, double factor
) noexcept nogil:
    """It reads and writes up to the end of a panel."""
    cdef double* target = panels.first + i * PANEL
    cdef Py_ssize_t j = 0
    cdef int k
    while j < count:
        for k in range(3):
            store(target + k * LANES, factor * load(values + j + k * LANES))
        target += PANEL * panels.n_rows
        j += PANEL


cdef void add_products(
    double* sums, Py_ssize_t pitch, Py_ssize_t height, Panels panels, double sign,
    Py_ssize_t share, Py_ssize_t n_shares,
) noexcept nogil:
    """Add sign * A'A to `height` rows of the sums, from about the diagonal on. Threads may each
    take a share of the rows.
    """
    cdef Py_ssize_t i, j, n_vectors, start, stop, top = share * PANEL
    cdef const double* left
    cdef const double* right
    cdef double* corner
    while top < height:
        start = top
        while start < panels.width:  # along the rows of the sums, which may not fit any cache
            stop, i = min(start + PANEL, panels.width), top
            while i < min(top + PANEL, height):
                j = max(start, i - i % LANES)
                n_vectors = (stop - j + LANES - 1) // LANES
                left, right = column_of(panels, i), column_of(panels, j)
                corner = sums + i * pitch + j
                if n_vectors == 3:
                    add_tile(3, corner, pitch, left, right, panels.n_rows, sign)
                elif n_vectors == 2:
                    add_tile(2, corner, pitch, left, right, panels.n_rows, sign)
                else:
                    add_tile(1, corner, pitch, left, right, panels.n_rows, sign)
                i += TILE_HEIGHT
            start = stop
        top += n_shares * PANEL


cdef inline void add_tile(
    int n_vectors, double* corner, Py_ssize_t pitch, const double* left, const double* right,
    Py_ssize_t n_rows, double sign,
) noexcept nogil:
    """`n_vectors` is a constant, so all but the loop over rows unrolls."""
    cdef vec held[4][3]
    cdef vec values[3]
    cdef vec factor
    cdef double* target
    cdef Py_ssize_t row
    cdef int i, k
    for i in range(<int>TILE_HEIGHT):
        for k in range(n_vectors):
            held[i][k] = splat(0)
            prefetch(corner + i * pitch + k * LANES, 0)
    for row in range(n_rows):
        for k in range(n_vectors):
            values[k] = load(right + row * PANEL + k * LANES)
        for i in range(<int>TILE_HEIGHT):
            factor = splat(left[row * PANEL + i])
            for k in range(n_vectors):
                held[i][k] += factor * values[k]
    for i in range(<int>TILE_HEIGHT):
        for k in range(n_vectors):
            target = corner + i * pitch + k * LANES
            store(target, load(target) + sign * held[i][k])


cdef void mirror(double* matrix, Py_ssize_t pitch, Py_ssize_t size) noexcept nogil:
    """Copy the upper triangle of a square to the lower."""
    cdef Py_ssize_t i, j, strip = 0
    while strip < size:
        for j in range(strip + 1, size):
            for i in range(strip, min(strip + TRANSPOSE_TILE, j)):
                matrix[j * pitch + i] = matrix[i * pitch + j]
        strip += TRANSPOSE_TILE


cdef void fold(double* matrix, Py_ssize_t pitch, Py_ssize_t size) noexcept nogil:
    """Add the lower triangle of a square to the upper."""
    cdef Py_ssize_t i, j, strip = 0
    while strip < size:
        for j in range(strip + 1, size):
            for i in range(strip, min(strip + TRANSPOSE_TILE, j)):
                matrix[i * pitch + j] += matrix[j * pitch + i]
        strip += TRANSPOSE_TILE
