# Stored values, read as float64.


cdef inline void read_values(
    double* target, const Matrix* X, const char* source, Py_ssize_t stride, Py_ssize_t count,
    const double* shift, Py_ssize_t shift_step,
) noexcept nogil:
    """Read values `stride` bytes apart as float64, less shift[0], shift[shift_step], ..."""
    if X.whole:
        read_whole_numbers(target, X.whole, source, stride, count)
        if shift != NULL:
            convert(target, target, 1, count, shift, shift_step)
    elif X.single:
        read_floats(target, <const float*>source, stride // 4, count, shift, shift_step)
    else:
        read_floats(target, <const double*>source, stride // 8, count, shift, shift_step)


cdef inline void read_floats(
    double* target, const real* source, Py_ssize_t step, Py_ssize_t count,
    const double* shift, Py_ssize_t shift_step,
) noexcept nogil:
    # A constant step lets the loop vectorise. Steps of 2 and 3 are the columns of narrow rows.
    if step == 1:
        convert(target, source, 1, count, shift, shift_step)
    elif step == 2:
        convert(target, source, 2, count, shift, shift_step)
    elif step == 3:
        convert(target, source, 3, count, shift, shift_step)
    else:
        convert(target, source, step, count, shift, shift_step)


cdef inline void convert(
    double* target, const real* source, Py_ssize_t step, Py_ssize_t count,
    const double* shift, Py_ssize_t shift_step,
) noexcept nogil:
    cdef Py_ssize_t i
    if shift == NULL:
        for i in range(count):
            target[i] = source[i * step]
    else:
        for i in range(count):
            target[i] = source[i * step] - shift[i * shift_step]


cdef void read_whole_numbers(
    double* target, Whole whole, const char* source, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    if whole == INT64 and stride == 8:
        widen_whole(target, INT64, source, 8, count)
    elif whole == INT32 and stride == 4:
        widen_whole(target, INT32, source, 4, count)
    elif whole == UINT8 and stride == 1:
        widen_whole(target, UINT8, source, 1, count)
    elif whole == BOOL and stride == 1:
        widen_whole(target, BOOL, source, 1, count)
    else:
        widen_whole(target, whole, source, stride, count)


cdef inline void widen_whole(
    double* target, Whole whole, const char* source, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if whole == INT64:
            target[i] = from_int64((<const uint64_t*>(source + i * stride))[0])
        elif whole == INT32:
            target[i] = (<const int32_t*>(source + i * stride))[0]
        elif whole == UINT8:
            target[i] = <int32_t>(<const unsigned char*>source)[i * stride]
        else:
            target[i] = <int32_t>(source[i * stride] != 0)


cdef inline double from_int64(uint64_t bits) noexcept nogil:
    """As a cast, which AVX2 cannot vectorise. Each half becomes the digits of a float."""
    cdef uint64_t high = bits >> 32 ^ 0x4530000080000000ULL  # 2**84 + 2**63 + the high half
    cdef uint64_t low = bits & 0xFFFFFFFFULL | 0x4330000000000000ULL  # 2**52 + the low half
    cdef double upper, lower
    memcpy(&upper, &high, 8)
    memcpy(&lower, &low, 8)
    return upper - (2.0 ** 84 + 2.0 ** 63 + 2.0 ** 52) + lower
