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

/// How long a call waits while its upstream accepts nothing. It is never less than its own backoff would
/// take on average, so that an upstream gives up no sooner than a plain loop.
pub(crate) fn patience(settings: &Settings) -> Duration {
    let retries = settings.transient.min(settings.attempt_limit(0) - 1);
    // Later waits are taken to be like the last of these.
    let summed = retries.min(u32::BITS);
    let mean = |earlier| backoff(settings, earlier, 0.5);
    let rest = mean(summed).saturating_mul(retries - summed);
    let own = (0..summed).map(mean).fold(rest, Duration::saturating_add);
    let timeouts =
        settings.timeout.map(|timeout| timeout.saturating_mul(retries.saturating_add(1)));
    let alone = timeouts.unwrap_or(Duration::MAX).saturating_add(own);
    settings.max_retry_after.min(alone).max(own)
}
