# Cost summation and gradient accumulation, fused so that the data is read from memory once:
#
#     for each block of rows:
#         z = X w + b
#         cost += sum(weight * loss(z, y))
#         dw += X' (weight * slope(z, y))
#         db += sum(weight * slope(z, y))


@cython.final
cdef class LossSweep(ModelSweep):
    cdef Loss loss
    cdef bint with_gradient
    cdef Py_ssize_t dw_size  # the sums are dw for each output, then db for each, then the cost

    def __init__(
        self, Table table, loss, Py_ssize_t n_outputs, bint with_gradient, int n_threads
    ):
        ModelSweep.__init__(self, table, n_outputs, n_threads)
        self.loss, self.with_gradient = as_loss(loss), with_gradient
        self.dw_size = n_outputs * self.w.stride if with_gradient else 0
        self.strand_rows = strand_rows(self.X, self.blocking)
        self.allocate(self.dw_size + n_outputs + 1, (n_outputs + 5) * self.z_stride, n_outputs)

    cdef void visit(self, Block* block, double* sums, double* work) noexcept nogil:
        cdef Vectors z = self.predict(block, work)
        cdef Py_ssize_t k, count = block.n_rows
        cdef double* room = work + z.count * z.stride  # for targets, then for weights
        cdef double* values = room + 2 * z.stride
        cdef double* db = sums + self.dw_size
        cdef double* cost = db + z.count
        cdef const double* y
        cdef const double* weights = self.table.weights
        if weights != NULL:
            weights = of_block(block, weights, room + z.stride)

        for k in range(1 if self.loss.kind == SOFTMAX else z.count):
            y = of_block(block, &self.table.targets[k, 0], room)
            if self.loss.kind == LOG and weights == NULL and count >= 2 * LANES:
                cost[0] += sum_log_loss(work + k * z.stride, y, values, count)
                continue
            if self.loss.kind == SOFTMAX:
                apply_softmax(work, z.count, z.stride, y, values, values + z.stride, count)
            else:
                apply_loss(self.loss, work + k * z.stride, y, values, count)
            cost[0] += weighted_total(values, weights, count)

        if self.with_gradient:
            for k in range(z.count):
                db[k] += weighted_total(work + k * z.stride, weights, count)
            self.accumulate(block, z, sums)

    cdef double evaluate(self, const double* theta, double* gradient) noexcept nogil:
        cdef Py_ssize_t k, n = self.X.n_columns
        cdef const double* db = self.sums + self.dw_size
        self.set_model(theta)
        self.run()
        for k in range(self.w.count if self.with_gradient else 0):
            copy(gradient, self.sums + k * self.w.stride, n)
            if self.table.offset != NULL:
                add_multiple(gradient, -db[k], self.table.offset, n)
            gradient[n] = db[k]
            gradient += n + 1
        return db[self.w.count]


cdef inline double weighted_total(
    double* x, const double* weights, Py_ssize_t count
) noexcept nogil:
    """Multiply x by the weights, if there are any, and return its sum."""
    if weights != NULL:
        multiply(x, weights, count)
    return total(x, count)


@cython.final
cdef class TableObjective(Objective):
    """The loss over a table, by a pass for each evaluation."""

    cdef LossSweep sweep

    def __init__(self, Table table, loss, Py_ssize_t n_outputs, int n_threads):
        self.sweep = LossSweep(table, loss, n_outputs, True, n_threads)

    cdef double evaluate(self, const double* theta, double* gradient) except? -1 nogil:
        return self.sweep.evaluate(theta, gradient)

    cdef double evaluate_last(self, const double* theta, double* gradient) except? -1 nogil:
        self.sweep.with_gradient = False
        return self.sweep.evaluate(theta, NULL)


def sum_loss(
    Table table, loss, const double[:, ::1] theta, double[:, ::1] gradient, int n_threads
):
    """Return the weighted sum of the loss, and write its gradient unless that is None."""
    cdef LossSweep sweep = LossSweep(table, loss, theta.shape[0], gradient is not None, n_threads)
    cdef double* target = &gradient[0, 0] if gradient is not None else NULL
    cdef double value
    with nogil:
        value = sweep.evaluate(&theta[0, 0], target)
    return value
