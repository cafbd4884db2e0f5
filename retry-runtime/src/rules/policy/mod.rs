//! Settings that operators change without a new build.

mod builder;
#[cfg(feature = "serde")]
mod file;

pub use builder::{InvalidPolicy, Jitter, Policy};
