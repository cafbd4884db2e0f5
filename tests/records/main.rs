//! Sinks, log events and metrics. They belong to the whole process, so these tests take turns.

mod events;
mod ledger;
mod measures;
#[allow(dead_code, reason = "shared with the engine's tests")]
#[path = "../engine/script.rs"]
mod script;
mod sinks;
mod support;
