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
    cdef double z[TALLY_SIZE]
    cdef double values[TALLY_SIZE]
    cdef double result = 0
    cdef Py_ssize_t output, start, count, i
    with nogil:
        for output in range(theta.shape[0]):
            start = 0
            while start < table.X.n_rows:
                count = min(table.X.n_rows - start, TALLY_SIZE)
                for i in range(count):
                    z[i] = theta[output, table.X.n_columns]
                apply_loss(definition, z, &table.targets[output, start], values, count)
                if table.weights != NULL:
                    multiply(values, table.weights + start, count)
                result += total(values, count)
                start += count
    return result
