"""The compiled kernels of gdfast. Nothing here is public."""
