"""Random orders of rows. A seed and an epoch give the same order on every machine."""

from libc.stdint cimport uint64_t

cdef extern from *:
    ctypedef uint64_t uint128 "__uint128_t"


def shuffle(Py_ssize_t[::1] rows, uint64_t seed, uint64_t epoch):
    """Fill `rows` with a random permutation (Fisher and Yates, inside out)."""
    cdef uint64_t stream = scramble(scramble(seed) + epoch)
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(rows.shape[0]):
            j = draw(stream, i, i + 1)
            rows[i] = rows[j]
            rows[j] = i


def resample(Py_ssize_t[::1] rows, uint64_t seed, uint64_t epoch):
    """Fill `rows` with draws with replacement."""
    cdef uint64_t stream = scramble(scramble(seed) + epoch)
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            rows[i] = draw(stream, i, rows.shape[0])


cdef inline Py_ssize_t draw(uint64_t stream, uint64_t counter, uint64_t bound) noexcept nogil:
    """A number below `bound`. No draw waits for the last, so their cache misses overlap."""
    return (<uint128>scramble(stream + counter * 0x9E3779B97F4A7C15ULL) * bound) >> 64


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    """One output of SplitMix64."""
    x += 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)
