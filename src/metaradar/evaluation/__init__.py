"""Benchmarks, plots and the report."""
