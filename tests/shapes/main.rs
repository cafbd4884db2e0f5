//! The attribute on every kind of function, with attempts and drops counted.

mod arguments;
mod blocking;
mod bodies;
mod bounds;
mod executors;
mod futures;
mod hygiene;
mod keys;
mod lints;
mod receivers;
#[allow(dead_code, reason = "shared with the engine's tests")]
#[path = "../engine/script.rs"]
mod script;
mod support;
mod wrappers;
