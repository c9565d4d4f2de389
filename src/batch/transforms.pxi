# Kernels that write a new array as large as their input.

cdef enum:
    SIGMOID_SHARE = 4096  # values in one task


@cython.final
cdef class StandardiseSweep(Sweep):
    cdef double[:, :] out

    cdef void visit(self, Block* block, double* sums, double* source) noexcept nogil:
        cdef bint by_rows = block.layout == BY_ROWS
        cdef Py_ssize_t j, line, step = self.out.strides[by_rows] // sizeof(double)
        cdef const double* scale = self.X.scale
        cdef double* target
        for line in range(block.lines.count):
            read_line(block, line, source)
            target = &self.out[block.start + line, 0] if by_rows else &self.out[block.start, line]
            for j in range(block.lines.length):
                target[j * step] = source[j] * scale[j if by_rows else line]


def standardise(Table table, double[:, :] out, int n_threads):
    """Write the rows of a dense table, which has a shift and a scale, to `out`."""
    cdef StandardiseSweep sweep = StandardiseSweep(table, n_threads)
    sweep.out, sweep.blocking.in_place = out, True
    sweep.allocate(0, max(table.X.n_columns, sweep.blocking.block_rows), 1)
    with nogil:
        sweep.run()


ctypedef struct SigmoidJob:
    const double* z
    double* out
    Py_ssize_t count


cdef void sigmoid_share(void* job, Py_ssize_t share, int thread) noexcept nogil:
    cdef SigmoidJob* whole = <SigmoidJob*>job
    cdef Py_ssize_t start = share * SIGMOID_SHARE
    apply_link(SIGMOID, whole.z + start, whole.out + start, min(whole.count - start, SIGMOID_SHARE))


def sigmoid_of(double z):
    cdef double p
    apply_link(SIGMOID, &z, &p, 1)
    return p


def sigmoid(const double[::1] z, double[::1] out, int n_threads):
    cdef SigmoidJob job = SigmoidJob(first_or_null(z), <double*>first_or_null(out), z.shape[0])
    with nogil:
        run_tasks(sigmoid_share, &job, (job.count + SIGMOID_SHARE - 1) // SIGMOID_SHARE, n_threads)
