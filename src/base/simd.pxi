# Vector registers. Cython takes a `vec` for a double; in C, + - * act on all of its lanes.

cdef extern from "shims.h" nogil:
    enum: LANES
    ctypedef double vec
    vec splat(double x)
    vec widen(const float* x)
    vec first_doubles(const double* x, Py_ssize_t count)
    vec first_floats(const float* x, Py_ssize_t count)
    double sum_lanes(vec x)
    void add_four_sums(double* out, vec a, vec b, vec c, vec d)
    void prefetch(const void* address, Py_ssize_t offset)
    void prefetch_to_l2(uintptr_t address)

cdef enum:
    CACHE_LINE = 64

ctypedef fused real:
    float
    double


cdef inline vec load(const real* x) noexcept nogil:
    if real is float:
        return widen(x)
    else:
        return (<const vec*>x)[0]


cdef inline vec load_first(const real* x, Py_ssize_t count) noexcept nogil:
    """Fewer values than there are lanes, and then zeros."""
    if real is float:
        return first_floats(x, count)
    else:
        return first_doubles(x, count)


cdef inline void store(double* x, vec value) noexcept nogil:
    (<vec*>x)[0] = value


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


cdef inline void clear(double* x, Py_ssize_t count) noexcept nogil:
    memset(x, 0, count * sizeof(double))


cdef inline void copy(double* target, const double* source, Py_ssize_t count) noexcept nogil:
    memcpy(target, source, count * sizeof(double))


cdef inline void multiply(double* x, const double* factors, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        x[i] *= factors[i]


cdef inline double total(const double* x, Py_ssize_t count) noexcept nogil:
    cdef vec sums = splat(0)
    cdef double rest = 0
    cdef Py_ssize_t i = 0
    while i + 4 * LANES <= count:  # one addition in four waits for the last
        sums += (load(x + i) + load(x + i + LANES)) + (
            load(x + i + 2 * LANES) + load(x + i + 3 * LANES)
        )
        i += 4 * LANES
    while i + LANES <= count:
        sums += load(x + i)
        i += LANES
    while i < count:
        rest += x[i]
        i += 1
    return sum_lanes(sums) + rest


cdef inline double dot(const double* x, const double* y, Py_ssize_t count) noexcept nogil:
    # Two sums, so that each addition need not wait for the last.
    cdef vec even = splat(0), odd = splat(0)
    cdef double rest = 0
    cdef Py_ssize_t i = 0
    while i + 2 * LANES <= count:
        even += load(x + i) * load(y + i)
        odd += load(x + i + LANES) * load(y + i + LANES)
        i += 2 * LANES
    if i + LANES <= count:
        even += load(x + i) * load(y + i)
        i += LANES
    while i < count:
        rest += x[i] * y[i]
        i += 1
    return sum_lanes(even + odd) + rest


cdef inline void add_multiple(
    double* y, double factor, const double* x, Py_ssize_t count
) noexcept nogil:
    """y += factor * x"""
    cdef Py_ssize_t i = 0
    while i + LANES <= count:
        store(y + i, load(y + i) + factor * load(x + i))
        i += LANES
    while i < count:
        y[i] += factor * x[i]
        i += 1


cdef inline void prefetch_stream(const char* start, Py_ssize_t size) noexcept nogil:
    """For one who reads memory in order: fetch a like amount of the next 64 KiB.

    That window is fetched as four interleaved streams, which memory serves faster than one.
    """
    cdef uintptr_t line = <uintptr_t>start // CACHE_LINE
    while line < (<uintptr_t>start + size) // CACHE_LINE:
        prefetch_to_l2(((line | 1023) + 1 + line % 4 * 256 + line % 1024 // 4) * CACHE_LINE)
        line += 1
