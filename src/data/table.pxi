# The kernels' view of rows of data. It borrows the caller's arrays and copies nothing.

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer

ctypedef struct Strided:
    const char* values
    Py_ssize_t item
    int ndim
    Py_ssize_t shape[2]
    Py_ssize_t strides[2]
    bint is_aligned

ctypedef struct Matrix:
    const char* values
    bint single  # float32, not float64
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    Py_ssize_t n_entries
    # Dense only: distances in bytes.
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    # Compressed sparse rows only; `indptr` is NULL for dense data.
    const void* indptr
    const void* indices
    bint wide  # int64 indices, not int32
    # Stored values are read as (value - shift) * scale. Either may be NULL.
    const double* shift
    const double* scale


@cython.final
cdef class Table:
    """Rows with their targets and weights, seen in a frame: (x - shift) * scale - offset.

    The shift and scale apply to each stored value as it is read. The offset applies to a
    column's zeros too, and enters through algebra on the sums, so that it costs nothing a row.
    Sweeps that sum over blocks take no scale: for them it is algebra on the parameters.
    """

    cdef Matrix X
    cdef const double[:, ::1] targets
    cdef const double* weights
    cdef const double* offset
    cdef object owners

    def __init__(
        self, X, const double[:, ::1] targets, const double[::1] weights,
        const double[::1] shift, const double[::1] scale, const double[::1] offset,
    ):
        self.owners = X, weights, shift, scale, offset
        self.targets = targets
        self.weights = first_or_null(weights)
        self.offset = first_or_null(offset)
        self.X.shift = first_or_null(shift)
        self.X.scale = first_or_null(scale)
        if isinstance(X, np.ndarray):
            self.view_dense(inspect(X))
            return
        cdef Strided values = inspect(X.data), indptr = inspect(X.indptr)
        self.X.n_rows, self.X.n_columns = X.shape
        self.X.values, self.X.single = values.values, values.item == 4
        self.X.indptr, self.X.wide = indptr.values, indptr.item == 8
        self.X.indices = inspect(X.indices).values
        self.X.n_entries = row_start(&self.X, self.X.n_rows) - row_start(&self.X, 0)

    cdef void view_dense(self, Strided view) noexcept:
        self.X.values, self.X.single = view.values, view.item == 4
        self.X.n_rows, self.X.n_columns = view.shape[0], view.shape[1]
        self.X.row_stride, self.X.column_stride = view.strides[0], view.strides[1]
        self.X.n_entries = self.X.n_rows * self.X.n_columns


cdef Strided inspect(array) except *:
    """Where an array's values lie. A typed memoryview would tie us to one type."""
    cdef Py_buffer buffer
    cdef Strided view
    cdef int axis
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    view.values, view.item, view.ndim = <const char*>buffer.buf, buffer.itemsize, buffer.ndim
    view.is_aligned = <uintptr_t>view.values % view.item == 0
    for axis in range(min(view.ndim, 2)):
        view.shape[axis], view.strides[axis] = buffer.shape[axis], buffer.strides[axis]
        view.is_aligned &= view.strides[axis] % view.item == 0
    PyBuffer_Release(&buffer)
    return view


cdef inline Py_ssize_t item_size(const Matrix* X) noexcept nogil:
    return 4 if X.single else 8


cdef inline Py_ssize_t row_start(const Matrix* X, Py_ssize_t i) noexcept nogil:
    """Where the entries of sparse row i begin."""
    return (<const int64_t*>X.indptr)[i] if X.wide else (<const int32_t*>X.indptr)[i]


cdef inline void read_values(
    double* target, const Matrix* X, const char* source, Py_ssize_t stride, Py_ssize_t count,
    const double* shift, Py_ssize_t shift_step,
) noexcept nogil:
    """Read values `stride` bytes apart as float64, less shift[0], shift[shift_step], ..."""
    # Constant strides let the common cases vectorise.
    if X.single and stride == 4:
        convert(target, <const float*>source, 1, count, shift, shift_step)
    elif X.single:
        convert(target, <const float*>source, stride // 4, count, shift, shift_step)
    elif stride == 8:
        convert(target, <const double*>source, 1, count, shift, shift_step)
    elif stride == 16:
        convert(target, <const double*>source, 2, count, shift, shift_step)
    else:
        convert(target, <const double*>source, stride // 8, count, shift, shift_step)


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
