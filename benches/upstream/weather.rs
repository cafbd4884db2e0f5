//! A simulated service with outages, limits, noise and bad jobs, in any mixture.

use std::{
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use backon::{ExponentialBuilder, Retryable};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use retry_runtime::{Classify, Upstream, Verdict, retry};
use tokio::time::{Instant, sleep};

use crate::service::{Error, run_batch};

#[derive(Clone, Debug, Default)]
pub struct Weather {
    pub workers: u32,
    pub jobs: u32,
    pub latency: Duration,
    pub refusal_latency: Duration,
    /// Seconds in which every request gets a 503.
    pub outage: Range<f64>,
    /// The outage comes again after each such period.
    pub period: Option<f64>,
    pub limit: Option<Limit>,
    /// The share of requests that fail whatever happens, and how.
    pub noise: Option<(f64, Verdict)>,
    /// Jobs that always fail, as a range and a step, and how.
    pub bad: Option<(Range<u32>, u32, Verdict)>,
    /// Jobs cost from 1 to this many times 100 tokens, and say so. Otherwise each costs 1.
    pub spread: Option<f64>,
    pub seed: u64,
}

/// A token bucket.
#[derive(Clone, Debug)]
pub struct Limit {
    pub per_second: f64,
    pub burst: f64,
    pub refusal: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    /// Workers who know when the service will accept.
    Ideal,
    Upstream,
    Plain,
    Backon,
}

#[derive(Clone, Copy, Debug)]
pub struct Tally {
    /// Not counting the bad jobs.
    pub lost: u32,
    pub seconds: f64,
    pub wasted: u32,
}

pub struct Sky {
    weather: Weather,
    started: Instant,
    /// The tokens left, and when they were counted.
    tokens: Mutex<(f64, f64)>,
    rng: Mutex<SmallRng>,
    turn: tokio::sync::Mutex<()>,
    pub wasted: AtomicU32,
}

impl Weather {
    pub fn is_bad(&self, job: u32) -> bool {
        self.bad
            .as_ref()
            .is_some_and(|(jobs, step, _)| jobs.contains(&job) && job.is_multiple_of(*step))
    }

    pub fn cost(&self, job: u32) -> f64 {
        let draw = || SmallRng::seed_from_u64(self.seed << 32 | u64::from(job)).random::<f64>();
        self.spread.map_or(1.0, |spread| 100.0 * spread.powf(draw()))
    }

    /// Sends the batch from `processes` that share nothing but the service.
    pub async fn send(&self, client: Client, processes: u32) -> Tally {
        retry_runtime::__private::seed_jitter(self.seed);
        let upstreams: Vec<_> =
            (0..processes).map(|_| Arc::new(Upstream::new("weather"))).collect();
        let (sky, next) = (Sky::new(self.clone()), Arc::new(AtomicU32::new(0)));
        let process = |upstream: Arc<Upstream>| {
            let (sky, next) = (Arc::clone(&sky), Arc::clone(&next));
            run_batch(self.workers / processes, self.jobs / processes, move || {
                let (sky, upstream, job) =
                    (sky.clone(), upstream.clone(), next.fetch_add(1, Relaxed));
                async move {
                    let done = client.call(&upstream, &sky, job).await;
                    if sky.weather.is_bad(job) { Ok(()) } else { done }
                }
            })
        };
        let lost = futures::future::join_all(upstreams.into_iter().map(process)).await;
        Tally { lost: lost.into_iter().sum(), seconds: sky.now(), wasted: sky.wasted.load(Relaxed) }
    }
}

impl Client {
    async fn call(self, upstream: &Upstream, sky: &Sky, job: u32) -> Result<(), Error> {
        match self {
            Self::Ideal => sky.foresee(job).await,
            Self::Upstream if sky.weather.spread.is_some() => costed(upstream, sky, job).await,
            Self::Upstream => shared(upstream, sky, job).await,
            Self::Plain => plain(sky, job).await,
            Self::Backon => {
                let hint = |error: &Error| error.classify().retry_after().unwrap_or_default();
                (|| sky.request(job))
                    .retry(ExponentialBuilder::new().with_jitter().with_max_times(10))
                    .when(|error| hint(error) <= Duration::from_secs(120))
                    .adjust(|error, wait| wait.map(|wait| wait.max(hint(error))))
                    .await
            }
        }
    }
}

#[retry(effect = "pure")]
async fn plain(sky: &Sky, job: u32) -> Result<(), Error> {
    sky.request(job).await
}

#[retry(upstream = upstream, effect = "pure")]
pub async fn shared(upstream: &Upstream, sky: &Sky, job: u32) -> Result<(), Error> {
    sky.request(job).await
}

#[retry(upstream = upstream, cost = sky.weather.cost(job), effect = "pure")]
async fn costed(upstream: &Upstream, sky: &Sky, job: u32) -> Result<(), Error> {
    sky.request(job).await
}

impl Sky {
    pub fn new(weather: Weather) -> Arc<Self> {
        Arc::new(Self {
            started: Instant::now(),
            tokens: Mutex::new((f64::INFINITY, 0.0)),
            rng: SmallRng::seed_from_u64(weather.seed).into(),
            turn: tokio::sync::Mutex::new(()),
            wasted: AtomicU32::new(0),
            weather,
        })
    }

    pub fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// The seconds that are left of the outage, if there is one now.
    fn outage_left(&self) -> Option<f64> {
        let Weather { outage, period, .. } = &self.weather;
        let now = self.now() % period.unwrap_or(f64::INFINITY);
        outage.contains(&now).then_some(outage.end - now)
    }

    pub async fn request(&self, job: u32) -> Result<(), Error> {
        let Weather { limit, noise, bad, latency, refusal_latency, .. } = &self.weather;
        let is_unlucky =
            |(share, _): &&(f64, Verdict)| self.rng.lock().unwrap().random_bool(*share);
        let failure = (self.outage_left().map(|_| Verdict::transient()))
            .or_else(|| bad.clone().filter(|_| self.weather.is_bad(job)).map(|bad| bad.2))
            .or_else(|| noise.as_ref().filter(is_unlucky).map(|noise| noise.1.clone()))
            .or_else(|| limit.clone().filter(|_| self.take(job).is_err()).map(|it| it.refusal));
        self.wasted.fetch_add(failure.is_some().into(), Relaxed);
        let spread = self.rng.lock().unwrap().random_range(0.8..1.2);
        sleep(if failure.is_some() { refusal_latency } else { latency }.mul_f64(spread)).await;
        failure.map_or(Ok(()), |verdict| Err(Error::Answer(verdict)))
    }

    /// Takes a job's tokens, or gives the seconds until there will be enough.
    fn take(&self, job: u32) -> Result<(), f64> {
        let Some(Limit { per_second, burst, .. }) = self.weather.limit else { return Ok(()) };
        let (now, cost) = (self.now(), self.weather.cost(job));
        let (tokens, counted) = &mut *self.tokens.lock().unwrap();
        (*tokens, *counted) = ((*tokens + (now - *counted) * per_second).min(burst), now);
        if *tokens < cost - 1e-9 {
            return Err((cost - *tokens) / per_second);
        }
        *tokens -= cost;
        Ok(())
    }

    async fn foresee(&self, job: u32) -> Result<(), Error> {
        let turn = self.turn.lock().await;
        while let Err(wait) = self.outage_left().map_or_else(|| self.take(job), Err) {
            sleep(Duration::from_secs_f64(wait.max(1e-6))).await;
        }
        drop(turn);
        sleep(self.weather.latency).await;
        Ok(())
    }
}
