# The one parallel loop.

ctypedef void (*Task)(void* job, Py_ssize_t index, int thread) noexcept nogil


cdef void run_tasks(Task task, void* job, Py_ssize_t n_tasks, int n_threads) noexcept nogil:
    """Call `task` for each index. A thread keeps its share, so its cache stays warm."""
    cdef Py_ssize_t index
    if n_threads == 1 or n_tasks == 1:
        for index in range(n_tasks):
            task(job, index, 0)
    else:
        for index in prange(n_tasks, num_threads=n_threads, schedule="static"):
            task(job, index, threadid())
