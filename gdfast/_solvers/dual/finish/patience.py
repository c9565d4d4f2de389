"""How long to go on with epochs. Nobody knows how many more a run needs, so they are given a share
of the time that finishing would take. Times are in nanoseconds, roughly.
"""

from gdfast._data import Data

USUAL_EPOCHS = 5  # are allowed in any case, if the rows far outnumber their entries

CALL = 1.5e5  # Python's part in an epoch or a step
PRODUCT = 0.06  # a multiplication in a product of dense matrices
SPARSE_PRODUCT = 1.0


def epochs_allowed(
    data: Data, side: int, n_steps: int, has_root: bool, stride: int, share: float
) -> float:
    """For `n_steps` Newton steps with a matrix of that `side`, on one row in `stride`."""
    m, n = data.n_rows, data.n_features
    epoch = CALL + data.n_entries * (5 if data.is_sparse else 1.5) + 40 * m + 30 * n
    # A Gram matrix multiplies each entry by the others in its line: its row, or else its column.
    line = data.n_entries / (n if has_root else m)
    gram = data.n_entries * line / 2 * (SPARSE_PRODUCT if data.is_sparse else PRODUCT)
    root = gram if has_root else 0.0
    if has_root or side < n:
        gram = min(gram, m * side**2 / 2 * PRODUCT)
    step = CALL + (gram + 100 * m) / stride + side**2 * (15 + side / 6 * PRODUCT)
    usual = min(m**2 / (4 * data.n_entries + m), USUAL_EPOCHS)
    return max(usual, share * (root + n_steps * step) / epoch)
