"""Drop-ins for scikit-learn's linear models. Import them from `gdfast`."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError(
        "gdfast's estimators need scikit-learn. Install the `sklearn` extra: in the source folder, "
        'run `pip install ".[sklearn]"`.'
    )
