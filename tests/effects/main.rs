//! Never twice, never late: effects in doubt, nesting, time limits, cancellation and policies.

mod cancellation;
mod half_done;
mod in_doubt;
mod layers_add;
mod nested_effects;
mod nesting;
mod observing;
mod policy;
#[allow(dead_code, reason = "shared with the engine's tests")]
#[path = "../engine/script.rs"]
mod script;
mod simulation;
mod spawned;
mod support;
mod time_limits;
mod trees;
