use std::{sync::Mutex, time::Duration};

use retry_runtime::{Interrupted, Outcome, Upstream, Verdict, WaitingFor, observe, retry};
use tokio::time::{Instant, sleep};

use crate::service::Error;

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn hint(wait: Duration) -> Verdict {
    Verdict::throttled().with_retry_after(wait)
}

/// Answers each request from a list, and notes when it came.
pub struct Script {
    failures: Vec<Verdict>,
    repeats: bool,
    latency: Duration,
    requests: Mutex<Vec<Instant>>,
}

impl Script {
    /// Fails with each of these, and then succeeds.
    pub fn failing(failures: impl IntoIterator<Item = Verdict>) -> Self {
        let failures = failures.into_iter().collect();
        Self { failures, repeats: false, latency: Duration::ZERO, requests: Mutex::default() }
    }

    pub fn ok() -> Self {
        Self::failing([])
    }

    pub fn always(failure: Verdict) -> Self {
        Self { repeats: true, ..Self::failing([failure]) }
    }

    pub fn taking(self, latency: Duration) -> Self {
        Self { latency, ..self }
    }

    pub fn answer(&self) -> Result<(), Error> {
        let mut requests = self.requests.lock().unwrap();
        let failure = self.failures.get(if self.repeats { 0 } else { requests.len() });
        requests.push(Instant::now());
        failure.map_or(Ok(()), |verdict| Err(Error::Answer(verdict.clone())))
    }

    pub async fn request(&self) -> Result<(), Error> {
        let answer = self.answer();
        if !self.latency.is_zero() {
            sleep(self.latency).await;
        }
        answer
    }

    pub fn count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    pub fn times(&self, since: Instant) -> Vec<Duration> {
        self.requests.lock().unwrap().iter().map(|at| *at - since).collect()
    }
}

#[retry(effect = "pure", upstream = upstream)]
pub async fn call(upstream: &Upstream, script: &Script) -> Result<(), Error> {
    script.request().await
}

#[retry(transient = 0, effect = "pure", upstream = upstream)]
pub async fn call_once(upstream: &Upstream, script: &Script) -> Result<(), Error> {
    script.request().await
}

/// Makes `count` calls, one after another, and returns how many succeeded.
pub async fn calls(upstream: &Upstream, script: &Script, count: usize) -> usize {
    let mut succeeded = 0;
    for _ in 0..count {
        succeeded += usize::from(call(upstream, script).await.is_ok());
    }
    succeeded
}

/// Fails calls with `verdict` until one of them has been a probe.
pub async fn hold_for(upstream: &Upstream, verdict: Verdict) {
    let script = Script::always(verdict);
    while upstream.waiting_for() != Some(WaitingFor::Recovery) {
        assert!(call_once(upstream, &script).await.is_err() && script.count() < 20);
    }
    assert!(call_once(upstream, &script).await.is_err());
}

pub async fn outcome(call: impl Future<Output = Result<(), Error>>) -> Outcome {
    observe(call).await.1.last().expect("a record").outcome()
}

pub fn interruption(result: Result<(), Error>) -> Option<Interrupted> {
    match result {
        Err(Error::Interrupted(interrupted)) => Some(interrupted),
        _ => None,
    }
}
