//! A provider that answers as it is told.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use retry_runtime::{Classify, Interrupted, Upstream, Verdict, retry};
use tokio::time::{Instant, sleep};

pub const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const HANG: Duration = Duration::from_secs(86_400);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0:?}")]
    Answer(Verdict),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl Classify for Error {
    fn classify(&self) -> Verdict {
        match self {
            Self::Answer(verdict) => verdict.clone(),
            Self::Interrupted(why) => why.classify(),
        }
    }
}

/// From a request's number, how long it takes and how it fails.
type Plan = Box<dyn FnMut(usize) -> (Duration, Option<Verdict>) + Send>;

pub struct Provider {
    pub name: &'static str,
    pub upstream: Upstream,
    plan: Mutex<Plan>,
    requests: AtomicUsize,
}

impl Provider {
    pub fn new(
        name: &'static str,
        plan: impl FnMut(usize) -> (Duration, Option<Verdict>) + Send + 'static,
    ) -> Self {
        Self {
            name,
            upstream: Upstream::new(name),
            plan: Mutex::new(Box::new(plan)),
            requests: 0.into(),
        }
    }

    pub fn working(name: &'static str) -> Self {
        Self::new(name, |_| (millis(100), None))
    }

    pub fn failing(verdict: Verdict) -> Self {
        Self::new("failing", move |_| (millis(100), Some(verdict.clone())))
    }

    pub fn becomes(&self, failure: Option<Verdict>) {
        *self.plan.lock().unwrap() = Box::new(move |_| (millis(100), failure.clone()));
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Relaxed)
    }

    pub async fn request(&self) -> Result<&'static str, Error> {
        let (takes, failure) = self.plan.lock().unwrap()(self.requests.fetch_add(1, Relaxed));
        sleep(takes).await;
        failure.map_or(Ok(self.name), |verdict| Err(Error::Answer(verdict)))
    }

    #[retry(effect = "pure", timeout = "10s", upstream = self.upstream)]
    pub async fn ask(&self) -> Result<&'static str, Error> {
        self.request().await
    }

    #[retry(effect = "at_most_once", upstream = self.upstream)]
    pub async fn charge(&self) -> Result<&'static str, Error> {
        self.request().await
    }
}

pub async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let start = Instant::now();
    (work.await, start.elapsed())
}

pub fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort();
    times[times.len() * percent / 100]
}
