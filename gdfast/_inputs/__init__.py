"""The one input layer: whatever users pass becomes data for the kernels, or a clear error."""

from gdfast._inputs.data import read, read_features, unwrap

__all__ = ["read", "read_features", "unwrap"]
