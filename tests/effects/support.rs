//! Failures, and ways to read how a call ended.

use std::time::Duration;

use retry_runtime::{Interrupted, Outcome, Record, Verdict, observe};
use tokio::time::{Instant, sleep};

use crate::script::{Error, Reply, Script};

/// A transient failure that may have applied.
pub fn lost() -> Verdict {
    Verdict::transient().with_tag("lost")
}

/// A transient failure that proves nothing was applied.
pub fn refused() -> Verdict {
    Verdict::transient().with_tag("refused").not_applied()
}

pub fn down() -> Script {
    Script::new(vec![lost(); 100])
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Sends a request whose reply takes as many seconds as `delays` has for it, if any.
pub async fn slowly(script: &Script, delays: &[u64]) -> Reply {
    let reply = script.call();
    if let Some(&delay) = delays.get(script.calls() - 1).filter(|delay| **delay > 0) {
        sleep(secs(delay)).await;
    }
    reply
}

pub fn outcomes(records: &[Record]) -> Vec<Outcome> {
    records.iter().map(Record::outcome).collect()
}

/// A failed call that left exactly one record.
pub struct Ending {
    pub error: Error,
    pub record: Record,
    pub took: Duration,
}

impl Ending {
    pub async fn of(call: impl Future<Output = Reply>) -> Self {
        let start = Instant::now();
        let (result, records) = observe(call).await;
        let [record] = records.try_into().unwrap();
        Self { error: result.unwrap_err(), record, took: start.elapsed() }
    }

    #[track_caller]
    pub fn by_attempt(self, attempt: usize, outcome: Outcome) -> Self {
        assert_eq!((self.error.attempt(), self.record.outcome()), (attempt, outcome));
        self
    }

    #[track_caller]
    pub fn interrupted(self, why: Interrupted, outcome: Outcome) -> Self {
        assert_eq!((&self.error, self.record.outcome()), (&why.into(), outcome));
        self
    }

    #[track_caller]
    pub fn after(self, attempts: u32, seconds: u64) -> Self {
        assert_eq!((self.record.attempt_count(), self.took), (attempts, secs(seconds)));
        self
    }

    #[track_caller]
    pub fn in_doubt(self) -> Self {
        self.flagged(true, true)
    }

    #[track_caller]
    pub fn reviewed(self) -> Self {
        self.flagged(false, true)
    }

    #[track_caller]
    pub fn unreviewed(self) -> Self {
        self.flagged(false, false)
    }

    #[track_caller]
    fn flagged(self, in_doubt: bool, needs_review: bool) -> Self {
        assert_eq!((self.record.in_doubt(), self.record.needs_review()), (in_doubt, needs_review));
        self
    }
}

pub fn reviewed(records: &[Record]) -> usize {
    records.iter().filter(|record| record.needs_review()).count()
}
