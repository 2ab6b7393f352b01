"""What the tests and the benchmarks share: simulated studies whose truth is known, and the reference data."""
