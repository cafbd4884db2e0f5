//! A simulated service with a rate limit, and a pool of workers to send it a batch.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use retry_runtime::{Classify, Interrupted, Verdict};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the service answered {0:?}")]
    Answer(Verdict),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl Classify for Error {
    fn classify(&self) -> Verdict {
        match self {
            Self::Answer(verdict) => verdict.clone(),
            Self::Interrupted(interrupted) => interrupted.classify(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A token bucket that holds one second's worth.
    Bucket,
    /// A quota for each minute.
    Window,
    /// A bucket whose rate halves after 70 s, and doubles again after 140 s.
    Shifting,
}

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub shape: Shape,
    pub per_second: u32,
    pub latency: Duration,
    pub refusal_latency: Duration,
    /// Whether refusals carry a `Retry-After`, in whole seconds.
    pub hints: bool,
}

/// The requests of one second.
#[derive(Clone, Copy, Default)]
pub struct Second {
    pub sent: u32,
    pub refused: u32,
}

pub struct Service {
    limit: Limit,
    started: Instant,
    /// The tokens left, and when they were counted.
    tokens: Mutex<(f64, f64)>,
    seconds: Mutex<Vec<Second>>,
}

impl Service {
    pub fn new(limit: Limit) -> Arc<Self> {
        let tokens = Mutex::new((f64::INFINITY, 0.0));
        Arc::new(Self { limit, started: Instant::now(), tokens, seconds: Mutex::default() })
    }

    pub async fn request(&self) -> Result<(), Error> {
        let Err(wait) = self.take_token() else {
            sleep(self.limit.latency).await;
            return Ok(());
        };
        sleep(self.limit.refusal_latency).await;
        let hint = Duration::from_secs_f64(wait.as_secs_f64().ceil());
        let verdict = Verdict::throttled();
        Err(Error::Answer(if self.limit.hints { verdict.with_retry_after(hint) } else { verdict }))
    }

    /// Takes a token, or says how long it is until the next.
    pub fn take_token(&self) -> Result<(), Duration> {
        let now = self.started.elapsed().as_secs_f64();
        let is_halved = self.limit.shape == Shape::Shifting && (70.0..140.0).contains(&now);
        let rate = f64::from(self.limit.per_second) / if is_halved { 2.0 } else { 1.0 };
        let (tokens, counted) = &mut *self.tokens.lock().unwrap();
        let wait = if self.limit.shape == Shape::Window {
            let opened = now - now % 60.0;
            *tokens = if *counted < opened { rate * 60.0 } else { tokens.min(rate * 60.0) };
            opened + 60.0 - now
        } else {
            *tokens = (*tokens + (now - *counted) * rate).min(rate);
            (1.0 - *tokens) / rate
        };
        *counted = now;
        let is_refused = *tokens < 1.0 - 1e-9;

        let mut seconds = self.seconds.lock().unwrap();
        seconds.resize(now as usize + 1, Second::default());
        seconds[now as usize].sent += 1;
        seconds[now as usize].refused += u32::from(is_refused);
        if is_refused {
            return Err(Duration::from_secs_f64(wait));
        }
        *tokens -= 1.0;
        Ok(())
    }

    pub fn seconds(&self) -> Vec<Second> {
        self.seconds.lock().unwrap().clone()
    }

    pub fn refused(&self) -> u32 {
        self.seconds().iter().map(|second| second.refused).sum()
    }
}

/// Has `workers` tasks do `job` until it has been done `jobs` times. Returns how many failed.
pub async fn run_batch<F>(
    workers: u32,
    jobs: u32,
    job: impl Fn() -> F + Send + Sync + 'static,
) -> u32
where
    F: Future<Output = Result<(), Error>> + Send,
{
    let shared = Arc::new((job, AtomicU32::new(0)));
    let worker = |_| {
        let shared = Arc::clone(&shared);
        async move {
            let (job, taken) = &*shared;
            let mut lost = 0;
            while taken.fetch_add(1, Relaxed) < jobs {
                lost += u32::from(job().await.is_err());
            }
            lost
        }
    };
    (0..workers).map(worker).collect::<JoinSet<_>>().join_all().await.into_iter().sum()
}

/// The time taken by workers who know just when the service will accept, and are never refused.
pub async fn ideal_time(limit: Limit, workers: u32, jobs: u32) -> Duration {
    let shared = Arc::new((Service::new(limit), tokio::sync::Mutex::new(())));
    let started = Instant::now();
    let job = move || {
        let shared = Arc::clone(&shared);
        async move {
            let (service, line) = &*shared;
            let turn = line.lock().await;
            while let Err(wait) = service.take_token() {
                sleep(wait).await;
            }
            drop(turn);
            sleep(limit.latency).await;
            Ok(())
        }
    };
    run_batch(workers, jobs, job).await;
    started.elapsed()
}
