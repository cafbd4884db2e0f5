//! The `#[retry]` attribute and the `Classify` derive. Use them through `retry-runtime`.
