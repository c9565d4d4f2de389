# The cumulative L1 penalty (Tsuruoka, Tsujii and Ananiadou, 2009). After each update, every
# weight moves towards zero, but not past it, by what it owes less what it has already paid.
#
# With very sparse rows a weight is brought up to date only when a row needs it. A ledger of the
# updates it missed gives it the value, and the debt, that it would have had.

cdef enum:
    # Sweeping all weights is the faster way up to this many for each entry of a row.
    SWEPT_PER_ENTRY = 24

ctypedef struct Entry:
    double owed
    double decay  # the product of the L2 shrinkings
    double charged  # the sum of charge / decay: what a weight / decay has lost, if it lasted

ctypedef struct Truncation:
    double owed  # the sum of the charges
    double* paid  # for each column, the sum of its moves
    Entry* ledger  # NULL if every update sweeps all weights
    Py_ssize_t now  # the ledger's last entry
    Py_ssize_t* seen  # for each column, the entry that it is up to date with


cdef bint needs_ledger(const Matrix* X, Py_ssize_t batch_size) noexcept nogil:
    return X.n_columns > SWEPT_PER_ENTRY * batch_size * (X.n_entries / <double>X.n_rows + 4)


cdef void charge(Truncation* l1, Model* model, double amount, double decay) noexcept nogil:
    """Charge every weight `amount`. With a ledger, `collect` must follow for each changed one."""
    cdef double owed = l1.owed + amount, scale = model.scale
    cdef Py_ssize_t j
    l1.owed = owed
    if l1.ledger == NULL:
        for j in range(model.n_columns):
            truncate(model.v + j, l1.paid + j, owed, scale)
    else:
        l1.ledger[l1.now + 1] = Entry(owed, decay, l1.ledger[l1.now].charged + amount / decay)
        l1.now += 1


cdef inline void truncate(double* v, double* paid, double owed, double scale) noexcept nogil:
    cdef double old = v[0]
    cdef double lowered = old - (owed + paid[0]) * (1 / scale)
    cdef double raised = old + (owed - paid[0]) * (1 / scale)
    cdef double new = (lowered if lowered > 0 else 0.0) + (raised if raised < 0 else 0.0)
    v[0] = new
    paid[0] += scale * (new - old)


cdef void collect(Truncation* l1, Model* model, Row row) noexcept nogil:
    """Truncate the weights that an update with this row has changed."""
    cdef Py_ssize_t j, k
    for k in range(row.count):
        j = row.columns[k]
        truncate(model.v + j, l1.paid + j, l1.owed, model.scale)
        l1.seen[j] = l1.now


cdef void catch_up(Truncation* l1, Model* model, Row row) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(row.count):
        if model.v[row.columns[k]] != 0:
            replay(l1, model, row.columns[k])


cdef void close_ledger(Truncation* l1, Model* model) noexcept nogil:
    """Bring all weights up to date, and leave the ledger empty."""
    cdef Py_ssize_t j
    if l1.ledger != NULL:
        for j in range(model.n_columns):
            if model.v[j] != 0:
                replay(l1, model, j)
            l1.seen[j] = 0
        l1.ledger[0], l1.now = Entry(l1.owed, 1, 0), 0


cdef inline void replay(Truncation* l1, Model* model, Py_ssize_t j) noexcept nogil:
    """Apply the charges that weight j has missed. Not being zero, it had paid all before them."""
    cdef const Entry* ledger = l1.ledger
    cdef Py_ssize_t before = l1.seen[j], after = l1.now, middle
    cdef double sign = 1.0 if model.v[j] > 0 else -1.0, unit = model.scale / ledger[after].decay
    cdef double spent_at = ledger[before].charged + fabs(model.v[j]) * unit
    if before == after:
        return
    l1.seen[j] = after
    if spent_at > ledger[after].charged:
        model.v[j] = sign * (spent_at - ledger[after].charged) / unit
        l1.paid[j] = -sign * l1.owed
        return
    while after - before > 1:  # find the charge that took it to zero
        middle = (before + after) // 2
        before, after = (middle, after) if spent_at > ledger[middle].charged else (before, middle)
    model.v[j] = 0
    l1.paid[j] = -sign * (
        ledger[before].owed + (spent_at - ledger[before].charged) * ledger[after].decay
    )
