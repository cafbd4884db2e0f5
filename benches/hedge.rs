//! `hedge` beside tower's, and `failover` beside a fallback written by hand: `cargo bench --bench hedge`.
//!
//! The services are simulated, on a paused clock. `SEED` chooses the latencies.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{StreamExt, future::poll_fn, stream};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use retry_runtime::{ClassifyExt, Upstream, Verdict, failover, retry};
use tokio::time::{Instant, sleep, timeout};
use tower::{Service, hedge};

const CALLS: usize = 20_000;
const WORKERS: usize = 50;
const MEDIAN: Duration = Duration::from_millis(100);
/// A call that takes longer is lost.
const PATIENCE: Duration = Duration::from_secs(300);

struct Model {
    upstream: Upstream,
    random: Mutex<SmallRng>,
    requests: AtomicUsize,
    /// Of the logarithm of the latency.
    deviation: f64,
    /// How many times slower 2% of the requests are.
    straggle: f64,
    failure: Option<Verdict>,
}

impl Model {
    fn new(deviation: f64, straggle: f64, failure: Option<Verdict>) -> Arc<Self> {
        let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().expect("a number"));
        let (upstream, random) = (Upstream::new("model"), SmallRng::seed_from_u64(seed).into());
        Arc::new(Self { upstream, random, requests: 0.into(), deviation, straggle, failure })
    }

    fn latency(&self) -> Duration {
        let mut random = self.random.lock().unwrap();
        let normal = (0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0;
        let straggle = if random.random_bool(0.02) { self.straggle } else { 1.0 };
        MEDIAN.mul_f64((normal * self.deviation).exp() * straggle)
    }

    async fn request(&self) -> anyhow::Result<()> {
        self.requests.fetch_add(1, Relaxed);
        sleep(self.latency()).await;
        let Some(verdict) = &self.failure else { return Ok(()) };
        Ok(Err(io::Error::other("refused")).classify_as(verdict.clone())?)
    }

    #[retry(effect = "pure", hedge = "auto", upstream = self.upstream)]
    async fn hedged(&self) -> anyhow::Result<()> {
        self.request().await
    }

    #[retry(effect = "pure", upstream = self.upstream)]
    async fn ask(&self) -> anyhow::Result<()> {
        self.request().await
    }

    /// Four attempts, whatever the failure.
    async fn naive(&self) -> anyhow::Result<()> {
        for wait in [500, 1000, 2000] {
            if self.request().await.is_ok() {
                return Ok(());
            }
            sleep(Duration::from_millis(wait)).await;
        }
        self.request().await
    }
}

#[derive(Clone)]
struct Always;

impl hedge::Policy<()> for Always {
    fn clone_request(&self, (): &()) -> Option<()> {
        Some(())
    }

    fn can_retry(&self, (): &()) -> bool {
        true
    }
}

/// Prints the latencies of a batch, the calls that it lost, and `model`'s requests beyond `needed`.
async fn row(name: &str, model: &Model, needed: usize, call: impl AsyncFn() -> bool) {
    let timed = |_| async {
        let start = Instant::now();
        (timeout(PATIENCE, call()).await == Ok(true), start.elapsed())
    };
    let ended: Vec<_> = stream::iter(0..CALLS).map(timed).buffer_unordered(WORKERS).collect().await;
    let lost = ended.iter().filter(|(is_served, _)| !is_served).count();
    let mut times: Vec<_> = ended.iter().map(|(_, took)| took.as_millis()).collect();
    times.sort_unstable();
    let [p95, p99] = [95, 99].map(|percent| times[CALLS * percent / 100]);
    let extra = 100.0 * (model.requests.load(Relaxed) - needed) as f64 / CALLS as f64;
    println!("| {name} | {lost} | {p95} | {p99} | {extra:.1}% |");
}

async fn hedges(weather: &str, deviation: f64, straggle: f64) {
    let new = || Model::new(deviation, straggle, None);
    let model = new();
    row(&format!("{weather} | no hedge"), &model, CALLS, async || model.ask().await.is_ok()).await;
    for percentile in [0.9, 0.95, 0.97] {
        let model = new();
        let shared = Arc::clone(&model);
        let service = tower::service_fn(move |()| {
            let model = Arc::clone(&shared);
            async move { model.request().await }
        });
        let hedge =
            Mutex::new(hedge::Hedge::new(service, Always, 100, percentile, Duration::from_secs(2)));
        let call = async || {
            poll_fn(|cx| hedge.lock().unwrap().poll_ready(cx)).await.unwrap();
            let response = hedge.lock().unwrap().call(());
            response.await.is_ok()
        };
        row(&format!("{weather} | tower, at {percentile}"), &model, CALLS, call).await;
    }
    let model = new();
    row(&format!("{weather} | `hedge = \"auto\"`"), &model, CALLS, async || {
        model.hedged().await.is_ok()
    })
    .await;
}

async fn failovers(weather: &str, failure: Verdict) {
    let new = || (Model::new(0.25, 1.0, Some(failure.clone())), Model::new(0.25, 1.0, None));
    let (primary, spare) = new();
    let call = async || primary.naive().await.is_ok() || spare.naive().await.is_ok();
    row(&format!("{weather} | four attempts, then the spare"), &primary, 0, call).await;
    let (primary, spare) = new();
    let call = async || primary.request().await.is_ok() || spare.request().await.is_ok();
    row(&format!("{weather} | one attempt, then the spare"), &primary, 0, call).await;
    let (primary, spare) = new();
    let call = async || failover([primary.ask(), spare.ask()]).await.is_ok();
    row(&format!("{weather} | `failover`"), &primary, 0, call).await;
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    let rule = "|---|---|--:|--:|--:|--:|";
    println!(
        "| 2% of requests | Client | Lost | 95th percentile, ms | 99th | Extra requests |\n{rule}"
    );
    hedges("20 times slower", 0.25, 20.0).await;
    hedges("hang", 0.25, 1e6).await;
    hedges("as the rest", 0.25, 1.0).await;
    hedges("20 times slower, and all vary widely", 0.6, 20.0).await;

    println!(
        "\n| The primary | Client | Lost | 95th percentile, ms | 99th | Requests to it |\n{rule}"
    );
    let spare = Model::new(0.25, 1.0, None);
    row("none | the spare alone", &spare, CALLS, async || spare.ask().await.is_ok()).await;
    failovers("has spent its quota", Verdict::deterministic().with_tag("quota")).await;
    failovers("answers 503", Verdict::transient()).await;
}
