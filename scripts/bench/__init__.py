"""The benchmark. docs/benchmark.md gives the method."""
