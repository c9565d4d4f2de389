"""Rows of data wherever they live, and the passes over them. Nothing here knows of solvers."""

from gdfast._data.base import RAW, Block, Data, Frame

__all__ = ["RAW", "Block", "Data", "Frame"]
