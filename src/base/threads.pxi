# The one parallel loop. No result depends on how many threads it really uses.
#
# When another process, or an idle BLAS thread, holds a core, each loop can wait milliseconds for
# a thread that is not running. So we keep account of the time that threads save, and when it is
# overdrawn we do without them for a while.

cdef extern from "shims.h" nogil:
    double omp_get_wtime()

ctypedef void (*Task)(void* job, Py_ssize_t index, int thread) noexcept nogil

# In seconds. Calls from several Python threads race on the last three, which can only cost speed.
cdef double MAX_SAVINGS = 0.005, MAX_PAUSE = 0.5
cdef double FRESH_CREDIT = 0.001  # threads sleep during a pause, and are slow to wake
cdef double savings = MAX_SAVINGS, work_owed = 0, paused_until = 0


cdef void run_tasks(
    Task task, void* job, Py_ssize_t n_tasks, int n_threads, double worth=1
) noexcept nogil:
    """Call `task` for each index. A thread keeps its share, so its cache stays warm.

    `worth` is the part of the tasks' time that one thread would have needed too.
    """
    global work_owed
    cdef Py_ssize_t index
    cdef bint wants_threads = n_threads > 1 and n_tasks > 1
    cdef double start = omp_get_wtime() if wants_threads else 0
    cdef double own[2]  # the time and the number of this thread's tasks
    if not wants_threads or (work_owed > 0 and start < paused_until):
        for index in range(n_tasks):
            task(job, index, 0)
        if wants_threads:
            work_owed -= omp_get_wtime() - start
        return
    own[0] = own[1] = 0
    for index in prange(n_tasks, num_threads=n_threads, schedule="static"):
        if threadid() == 0:
            own[0] -= omp_get_wtime()
        task(job, index, threadid())
        if threadid() == 0:
            own[0] += omp_get_wtime()
            own[1] += 1
    if own[1]:
        account(worth * own[0] / own[1] * n_tasks, omp_get_wtime() - start)


cdef void account(double serial_time, double time_taken) noexcept nogil:
    global savings, work_owed, paused_until
    savings = min(savings + serial_time - time_taken, MAX_SAVINGS)
    if savings < 0:
        # Trying again then adds about a tenth to our time, however brief and rare our calls are.
        work_owed, paused_until = 10 * (FRESH_CREDIT - savings), omp_get_wtime() + MAX_PAUSE
        savings = FRESH_CREDIT


cdef inline Py_ssize_t count_shares(double most) noexcept nogil:
    """The largest power of two up to `most`, or else 1. Most machines can divide that evenly."""
    cdef Py_ssize_t count = 1
    while 2 * count <= most:
        count *= 2
    return count


cdef inline Py_ssize_t share_start(
    Py_ssize_t total, Py_ssize_t share, Py_ssize_t n_shares
) noexcept nogil:
    """Where a share of `total` things begins: at the multiple of 4 nearest to an even split."""
    return total if share == n_shares else (total * share // n_shares + 2) // 4 * 4
