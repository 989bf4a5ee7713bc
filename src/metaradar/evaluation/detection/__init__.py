"""Monte Carlo benchmarks of the detectors."""
