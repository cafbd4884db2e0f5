//! The driver's public face, for calls that cannot take an attribute.

mod builder;
mod described;
mod run;
mod steps;

pub use builder::Retrier;
