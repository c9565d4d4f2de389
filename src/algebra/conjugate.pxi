# The pass of conjugate gradients on sparse rows:
#
#     for each row x:
#         image += weight * (x . v) * x
#
# With no loss between the two products, a row is fetched once, and the processor has just seen
# its length when it must guess where the second loop ends.


@cython.final
cdef class ImageSweep(ModelSweep):
    def __init__(self, Table table, int n_threads):
        ModelSweep.__init__(self, table, 1, n_threads)
        self.allocate(self.X.n_columns + 1, 0, 1)

    cdef void visit(self, Block* block, double* sums, double* work) noexcept nogil:
        cdef const double* v = self.w.first
        cdef const double* weights = self.table.weights
        cdef double intercept = self.intercepts[0], factor, factors = 0
        cdef Py_ssize_t i
        cdef Row row
        for i in range(block.n_rows):
            row = sparse_row(block, i)
            factor = row_dot(row, v) + intercept
            factor *= 1 if weights == NULL else weights[block.start + i]
            row_add(sums, factor, row)
            factors += factor
        sums[self.X.n_columns] += factors


def sparse_gram_times(Table table, const double[:, ::1] vectors, int n_threads):
    """X'WX v for each row v, where X has a column of ones appended."""
    cdef ImageSweep sweep = ImageSweep(table, n_threads)
    cdef Py_ssize_t k, n = table.X.n_columns
    cdef double[:, ::1] images = np.empty((vectors.shape[0], n + 1))
    with nogil:
        for k in range(vectors.shape[0]):
            sweep.set_model(&vectors[k, 0])
            sweep.run()
            copy(&images[k, 0], sweep.sums, n + 1)
            if table.offset != NULL:
                add_multiple(&images[k, 0], -images[k, n], table.offset, n)
    return images.base
