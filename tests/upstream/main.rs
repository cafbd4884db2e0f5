//! `Upstream` through the attribute, on a paused clock.

mod breaker;
mod budget;
mod hints;
mod line;
mod pace;
#[path = "../../benches/upstream/service.rs"]
mod service;
mod support;
mod telemetry;
