//! The manual. Start with the [`tutorial`]. Then choose a task: [`batches`], [`payments`], [`models`], the
//! [`client`] for many call sites, or the [`review`]. The other pages are the reference.

/// Links between the pages name files. Here, earlier definitions point them at modules instead.
macro_rules! pages {
    ($($module:ident: $file:literal,)*) => {
        macro_rules! links {
            () => { concat!($("[", $file, "]: crate::guide::", stringify!($module), "\n",)*) };
        }
        $(
            #[doc = links!()]
            #[doc = include_str!(concat!("../docs/", $file))]
            pub mod $module {}
        )*
    };
}

pages! {
    tutorial: "tutorial.md",
    batches: "batches.md",
    payments: "payments.md",
    models: "models.md",
    client: "client.md",
    review: "review.md",
    options: "options.md",
    effects: "effects.md",
    classifying: "classifying.md",
    verdicts: "verdicts.md",
    json: "json.md",
    store: "store.md",
    telemetry: "telemetry.md",
    testing: "testing.md",
    versions: "versions.md",
    limits: "limits.md",
    migrating: "migrating.md",
    performance: "performance.md",
    architecture: "architecture.md",
    upstream_model: "upstream-model.md",
}
