"""What the tests and the benchmarks share: real servers, ready-made jobs and a pipeline that costs nothing."""
