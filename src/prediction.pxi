# Predictions: X w + b, through a link.

cpdef enum Link:
    IDENTITY = 0
    SIGMOID = 1
    THRESHOLD = 2  # 1 where the sigmoid is at least a half, else 0


@cython.final
cdef class PredictionSweep(ModelSweep):
    cdef Link link
    cdef double[:, ::1] out

    cdef void visit(self, Block* block, double* sums, double* work) noexcept nogil:
        cdef Vectors z = self.predict(block, work)
        cdef Py_ssize_t k
        for k in range(z.count):
            sums[0] += total(work + k * z.stride, block.n_rows)
            apply_link(self.link, work + k * z.stride, &self.out[k, block.start], block.n_rows)


cdef void apply_link(Link link, const double* z, double* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef double tail
    if link == IDENTITY:
        copy(out, z, count)
    elif link == THRESHOLD:
        for i in range(count):
            out[i] = 1.0 if z[i] >= 0 else 0.0
    else:
        for i in range(count):
            tail = sigmoid_tail(z[i])
            out[i] = 1 - tail if z[i] > 0 else tail


def predict(Table table, const double[:, ::1] theta, Link link, double[:, ::1] out, int n_threads):
    """Write the predictions to `out`, and return whether the raw ones were all finite."""
    cdef PredictionSweep sweep = PredictionSweep(table, theta.shape[0], n_threads)
    sweep.link, sweep.out = link, out
    sweep.allocate(1, theta.shape[0] * sweep.z_stride, theta.shape[0])
    with nogil:
        sweep.set_model(&theta[0, 0])
        sweep.run()
    return isfinite(sweep.sums[0]) != 0
