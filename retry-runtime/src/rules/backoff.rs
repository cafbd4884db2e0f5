//! How long to wait.

use std::time::Duration;

use super::{policy::Jitter, settings::Settings};

/// The wait before a transient retry that follows `earlier` others. `draw` is random in `0..1`.
pub(super) fn backoff(settings: &Settings, earlier: u32, draw: f64) -> Duration {
    let growth = settings.factor.powi(earlier.try_into().unwrap_or(i32::MAX));
    let ceiling = scale(settings.base_delay, growth).min(settings.max_delay);
    let share = match settings.jitter {
        Jitter::Full => draw,
        Jitter::Equal => 0.5 + draw / 2.0,
        Jitter::None => return ceiling,
    };
    scale(ceiling, share).min(ceiling)
}

/// A server's hint, and up to a tenth more.
pub(super) fn after_hint(settings: &Settings, hint: Duration, draw: f64) -> Duration {
    match settings.jitter {
        Jitter::None => hint,
        Jitter::Full | Jitter::Equal => hint.saturating_add(scale(hint / 10, draw)),
    }
}

fn scale(duration: Duration, by: f64) -> Duration {
    // Zero times an infinite growth is still zero.
    Duration::try_from_secs_f64(duration.as_secs_f64() * by.min(f64::MAX)).unwrap_or(Duration::MAX)
}
