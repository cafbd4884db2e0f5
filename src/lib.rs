//! Holds the workspace's tests, examples and benchmarks. The library is `retry-runtime`.

#[cfg(doctest)]
#[doc = include_str!("../docs/classifying.md")]
mod classifying {}

#[cfg(doctest)]
#[doc = include_str!("../docs/json.md")]
mod json {}

#[cfg(doctest)]
#[doc = include_str!("../docs/llm-repair.md")]
mod llm_repair {}

#[cfg(doctest)]
#[doc = include_str!("../docs/verdicts.md")]
mod verdicts {}

#[cfg(doctest)]
#[doc = include_str!("../docs/review.md")]
mod review {}

#[cfg(doctest)]
#[doc = include_str!("../docs/migrating.md")]
mod migrating {}

#[cfg(doctest)]
#[doc = include_str!("../docs/options.md")]
mod options {}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/effects.md")]
mod effects {}

#[cfg(doctest)]
#[doc = include_str!("../docs/testing.md")]
mod testing {}

#[cfg(doctest)]
#[doc = include_str!("../docs/telemetry.md")]
mod telemetry {}

#[cfg(doctest)]
#[doc = include_str!("../docs/limits.md")]
mod limits {}

#[cfg(doctest)]
#[doc = include_str!("../docs/batches.md")]
mod batches {}
