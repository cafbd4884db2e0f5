//! Holds the workspace's tests, examples and benchmarks. The library is `retry-runtime`.
