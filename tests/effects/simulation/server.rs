//! A payment server that collapses duplicates by key, and fails before and after its commit.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use retry_runtime::{Classify, Interrupted};
use tokio::time::sleep;

use crate::script::ms;

#[derive(Debug, thiserror::Error, Classify)]
pub enum Fault {
    #[error("connection refused")]
    #[classify(transient, not_applied)]
    Refused,
    #[error("too many requests")]
    #[classify(throttled, not_applied)]
    Throttled,
    #[error("card declined")]
    #[classify(deterministic, not_applied, expected)]
    Declined,
    #[error("connection reset")]
    #[classify(transient)]
    Reset,
    #[error("unreadable reply")]
    Garbled,
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

/// The server's side of one order.
pub struct Server {
    rng: RefCell<SmallRng>,
    keys: RefCell<HashSet<String>>,
    pub requests: Cell<u32>,
    pub charges: Cell<u32>,
}

impl Server {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: SmallRng::seed_from_u64(seed).into(),
            keys: RefCell::default(),
            requests: Cell::new(0),
            charges: Cell::new(0),
        }
    }

    pub fn draw(&self, below: u64) -> u64 {
        self.rng.borrow_mut().random_range(0..below)
    }

    pub async fn charge(&self, key: Option<&str>) -> Result<(), Fault> {
        self.requests.update(|requests| requests + 1);
        sleep(self.latency()).await;
        match self.draw(100) {
            0..15 => return Err(Fault::Refused),
            15..20 => return Err(Fault::Throttled),
            20..25 => return Err(Fault::Declined),
            25..35 => return Err(Fault::Reset),
            _ => {}
        }
        if key.is_none_or(|key| self.keys.borrow_mut().insert(key.to_owned())) {
            self.charges.update(|charges| charges + 1);
        }
        sleep(self.latency()).await;
        match self.draw(100) {
            0..25 => Err(Fault::Reset),
            25..30 => Err(Fault::Garbled),
            _ => Ok(()),
        }
    }

    /// Other work in the same attempt as a charge, such as updating the stock.
    pub async fn other_step(&self) -> Result<(), Fault> {
        sleep(self.latency()).await;
        if self.draw(3) == 0 { Err(Fault::Refused) } else { Ok(()) }
    }

    /// One in ten messages takes longer than any caller waits.
    fn latency(&self) -> Duration {
        ms(if self.draw(10) == 0 { 5000 } else { self.draw(40) })
    }
}
