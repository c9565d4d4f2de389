# The kernels' view of rows of data. It borrows the caller's arrays and copies nothing.

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer

ctypedef struct Strided:
    const char* values
    Py_ssize_t item
    int ndim
    Py_ssize_t shape[2]
    Py_ssize_t strides[2]
    bint is_aligned

# Whole numbers, which only a dense matrix read by `read_values` may hold.
ctypedef enum Whole:
    NOT_WHOLE
    INT64
    INT32
    UINT8
    BOOL

WHOLE_TYPES = {
    np.dtype(np.int64): INT64, np.dtype(np.int32): INT32, np.dtype(np.uint8): UINT8,
    np.dtype(np.bool_): BOOL,
}

ctypedef struct Matrix:
    const char* values
    bint single  # float32
    Whole whole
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
            self.view_dense(inspect(X), WHOLE_TYPES.get(X.dtype, NOT_WHOLE))
        else:
            self.view_sparse(X.shape[1], inspect(X.data), inspect(X.indices), inspect(X.indptr))

    cdef void view_dense(self, Strided view, Whole whole) noexcept:
        self.X.values, self.X.whole = view.values, whole
        self.X.single = view.item == 4 and whole == NOT_WHOLE
        self.X.n_rows, self.X.n_columns = view.shape[0], view.shape[1]
        self.X.row_stride, self.X.column_stride = view.strides[0], view.strides[1]
        self.X.n_entries = self.X.n_rows * self.X.n_columns

    cdef void view_sparse(
        self, Py_ssize_t n_columns, Strided values, Strided indices, Strided indptr
    ) noexcept:
        self.X.n_rows, self.X.n_columns = indptr.shape[0] - 1, n_columns
        self.X.values, self.X.single = values.values, values.item == 4
        self.X.indices, self.X.indptr, self.X.wide = indices.values, indptr.values, indptr.item == 8
        self.X.n_entries = row_start(&self.X, self.X.n_rows) - row_start(&self.X, 0)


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
    """Of a value as a float: whole numbers become float64."""
    return 4 if X.single else 8


cdef inline Py_ssize_t row_start(const Matrix* X, Py_ssize_t i) noexcept nogil:
    """Where the entries of sparse row i begin."""
    return (<const int64_t*>X.indptr)[i] if X.wide else (<const int32_t*>X.indptr)[i]
