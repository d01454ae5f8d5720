"""Benchmarks. Each runs as `python -m benchmarks.NAME` and stays on loopback."""
