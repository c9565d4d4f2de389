"""What things cost, in multiplications of a dense pass. The choices of method all rest on these."""

from gdfast._data import Data

CALL = 3e5  # Python's share of a pass
SPARSE = 4  # one multiplication of a sparse pass
MAX_SIDE = 2048  # of a matrix that is factorised


def iteration(data: Data, n_outputs: int) -> float:
    """A pass for the cost and the gradient, and a quasi-Newton step from them."""
    entries = data.n_entries * (SPARSE if data.is_sparse else 1)
    return data.pass_overhead + _iteration(data.n_rows, data.n_features, entries, n_outputs)


def dense_iteration(n_rows: int, n_features: int, n_outputs: int) -> float:
    return _iteration(n_rows, n_features, n_rows * n_features, n_outputs)


def gram(n_rows: int, n_entries: int, is_sparse: bool) -> float:
    """The sum of each row's outer product."""
    row_length = n_entries / n_rows
    return n_entries * (SPARSE if is_sparse else 1) * (row_length / 4 + 6) + 60 * n_rows


def factorising(side: int) -> float:
    return CALL + side**2 * (side / 8 + 40)


def fits_in_memory(n_values: int, data: Data) -> bool:
    return n_values <= 2 * max(data.n_entries, 2**20)


def _iteration(n_rows: int, n_features: int, entries: int, n_outputs: int) -> float:
    return CALL + n_outputs * (2 * entries + 30 * n_rows + 50 * n_features)
