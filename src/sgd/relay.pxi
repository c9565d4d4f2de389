# A second thread for a serial loop. One core cannot draw shuffled rows from memory as fast as it
# can use them. So an epoch is cut into legs, which two threads run in turn: while one makes its
# updates, the other reads the rows of the next leg into its own cache. Only the model changes
# hands, and the updates are those of one thread.
#
# A runner never depends on the other being there: it runs any leg that is due. If the other stalls
# within a leg, it must be sharing its core, and is sent home.

from posix.unistd cimport usleep

cdef extern from * nogil:
    """
    #define atomic_read(x) __atomic_load_n(x, __ATOMIC_ACQUIRE)
    """
    Py_ssize_t atomic_read(const Py_ssize_t* x)
    Py_ssize_t fetch_and_add "__sync_fetch_and_add"(Py_ssize_t* x, Py_ssize_t amount)
    bint compare_and_swap "__sync_bool_compare_and_swap"(Py_ssize_t* x, Py_ssize_t a, Py_ssize_t b)

cdef enum:
    LEG_BYTES = 128 * 1024  # a second-level cache holds them with room to spare
    LEG_MODELS = 4  # a leg's rows are also so many times the size of the model that is handed over
    LONG_ROW_BYTES = 4096  # shorter rows, if they come in order, arrive as fast as they are used
    NOBODY = -1

cdef double MAX_WAIT = 1e-3  # seconds
cdef double RUNNER_WORTH = 0.6  # both are busy throughout, and together worth little more than one

ctypedef struct Relay:
    const Epoch* epoch
    Learner* team
    const double* y
    Py_ssize_t leg_updates
    Py_ssize_t n_legs
    Py_ssize_t n_claimed
    Py_ssize_t n_begun
    Py_ssize_t n_done
    Py_ssize_t dismissed  # a runner, or NOBODY


cdef void run_epoch(const Epoch* e, Learner* team) noexcept nogil:
    cdef double row_bytes = stored_bytes(&e.X) / <double>e.X.n_rows
    cdef double leg_bytes = max(LEG_BYTES, LEG_MODELS * 8 * e.X.n_columns * e.n_learners)
    cdef Py_ssize_t updates = <Py_ssize_t>(1 + leg_bytes / (e.batch_size * (row_bytes + 1)))
    updates = round_up(updates, GROUP)  # so that legs change no sum
    cdef Py_ssize_t n_legs = (e.n_updates + updates - 1) // updates
    cdef Relay relay = Relay(e, team, team.y, updates, n_legs, 0, 0, 0, NOBODY)
    if n_legs > 2 and relay_pays(e, row_bytes):
        run_tasks(run_legs, &relay, 2, 2, RUNNER_WORTH)
    else:
        descend(e, team, 0, e.n_updates)


cdef inline bint relay_pays(const Epoch* e, double row_bytes) noexcept nogil:
    """Whether a thread is idle, the loop would wait for memory, and the model is quick to move."""
    cdef bint is_strided = e.X.indptr == NULL and e.X.column_stride != item_size(&e.X)
    return (
        e.n_threads > 1 and e.n_chunks == 1 and e.route != COLUMNS and not is_strided
        and stored_bytes(&e.X) > CACHED_BYTES and (not e.is_in_order or row_bytes > LONG_ROW_BYTES)
        and e.X.n_columns <= CACHED_WEIGHTS
    )


cdef void run_legs(void* job, Py_ssize_t runner, int thread) noexcept nogil:
    cdef Relay* relay = <Relay*>job
    cdef Py_ssize_t leg
    cdef double deadline
    while atomic_read(&relay.n_done) < relay.n_legs and atomic_read(&relay.dismissed) != runner:
        leg = min(fetch_and_add(&relay.n_claimed, 1), relay.n_legs - 1)
        warm_up(relay, leg)
        deadline = omp_get_wtime() + MAX_WAIT
        while atomic_read(&relay.n_done) <= leg:
            if not run_due_leg(relay) and omp_get_wtime() > deadline:
                compare_and_swap(&relay.dismissed, NOBODY, 1 - runner)
                usleep(50)


cdef bint run_due_leg(Relay* relay) noexcept nogil:
    """Run the next leg, unless the other runner is on it."""
    cdef Py_ssize_t leg = atomic_read(&relay.n_done), first = leg * relay.leg_updates
    if leg == relay.n_legs or atomic_read(&relay.n_begun) != leg:
        return False
    if not compare_and_swap(&relay.n_begun, leg, leg + 1):
        return False
    if relay.epoch.X.indptr != NULL:
        take_over(&relay.team.model)
    descend(relay.epoch, relay.team, first, min(first + relay.leg_updates, relay.epoch.n_updates))
    fetch_and_add(&relay.n_done, 1)
    return True


cdef inline void take_over(const Model* model) noexcept nogil:
    """Bring the weights to this core in order. Sparse rows would wait for them line by line."""
    cdef volatile double* v = model.v
    cdef Py_ssize_t j
    for j in range(0, model.n_columns, 8):
        v[j] = v[j]


cdef void warm_up(const Relay* relay, Py_ssize_t leg) noexcept nogil:
    """Read a leg's rows until it is due. Its own prefetching sees to any that are left."""
    cdef Epoch e = relay.epoch[0]
    cdef Py_ssize_t k, visit = batch_start(&e, leg * relay.leg_updates)
    cdef Py_ssize_t stop = batch_start(&e, (leg + 1) * relay.leg_updates), count
    while visit < stop and atomic_read(&relay.n_done) < leg:
        count = min(TOUCHED_ROWS, stop - visit)
        for k in range(visit, visit + count):
            prefetch_target(&e, relay.y, e.order[k])
            prefetch_row(&e.X, visited(&e, k + TOUCHED_ROWS))
            if e.X.indptr != NULL:
                prefetch_row_start(&e.X, visited(&e, k + 2 * TOUCHED_ROWS))
        touch_rows(&e.X, e.order + visit, count)
        visit += count
