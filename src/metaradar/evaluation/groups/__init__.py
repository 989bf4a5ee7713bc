"""Benchmarks and pictures of group recognition."""
