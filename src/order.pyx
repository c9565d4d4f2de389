"""Random orders of rows. A seed and an epoch give the same order on every machine."""

from libc.stdint cimport uint64_t

cdef extern from *:
    ctypedef uint64_t uint128 "__uint128_t"


def shuffle(Py_ssize_t[:, ::1] orders, uint64_t seed, uint64_t first_epoch):
    """Fill each epoch's order with a random permutation (Fisher and Yates, inside out)."""
    cdef uint64_t stream
    cdef Py_ssize_t epoch, i, j
    cdef Py_ssize_t* rows
    with nogil:
        for epoch in range(orders.shape[0]):
            stream, rows = scramble(scramble(seed) + first_epoch + epoch), &orders[epoch, 0]
            for i in range(orders.shape[1]):
                j = draw(stream, i, i + 1)
                rows[i] = rows[j]
                rows[j] = i


def resample(Py_ssize_t[:, ::1] orders, uint64_t seed, uint64_t first_epoch):
    """Fill each epoch's order with draws with replacement."""
    cdef uint64_t stream
    cdef Py_ssize_t epoch, i
    with nogil:
        for epoch in range(orders.shape[0]):
            stream = scramble(scramble(seed) + first_epoch + epoch)
            for i in range(orders.shape[1]):
                orders[epoch, i] = draw(stream, i, orders.shape[1])


cdef inline Py_ssize_t draw(uint64_t stream, uint64_t counter, uint64_t bound) noexcept nogil:
    """A number below `bound`. No draw waits for the last, so their cache misses overlap."""
    return (<uint128>scramble(stream + counter * 0x9E3779B97F4A7C15ULL) * bound) >> 64


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    """One output of SplitMix64."""
    x += 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)
