"""How many visits to rows one kernel call may make. Python sees Ctrl-C only between calls."""

# In multiplications. Rows that come in a random order make each of them slow.
CALL_WORK = 5e7
WORK_PER_VISIT = 50  # beside the row's entries


def visit_work(row_length: float) -> float:
    return row_length + WORK_PER_VISIT


def visits_per_call(row_length: float, n_outputs: float) -> int:
    return max(1, int(CALL_WORK / (n_outputs * visit_work(row_length))))
