//! Calls that arrive on their own schedule, and are of no use after two seconds.

use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use retry_runtime::{Interrupted, Upstream, Verdict, retry};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    service::Error,
    weather::{Client, Limit, Sky, Weather, shared},
};

const DEADLINE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    pub limit: f64,
    pub burst: f64,
    /// Whether the limit answers 429, or else 503.
    pub throttles: bool,
    pub arrivals: f64,
    /// How many calls arrive at a time.
    pub clump: u32,
    pub seconds: f64,
    pub latency: Duration,
    /// Jobs with no deadline, all waiting from the start.
    pub backlog: u32,
    /// The share of requests that get a 503 whatever happens.
    pub noise: f64,
    pub seed: u64,
}

#[derive(Debug)]
pub struct Served {
    pub calls: u32,
    pub in_time: u32,
    /// Of the backlog, by the time that the calls have stopped arriving.
    pub jobs_done: u32,
    pub refused: u32,
}

#[retry(deadline = DEADLINE, upstream = upstream, effect = "pure")]
async fn urgent(upstream: &Upstream, sky: &Sky) -> Result<(), Error> {
    sky.request(0).await
}

#[retry(deadline = DEADLINE, effect = "pure")]
async fn plain(sky: &Sky) -> Result<(), Error> {
    sky.request(0).await
}

async fn call(client: Client, upstream: Arc<Upstream>, sky: Arc<Sky>, is_urgent: bool) -> bool {
    let backon =
        (|| sky.request(0)).retry(ExponentialBuilder::new().with_jitter().with_max_times(10));
    let done = match (client, is_urgent) {
        (Client::Upstream, true) => urgent(&upstream, &sky).await,
        (Client::Upstream, false) => shared(&upstream, &sky, 0).await,
        (Client::Plain, true) => plain(&sky).await,
        (_, true) => timeout(DEADLINE, backon).await.unwrap_or(Err(Interrupted::Deadline.into())),
        (_, false) => backon.await,
    };
    done.is_ok()
}

impl Traffic {
    pub async fn send(self, client: Client) -> Served {
        retry_runtime::__private::seed_jitter(self.seed);
        let limit = Some(Limit {
            per_second: self.limit,
            burst: self.burst,
            refusal: if self.throttles { Verdict::throttled() } else { Verdict::transient() },
        });
        let refusal_latency = Duration::from_millis(10);
        let sky = Sky::new(Weather {
            latency: self.latency,
            refusal_latency,
            limit,
            noise: Some((self.noise, Verdict::transient())),
            seed: self.seed,
            ..Weather::default()
        });
        let (upstream, mut rng) =
            (Arc::new(Upstream::new("api")), SmallRng::seed_from_u64(self.seed + 1));
        let call = |is_urgent| call(client, Arc::clone(&upstream), Arc::clone(&sky), is_urgent);
        let mut jobs: JoinSet<_> = (0..self.backlog).map(|_| call(false)).collect();
        let (mut calls, mut due) = (JoinSet::new(), 0.0);
        while due < self.seconds {
            due -= rng.random::<f64>().ln() * f64::from(self.clump) / self.arrivals;
            if due > sky.now() {
                sleep(Duration::from_secs_f64(due - sky.now())).await;
            }
            calls.extend((0..self.clump).map(|_| call(true)));
        }
        let jobs_done = std::iter::from_fn(|| jobs.try_join_next()).flatten().map(u32::from).sum();
        let calls = calls.join_all().await;
        Served {
            calls: calls.len() as u32,
            in_time: calls.into_iter().map(u32::from).sum(),
            jobs_done,
            refused: sky.wasted.load(std::sync::atomic::Ordering::Relaxed),
        }
    }
}
