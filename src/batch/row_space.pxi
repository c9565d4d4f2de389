# Descent on wide data without reading it again. Every step adds multiples of the rows to w, so
# w = X'a, and with K = XX' the same iterates follow from
#
#     z = K a + b
#     a -= rate * (weight * slope(z, y) + strength * a) / sum(weight)
#
# The gradient in a is K times that direction.


@cython.final
cdef class RowSweep(ModelSweep):
    """The table's rows are those of K, and have weights."""

    cdef Loss loss
    cdef double strength
    cdef double* direction  # laid out like theta
    cdef Py_ssize_t db_at  # the sums are as in LossSweep

    cdef void visit(self, Block* block, double* sums, double* work) noexcept nogil:
        cdef Vectors z = self.predict(block, work)
        cdef Py_ssize_t k, count = block.n_rows, width = self.X.n_columns + 1
        cdef double* values = work + z.count * z.stride
        cdef double* cost = sums + self.db_at + z.count
        cdef const double* weights = self.table.weights + block.start
        cdef const double* a
        cdef double* line
        for k in range(z.count):
            line, a = work + k * z.stride, self.w.first + k * self.w.stride + block.start
            if self.strength:  # sum(w**2) is a . K a
                cost[0] += 0.5 * self.strength * (
                    dot(a, line, count) - self.intercepts[k] * total(a, count)
                )
            apply_loss(self.loss, line, &self.table.targets[k, block.start], values, count)
            cost[0] += weighted_total(values, weights, count)
            sums[self.db_at + k] += weighted_total(line, weights, count)
            add_multiple(line, self.strength, a, count)
            copy(self.direction + k * width + block.start, line, count)
        self.accumulate(block, z, sums)


@cython.final
cdef class RowObjective(Objective):
    """The sum of the loss plus strength / 2 * sum(w**2), as a function of a and b."""

    cdef RowSweep sweep

    def __init__(self, Table table, loss, Py_ssize_t n_outputs, double strength, int n_threads):
        cdef RowSweep sweep = RowSweep(table, n_outputs, n_threads)
        self.direction = sweep.direction = self.zeros(n_outputs * (table.X.n_columns + 1))
        sweep.loss, sweep.strength = as_loss(loss), strength
        sweep.db_at = n_outputs * sweep.w.stride
        sweep.allocate(sweep.db_at + n_outputs + 1, (n_outputs + 1) * sweep.z_stride, n_outputs)
        self.sweep = sweep

    cdef double evaluate(self, const double* theta, double* gradient) except? -1 nogil:
        cdef Py_ssize_t k, n = self.sweep.X.n_columns
        cdef const double* db = self.sweep.sums + self.sweep.db_at
        self.sweep.set_model(theta)
        self.sweep.run()
        for k in range(self.sweep.w.count):
            copy(gradient + k * (n + 1), self.sweep.sums + k * self.sweep.w.stride, n)
            gradient[k * (n + 1) + n] = self.direction[k * (n + 1) + n] = db[k]
        return db[self.sweep.w.count]
