# Predictions: X w + b, through a link.

cpdef enum Link:
    IDENTITY = 0
    SIGMOID = 1
    THRESHOLD = 2  # 1 where the sigmoid is at least a half, else 0
    NORMALISED = 3  # the softmax over the outputs
    ARGMAX = 4  # the index of the highest output; for a single output, 1 where it is positive
    BOTH_SIGMOIDS = 5  # of a single output: sigmoid(-z) and sigmoid(z)
    LOG_SIGMOIDS = 6  # their logarithms
    LOG_NORMALISED = 7


cpdef Py_ssize_t count_results(Link link, Py_ssize_t n_outputs) noexcept:
    """How many numbers a link gives for each row."""
    return 1 if link == ARGMAX else 2 if link in (BOTH_SIGMOIDS, LOG_SIGMOIDS) else n_outputs


@cython.final
cdef class PredictionSweep(ModelSweep):
    cdef Link link
    cdef double* out  # (results, rows)
    cdef Py_ssize_t n_results

    cdef prepare(self, Link link, double* out):
        self.link, self.out, self.n_results = link, out, count_results(link, self.w.count)
        self.strand_rows = strand_rows(self.X, self.blocking)
        self.allocate(1, (self.w.count + 2 + self.n_results) * self.z_stride, self.w.count)

    cdef void visit(self, Block* block, double* sums, double* work) noexcept nogil:
        cdef Vectors z = self.predict(block, work)
        cdef Vectors out = Vectors(self.out + block.start, self.n_results, self.X.n_rows)
        cdef double* spare = work + z.count * z.stride
        cdef Py_ssize_t k
        if block.gap:
            out.first, out.stride = spare + 2 * z.stride, z.stride
        for k in range(z.count):
            sums[0] += total(work + k * z.stride, block.n_rows)
        link_block(self.link, z, out, spare, block.n_rows)
        for k in range(out.count if block.gap else 0):
            scatter(block, out.first + k * out.stride, self.out + k * self.X.n_rows)


cdef void link_block(
    Link link, Vectors z, Vectors out, double* spare, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t k
    if link == ARGMAX:
        argmax(z, out.first, spare, count)
    elif link == BOTH_SIGMOIDS:
        both_sigmoids(z.first, out.first, out.first + out.stride, count)
    elif link == LOG_SIGMOIDS:
        log_sigmoids(z.first, out.first, out.first + out.stride, count)
    else:
        if link == NORMALISED:
            softmax(z, spare, count)
        elif link == LOG_NORMALISED:
            log_softmax(z, spare, count)
        for k in range(z.count):
            apply_link(link, z.first + k * z.stride, out.first + k * out.stride, count)


cdef void apply_link(Link link, const double* z, double* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef double tail
    if link == THRESHOLD:
        for i in range(count):
            out[i] = 1.0 if z[i] >= 0 else 0.0
    elif link == SIGMOID:
        for i in range(count):
            tail = sigmoid_tail(z[i])
            out[i] = 1 - tail if z[i] > 0 else tail
    else:
        copy(out, z, count)


cdef void both_sigmoids(const double* z, double* no, double* yes, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef double tail
    for i in range(count):
        tail = sigmoid_tail(z[i])
        no[i], yes[i] = (tail if z[i] > 0 else 1 - tail), (1 - tail if z[i] > 0 else tail)


cdef void log_sigmoids(const double* z, double* no, double* yes, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef double rest
    for i in range(count):
        rest = log1p_unit(exp_negative(-fabs(z[i])))
        no[i], yes[i] = (-z[i] if z[i] > 0 else 0) - rest, (0 if z[i] > 0 else z[i]) - rest


cdef void argmax(Vectors z, double* out, double* top, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double index
    if z.count == 1:
        for i in range(count):
            out[i] = 1.0 if z.first[i] > 0 else 0.0
        return
    highest(z.first, z.count, z.stride, top, count)
    clear(out, count)
    for k in range(z.count - 1, -1, -1):  # backwards, so that the first of equals wins
        index = k
        for i in range(count):
            out[i] = index if z.first[k * z.stride + i] == top[i] else out[i]


cdef void softmax(Vectors z, double* scratch, Py_ssize_t count) noexcept nogil:
    cdef double* top = scratch
    cdef double* sums = scratch + z.stride
    cdef double* line
    cdef Py_ssize_t i, k
    highest(z.first, z.count, z.stride, top, count)
    clear(sums, count)
    for k in range(z.count):
        line = z.first + k * z.stride
        for i in range(count):
            line[i] = exp_negative(line[i] - top[i])
            sums[i] += line[i]
    for i in range(count):
        sums[i] = 1 / sums[i]
    for k in range(z.count):
        multiply(z.first + k * z.stride, sums, count)


cdef void log_softmax(Vectors z, double* scratch, Py_ssize_t count) noexcept nogil:
    cdef double* top = scratch
    cdef double* sums = scratch + z.stride
    cdef double* line
    cdef Py_ssize_t i, k
    highest(z.first, z.count, z.stride, top, count)
    clear(sums, count)
    for k in range(z.count):
        line = z.first + k * z.stride
        for i in range(count):
            line[i] -= top[i]
            sums[i] += exp_negative(line[i])
    for i in range(count):
        sums[i] = log1p_positive(sums[i] - 1)
    for k in range(z.count):
        add_multiple(z.first + k * z.stride, -1, sums, count)


def predict(Table table, const double[:, ::1] theta, Link link, double[:, ::1] out, int n_threads):
    """Write the predictions to `out`, and return whether the raw ones were all finite."""
    cdef PredictionSweep sweep = PredictionSweep(table, theta.shape[0], n_threads)
    sweep.prepare(link, &out[0, 0] if out.shape[1] else NULL)
    with nogil:
        sweep.set_model(&theta[0, 0])
        sweep.run()
    return isfinite(sweep.sums[0]) != 0
