//! Holds the workspace's tests, examples and benchmarks. The library is `retry-runtime`.

/// Runs the examples in these pages as tests.
macro_rules! doctests {
    ($($module:ident: $page:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../", $page))]
        mod $module {}
    )*};
}

doctests! {
    readme: "README.md",
    batches: "docs/batches.md",
    classifying: "docs/classifying.md",
    client: "docs/client.md",
    effects: "docs/effects.md",
    json: "docs/json.md",
    limits: "docs/limits.md",
    llm_repair: "docs/llm-repair.md",
    migrating: "docs/migrating.md",
    models: "docs/models.md",
    options: "docs/options.md",
    review: "docs/review.md",
    telemetry: "docs/telemetry.md",
    testing: "docs/testing.md",
    verdicts: "docs/verdicts.md",
}
