//! A service that fails as it is told to, and remembers when it was called.

use std::{collections::VecDeque, sync::Mutex, time::Duration};

use retry_runtime::{Classify, Interrupted, Verdict};
use tokio::time::Instant;

/// The failure of one attempt, which knows its number so that tests can tell which one came back.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("attempt {0} failed")]
    Attempt(usize, Verdict),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl Error {
    pub fn attempt(&self) -> usize {
        match self {
            Self::Attempt(number, _) => *number,
            Self::Interrupted(interrupted) => {
                panic!("expected a real failure, got {interrupted:?}")
            }
        }
    }
}

impl Classify for Error {
    fn classify(&self) -> Verdict {
        match self {
            Self::Attempt(_, verdict) => verdict.clone(),
            Self::Interrupted(interrupted) => interrupted.classify(),
        }
    }
}

/// The number of the attempt that succeeded, or a failure.
pub type Reply = Result<usize, Error>;

pub struct Script {
    /// A key for functions whose key does not matter.
    #[allow(dead_code, reason = "not every test binary has such a function")]
    pub id: u8,
    failures: Mutex<VecDeque<Verdict>>,
    calls: Mutex<Vec<(Instant, String)>>,
}

impl Script {
    /// Fails with each verdict in turn, and then succeeds.
    pub fn new(failures: impl IntoIterator<Item = Verdict>) -> Self {
        Self {
            id: 7,
            failures: Mutex::new(failures.into_iter().collect()),
            calls: Mutex::default(),
        }
    }

    pub fn transient(failures: usize) -> Self {
        Self::new(vec![Verdict::transient(); failures])
    }

    pub fn call(&self) -> Reply {
        self.send("")
    }

    pub fn send(&self, request: impl ToString) -> Reply {
        let mut calls = self.calls.lock().unwrap();
        calls.push((Instant::now(), request.to_string()));
        match self.failures.lock().unwrap().pop_front() {
            Some(verdict) => Err(Error::Attempt(calls.len(), verdict)),
            None => Ok(calls.len()),
        }
    }

    pub fn requests(&self) -> Vec<String> {
        self.calls.lock().unwrap().iter().map(|(_, request)| request.clone()).collect()
    }

    pub fn calls(&self) -> usize {
        self.calls.lock().unwrap().len()
    }

    pub fn waits(&self) -> Vec<Duration> {
        self.calls.lock().unwrap().windows(2).map(|pair| pair[1].0 - pair[0].0).collect()
    }
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn hinted(wait: Duration) -> Verdict {
    Verdict::throttled().with_retry_after(wait)
}
