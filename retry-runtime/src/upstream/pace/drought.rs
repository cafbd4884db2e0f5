//! A stretch of time in which the service accepted nothing.

use crate::upstream::caller::Sent;

pub(super) struct Drought {
    since: f64,
    until: f64,
    /// The serials that it spans.
    first: u64,
    last: u64,
    refusals: u32,
    /// Refusals of attempts after `first`, and the most attempts ever left without one.
    refused: u64,
    most_unrefused: u64,
}

impl Drought {
    pub(super) fn new(refused: Option<Sent>, latest_serial: u64, now: f64) -> Self {
        let serial = refused.map_or(latest_serial, |sent| sent.serial);
        Self {
            since: now,
            until: now,
            first: serial,
            last: serial,
            refusals: 0,
            refused: 0,
            most_unrefused: 0,
        }
    }

    pub(super) fn refused(&mut self, sent: Option<Sent>, now: f64) {
        self.until = now;
        let Some(sent) = sent else { return };
        self.refusals = self.refusals.saturating_add(1);
        if sent.serial > self.first {
            self.refused += 1;
            self.last = self.last.max(sent.serial);
            // An attempt that later refusals overtook is being worked on, however long that takes.
            let unrefused = (self.last - self.first).saturating_sub(self.refused);
            if unrefused > self.most_unrefused {
                (self.most_unrefused, self.since, self.refusals) = (unrefused, now, 1);
            }
        }
    }

    pub(super) fn is_ended_by(&self, accepted: Sent) -> bool {
        accepted.serial > self.first
    }

    pub(super) fn length(&self) -> f64 {
        self.until - self.since
    }

    pub(super) fn refusals(&self) -> u32 {
        self.refusals
    }

    pub(super) fn has_lasted(&self, patience: f64, latest_serial: u64) -> bool {
        self.length() >= patience && self.last == latest_serial
    }
}
