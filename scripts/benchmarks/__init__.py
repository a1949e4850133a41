"""Benchmarks by area, run by `scripts/benchmark.py`. Each has `measure(quick)`."""
