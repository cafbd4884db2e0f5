//! The same request under each library. All of them use jitter, and start near one second.

use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use retry_runtime::{Classify, Upstream, retry};
use tokio_retry::strategy::{ExponentialBackoff, jitter};
use tower::{
    ServiceExt,
    retry::{
        Policy, Retry,
        budget::{Budget, TpsBudget},
    },
};

use crate::service::{Error, Service, run_batch};

pub trait Endpoint: Send + Sync + 'static {
    fn request(&self) -> impl Future<Output = Result<(), Error>> + Send;
}

impl Endpoint for Service {
    fn request(&self) -> impl Future<Output = Result<(), Error>> + Send {
        self.request()
    }
}

/// A library, and its number of retries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Upstream,
    Backon(usize),
    TokioRetry(usize),
    TowerBudget(usize),
}

impl Client {
    pub fn name(self) -> String {
        match self {
            Self::Upstream => "Upstream".into(),
            Self::Backon(retries) => format!("backon, {retries} retries"),
            Self::TokioRetry(retries) => format!("tokio-retry, {retries} retries"),
            Self::TowerBudget(retries) => format!("tower's budget, {retries} retries"),
        }
    }

    /// Sends a batch, and returns how many jobs were lost.
    pub async fn send(self, endpoint: &Arc<impl Endpoint>, workers: u32, jobs: u32) -> u32 {
        self.send_with(&Arc::default(), endpoint, workers, jobs).await
    }

    pub async fn send_with(
        self,
        memory: &Arc<Memory>,
        endpoint: &Arc<impl Endpoint>,
        workers: u32,
        jobs: u32,
    ) -> u32 {
        let (memory, endpoint) = (Arc::clone(memory), Arc::clone(endpoint));
        run_batch(workers, jobs, move || self.call(Arc::clone(&memory), Arc::clone(&endpoint)))
            .await
    }

    async fn call(self, memory: Arc<Memory>, endpoint: Arc<impl Endpoint>) -> Result<(), Error> {
        let request = || endpoint.request();
        match self {
            Self::Upstream => with_upstream(&memory.upstream, &*endpoint).await,
            Self::Backon(retries) => {
                request
                    .retry(ExponentialBuilder::new().with_jitter().with_max_times(retries))
                    .adjust(|error, wait| wait.map(|wait| wait.max(hint(error))))
                    .await
            }
            // It has no way to read a hint.
            Self::TokioRetry(retries) => tokio_retry::Retry::start(waits(retries), request).await,
            Self::TowerBudget(retries) => {
                let policy = Budgeted { memory, waits: waits(retries) };
                Retry::new(policy, tower::service_fn(|()| request())).oneshot(()).await
            }
        }
    }
}

/// What a client's calls share.
pub struct Memory {
    upstream: Upstream,
    budget: TpsBudget,
}

impl Default for Memory {
    fn default() -> Self {
        Self { upstream: Upstream::new("bench"), budget: TpsBudget::default() }
    }
}

#[retry(effect = "pure", upstream = upstream)]
async fn with_upstream(upstream: &Upstream, endpoint: &impl Endpoint) -> Result<(), Error> {
    endpoint.request().await
}

fn hint(error: &Error) -> Duration {
    error.classify().retry_after().unwrap_or_default()
}

fn waits(retries: usize) -> impl Iterator<Item = Duration> + Clone {
    let doubling = ExponentialBackoff::from_millis(2).factor(1000);
    doubling.max_delay(Duration::from_secs(120)).map(jitter).take(retries)
}

#[derive(Clone)]
struct Budgeted<I> {
    memory: Arc<Memory>,
    waits: I,
}

impl<I: Iterator<Item = Duration>> Policy<(), (), Error> for Budgeted<I> {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, (): &mut (), result: &mut Result<(), Error>) -> Option<Self::Future> {
        let Err(error) = result else {
            self.memory.budget.deposit();
            return None;
        };
        let wait = self.waits.next()?.max(hint(error));
        self.memory.budget.withdraw().then(|| tokio::time::sleep(wait))
    }

    fn clone_request(&mut self, (): &()) -> Option<()> {
        Some(())
    }
}
