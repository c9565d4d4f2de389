# A copy of a matrix with each row in one piece. Without it a shuffle of data that is stored by
# columns would miss the cache at every value.

cdef enum:
    TURNED_ROWS = 128  # the rows of one task
    TURNED_COLUMNS = 8  # read side by side, they fill a cache line of each row

ctypedef struct Turn:
    Strided source
    char* target
    Py_ssize_t n_bands


def copy_by_rows(source, target, int n_threads):
    """Fill `target`, an array in C order, from one of the same shape and float type."""
    cdef Turn turn = Turn(inspect(source), <char*>inspect(target).values, 0)
    turn.n_bands = round_up((turn.source.shape[0] + TURNED_ROWS - 1) // TURNED_ROWS, 2)
    with nogil:
        run_tasks(turn_band, &turn, turn.n_bands, n_threads)


cdef void turn_band(void* job, Py_ssize_t band, int thread) noexcept nogil:
    cdef const Turn* turn = <Turn*>job
    cdef Py_ssize_t first = turn.source.shape[0] * band // turn.n_bands
    cdef Py_ssize_t last = turn.source.shape[0] * (band + 1) // turn.n_bands
    if turn.source.item == 8:
        turn_rows(turn.source, <double*>turn.target, first, last)
    else:
        turn_rows(turn.source, <float*>turn.target, first, last)


cdef inline void turn_rows(
    Strided source, real* target, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef Py_ssize_t i, j, left = 0, n = source.shape[1]
    while left < n:
        for i in range(first, last):
            for j in range(left, min(left + TURNED_COLUMNS, n)):
                target[i * n + j] = (
                    <const real*>(source.values + i * source.strides[0] + j * source.strides[1])
                )[0]
        left += TURNED_COLUMNS
