//! Limits that are stated rather than learned: by the builder, or by a response's headers.
//!
//! They only ever add to a wait, so a wrong one cannot send calls faster than they would have gone.

use super::caller::{MINUTE, ROUNDING};
use crate::model::{Allowance, Allowances};

/// Headers are believed for this long after they last showed room, or the service refused a call, and
/// cause no longer wait than this. A limit that is always spent and never enforced is thus ignored.
const BELIEF: f64 = 2.0 * MINUTE;

/// Headers that repeat exactly are obeyed less each time, and not at all after so many repeats. If a
/// refusal bears them out before that, the next five times as many are taken on trust.
const STALE: i32 = 3;

pub(super) struct Stated {
    /// The builder's cost for each period, the period, and when what was sent has been paid for.
    known: Option<(f64, f64)>,
    paid_at: f64,
    /// For requests, and for tokens.
    buckets: [Option<Bucket>; 2],
    believed_until: [f64; 2],
    /// The latest headers, and how often they have been repeated exactly.
    repeats: [(Option<Allowance>, i32); 2],
    /// The attempt whose response the buckets come from.
    serial: u64,
}

/// What is left of an allowance, by the latest headers and what has been sent since.
#[derive(Clone, Copy)]
struct Bucket {
    limit: f64,
    level: f64,
    at: f64,
    /// Each second. Without it, all comes back at `reset_at`.
    refill: Option<f64>,
    reset_at: f64,
    window: f64,
}

/// What has been sent since the request that a response answers, and how long ago that was.
pub(super) struct Since {
    pub requests: f64,
    pub cost: f64,
    pub seconds: f64,
}

/// Whether an allowance could soon run out, once `sent` more has been counted.
pub(super) fn is_low(allowance: Allowance, sent: f64) -> bool {
    allowance.limit.is_none_or(|limit| allowance.remaining - sent < limit / 2.0)
}

impl Stated {
    pub const fn new(known: Option<(f64, f64)>) -> Self {
        Self {
            known,
            paid_at: 0.0,
            buckets: [None; 2],
            believed_until: [0.0; 2],
            repeats: [(None, 0); 2],
            serial: 0,
        }
    }

    pub fn is_idle(&self, now: f64) -> bool {
        self.known.is_none() && self.believed(1.0, now).next().is_none()
    }

    /// When there will be room for an attempt of this cost.
    pub fn next_turn(&self, cost: f64, now: f64) -> f64 {
        let turns = self.believed(cost, now).map(|(bucket, cost)| bucket.room_at(cost));
        turns.filter(|turn| turn - now <= BELIEF).fold(self.paid_at, f64::max)
    }

    /// When the builder's limit has room.
    pub const fn known_turn(&self) -> f64 {
        self.paid_at
    }

    fn believed(&self, cost: f64, now: f64) -> impl Iterator<Item = (Bucket, f64)> {
        let all = self.buckets.into_iter().zip(self.believed_until).zip([1.0, cost]);
        all.filter_map(move |((bucket, until), cost)| Some((bucket.filter(|_| now < until)?, cost)))
    }

    /// `late` is how late a timer may be without delaying later turns.
    pub fn spend(&mut self, cost: f64, late: f64, now: f64) {
        if let Some((limit, period)) = self.known {
            self.paid_at = self.paid_at.max(now - late) + period * (cost / limit).min(1.0);
        }
        for (bucket, cost) in self.buckets.iter_mut().zip([1.0, cost]) {
            if let Some(bucket) = bucket {
                bucket.advance(now);
                bucket.level -= bucket.need(cost);
            }
        }
    }

    pub fn refused(&mut self, now: f64) {
        self.believed_until = [now + BELIEF; 2];
        for (_, repeats) in
            self.repeats.iter_mut().filter(|(_, repeats)| (1..STALE).contains(repeats))
        {
            *repeats = -5 * STALE;
        }
    }

    pub fn read(&mut self, serial: u64, cost: f64, seen: Allowances, since: &Since, now: f64) {
        let kinds = [(seen.requests, 1.0, since.requests), (seen.tokens, cost, since.cost)];
        let is_latest = serial > self.serial;
        self.serial = self.serial.max(serial);
        for (kind, (allowance, cost, sent)) in kinds.into_iter().enumerate() {
            let Some(allowance) = allowance else { continue };
            if allowance.remaining >= cost {
                self.believed_until[kind] = now + BELIEF;
            }
            if is_latest {
                let before = self.buckets[kind];
                // Real headers change when calls come sooner. Those that do not are stale.
                let (latest, repeats) = &mut self.repeats[kind];
                let is_repeat = latest.replace(allowance) == Some(allowance);
                *repeats = if is_repeat { (*repeats + 1).min(STALE) } else { 0.min(*repeats) };
                let haste = 4f64.powi(0.max(*repeats));
                let window = allowance.reset.as_secs_f64() / haste;
                let largest =
                    before.map_or(0.0, |bucket| bucket.limit).max(allowance.remaining + cost);
                let bucket = Bucket {
                    limit: allowance.limit.unwrap_or(largest),
                    level: allowance.remaining - sent,
                    at: now - since.seconds,
                    refill: allowance.refill().map(|rate| rate * haste),
                    reset_at: now + window,
                    window: before.map_or(0.0, |bucket| bucket.window / haste).max(window),
                };
                let is_of_use =
                    *repeats < STALE && (bucket.refill.is_some() || !allowance.is_gradual);
                self.buckets[kind] = (is_of_use && is_low(allowance, sent)).then_some(bucket);
            }
        }
    }
}

impl Bucket {
    /// A cost is an estimate, so one that seems larger than the limit is taken for a large part of it.
    fn need(&self, cost: f64) -> f64 {
        if cost > self.limit { self.limit / 2.0 } else { cost }
    }

    fn room_at(&self, cost: f64) -> f64 {
        let need = self.need(cost);
        match self.refill {
            // Room to spare costs no throughput, absorbs errors, and lets the headers show some.
            Some(rate) => {
                self.at + ((2.0 * need).min(f64::midpoint(need, self.limit)) - self.level) / rate
            }
            None if self.level >= need => 0.0,
            None => self.reset_at,
        }
    }

    fn advance(&mut self, now: f64) {
        if let Some(rate) = self.refill {
            (self.level, self.at) = ((self.level + (now - self.at) * rate).min(self.limit), now);
        } else if now + ROUNDING >= self.reset_at {
            (self.level, self.reset_at) = (self.limit, now + self.window);
        }
    }
}
