//! What passes between a call and its upstream. Times are in seconds, by the upstream's clock.

use std::time::Duration;

use super::standing::Standing;
use crate::time::Clock;

/// More than the rounding of a time, and less than any clock can tell.
pub(super) const ROUNDING: f64 = 1e-8;
/// The period of most limits. What was learned longer ago than this is doubted.
pub(super) const MINUTE: f64 = 60.0;

/// A number that `cost =` can take.
#[diagnostic::on_unimplemented(
    message = "`cost` is a number, such as the call's tokens, and this is `{Self}`",
    label = "not a number"
)]
pub trait Cost {
    /// At least 1, whatever the estimate was.
    fn cost(&self) -> f32;
}

macro_rules! costs {
    ($($number:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Cost for $number {
            #[inline]
            fn cost(&self) -> f32 {
                // `max` also turns NaN into 1.
                f32::max(*self as f32, 1.0).min(f32::MAX)
            }
        }
    )*};
}
costs!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);

#[diagnostic::do_not_recommend]
impl<T: Cost> Cost for &T {
    #[inline]
    fn cost(&self) -> f32 {
        T::cost(self)
    }
}

/// Identifies an attempt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket {
    /// The low bits of its place among all attempts, from 1.
    pub serial: u32,
    /// `None` if nothing could have held it back.
    pub turn: Option<Turn>,
    pub is_first: bool,
    pub cost: Option<f32>,
}

/// How an attempt was let through the line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Turn {
    pub(super) at: f64,
    /// Its cost as a multiple of the usual, and the sum of that over all earlier turns.
    pub(super) weight: f64,
    pub(super) load: f64,
    /// The sum of the costs of all turns up to this one.
    pub(super) spent: f64,
}

impl Turn {
    /// Whether it came out of the turns that went unused, rather than at the pace.
    pub(super) fn is_saved(self) -> bool {
        self.weight == 0.0
    }
}

/// What an upstream needs to know of a call.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub clock: Clock,
    /// How long it waits while the service accepts nothing.
    pub patience: Duration,
    pub longest_hint: Duration,
    pub retries: u32,
    /// Until `retry_for` or `deadline`.
    pub time_left: Option<Duration>,
    pub until_deadline: Option<Duration>,
    pub cost: Option<f32>,
    pub is_first: bool,
    pub standing: Standing,
    /// Inside `testing::no_wait`, the waits that it has skipped.
    pub skipped: Option<Duration>,
}
