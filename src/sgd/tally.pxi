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
