# No benchmarks.
{}
