"""Benchmarks for gdfast. `python -m bench --help` lists the options."""
