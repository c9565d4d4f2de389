# Preconditioned conjugate gradients on a quadratic cost whose Hessian is H:
#
#     length = (g . M g) / (d . H d)
#     w += length * d
#     g += length * H d
#     d = -M g + (g . M g) / (the last g . M g) * d
#
# The caller makes the pass that H d needs, so the rows may be anywhere.

cdef enum:
    CONJUGATE_PIECE = 512  # of each vector; the pieces share a first-level cache


@cython.final
cdef class Conjugates:
    """One output's descent. M is the diagonal `metric`. It updates w, g and d in place, but for
    their last entries, which belong to the intercept.
    """

    cdef double[::1] w, g, d
    cdef const double[::1] metric, gauge
    cdef double total_weight, ridge
    cdef double promise  # g . M g
    cdef public double cost
    cdef readonly double slope, steepness  # g . (gauge * g) and g . g

    def __init__(
        self, double cost, double[::1] w, double[::1] g, double[::1] d, const double[::1] metric,
        const double[::1] gauge, double total_weight, double ridge,
    ):
        self.cost, self.w, self.g, self.d, self.metric, self.gauge = cost, w, g, d, metric, gauge
        self.total_weight, self.ridge = total_weight, ridge
        self.turn()

    def move(self, const double[::1] image):
        """H d is `image / total_weight + ridge * d`."""
        cdef Py_ssize_t j, n = self.metric.shape[0]
        cdef double* w = &self.w[0]
        cdef double* g = &self.g[0]
        cdef const double* d = &self.d[0]
        cdef double length, curvature, mean = 1 / self.total_weight, ridge = self.ridge
        with nogil:
            curvature = mean * dot(d, &image[0], n) + (ridge * dot(d, d, n) if ridge else 0)
            length = self.promise / curvature if curvature > 0 else 0
            for j in range(n):
                w[j] += length * d[j]
                g[j] += length * (mean * image[j] + ridge * d[j])
            self.cost -= length * self.promise / 2

    def turn(self):
        """Point the direction downhill, conjugate to the last one."""
        cdef Py_ssize_t j, count, start = 0, n = self.metric.shape[0]
        cdef const double* g = &self.g[0]
        cdef const double* metric = &self.metric[0]
        cdef double* d = &self.d[0]
        cdef double kept, last_promise = self.promise
        self.promise = self.slope = self.steepness = 0
        with nogil:
            while start < n:
                count = min(n - start, CONJUGATE_PIECE)
                self.promise += weighted_squares(g + start, metric + start, count)
                self.slope += weighted_squares(g + start, &self.gauge[start], count)
                self.steepness += dot(g + start, g + start, count)
                start += count
            kept = self.promise / last_promise if last_promise > 0 else 0
            for j in range(n):
                d[j] = kept * d[j] - metric[j] * g[j]


cdef inline double weighted_squares(
    const double* x, const double* weights, Py_ssize_t count
) noexcept nogil:
    cdef double weighted[CONJUGATE_PIECE]
    cdef Py_ssize_t j
    for j in range(count):
        weighted[j] = weights[j] * x[j]
    return dot(weighted, x, count)


@cython.final
cdef class SparseGram(Sweep):
    """The pass on sparse rows: image = sum(weight * (x . v) * x), each x having a 1 appended.

    With no loss between the two products, a row is fetched once, and the processor has just seen
    its length when it must guess where the second loop ends.
    """

    cdef double[:, ::1] images
    cdef const double* v
    cdef double intercept

    def __init__(self, Table table, Py_ssize_t n_vectors, int n_threads):
        Sweep.__init__(self, table, n_threads)
        self.allocate(self.X.n_columns + 1, 1, 3)
        self.images = np.empty((n_vectors, self.X.n_columns + 1))

    def __call__(self, const double[:, ::1] vectors):
        """The image of each vector. The next call overwrites them."""
        cdef Py_ssize_t k
        for k in range(self.images.shape[0]):
            PyErr_CheckSignals()
            with nogil:
                self.times(&vectors[k, 0], &self.images[k, 0])
        return self.images.base

    cdef void times(self, const double* v, double* image) noexcept nogil:
        cdef Py_ssize_t j, n = self.X.n_columns
        cdef const double* offset = self.table.offset
        self.v, self.intercept = v, v[n] - (0 if offset == NULL else dot(offset, v, n))
        self.run()
        cdef const double* sums = self.sums
        cdef double last = sums[n]
        for j in range(n):
            image[j] = sums[j] - (0 if offset == NULL else last * offset[j])
        image[n] = last

    cdef void run_chunk(self, Py_ssize_t chunk, int thread) noexcept nogil:
        # Another core has just written v. It crosses over far sooner in order than at random.
        if thread:
            self.scratch[thread * self.thread_size] = total(self.v, self.X.n_columns)
        Sweep.run_chunk(self, chunk, thread)

    cdef void visit(self, Block* block, double* sums, double* work) noexcept nogil:
        # Copies, which the stores below cannot be taken to change.
        cdef Matrix X = self.X[0]
        cdef const double* v = self.v
        cdef const double* weights = self.table.weights
        cdef double intercept = self.intercept, factor, factors = 0
        cdef Row row = Row(block.entries.values, block.entries.columns, 0)
        cdef Py_ssize_t i
        for i in range(block.start, block.start + block.n_rows):
            row.values += row.count
            row.columns += row.count
            row.count = row_start(&X, i + 1) - row_start(&X, i)
            factor = (row_dot(row, v) + intercept) * (1 if weights == NULL else weights[i])
            row_add(sums, factor, row)
            factors += factor
        sums[X.n_columns] += factors
