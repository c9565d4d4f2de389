# The sum of the losses met along the way. They are taken many at a time, where they vectorise.

cdef enum:
    TALLY_SIZE = 256

ctypedef struct Tally:
    double z[TALLY_SIZE]
    double y[TALLY_SIZE]
    double weights[TALLY_SIZE]
    Py_ssize_t count
    double total
    double unweighted


cdef inline void record(Tally* tally, Loss loss, double z, double y, double weight) noexcept nogil:
    cdef Py_ssize_t count = tally.count
    tally.z[count], tally.y[count], tally.weights[count] = z, y, weight
    tally.count = count + 1
    if count + 1 == TALLY_SIZE:
        flush(tally, loss)


cdef void flush(Tally* tally, Loss loss) noexcept nogil:
    cdef double values[TALLY_SIZE]
    apply_loss(loss, tally.z, tally.y, values, tally.count)
    tally.total += dot(values, tally.weights, tally.count)
    tally.unweighted += total(values, tally.count)
    tally.count = 0


def intercept_loss(Table table, loss, const double[:, ::1] theta):
    """The weighted sum of the loss if all weights are zero, which needs no pass over X."""
    cdef Loss definition = as_loss(loss)
    cdef Py_ssize_t output, i
    cdef double b, weight
    cdef Tally tally
    tally.count, tally.total, tally.unweighted = 0, 0, 0
    with nogil:
        for output in range(theta.shape[0]):
            b = theta[output, table.X.n_columns]
            for i in range(table.X.n_rows):
                weight = 1 if table.weights == NULL else table.weights[i]
                record(&tally, definition, b, table.targets[output, i], weight)
        flush(&tally, definition)
    return tally.total
