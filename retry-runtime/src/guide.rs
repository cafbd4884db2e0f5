//! The manual. These modules hold only text.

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
    options: "options.md",
    effects: "effects.md",
    classifying: "classifying.md",
    verdicts: "verdicts.md",
    client: "client.md",
    models: "models.md",
    llm_repair: "llm-repair.md",
    json: "json.md",
    batches: "batches.md",
    review: "review.md",
    telemetry: "telemetry.md",
    testing: "testing.md",
    versions: "versions.md",
    limits: "limits.md",
    migrating: "migrating.md",
    performance: "performance.md",
    architecture: "architecture.md",
    upstream_model: "upstream-model.md",
}
