//! `Upstream` through the attribute, on a paused clock.

mod allowances;
mod breaker;
mod budget;
#[path = "../../benches/upstream/deadlines.rs"]
mod deadlines;
mod hints;
mod line;
mod outages;
mod pace;
#[path = "../../benches/upstream/service.rs"]
mod service;
mod sharing;
mod support;
mod telemetry;
mod trouble;
mod urgency;
#[allow(dead_code, reason = "the peers are for the benchmark")]
#[path = "../../benches/upstream/weather.rs"]
mod weather;
