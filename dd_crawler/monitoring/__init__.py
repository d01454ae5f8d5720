"""Metrics for statsd, and a profiler that a signal starts."""
