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
    tutorial: "docs/tutorial.md",
    batches: "docs/batches.md",
    payments: "docs/payments.md",
    models: "docs/models.md",
    client: "docs/client.md",
    review: "docs/review.md",
    options: "docs/options.md",
    classifying: "docs/classifying.md",
    verdicts: "docs/verdicts.md",
    json: "docs/json.md",
    store: "docs/store.md",
}
