//! A cheap model that falls back to a strong one when its answer is invalid or it is out of service.
//!
//! Run it with `cargo run --example fallback`.

use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use retry_runtime::{ClassifyExt, Upstream, Verdict, failover, json, retry};

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Invoice {
    cents: u64,
}

/// Each model has an upstream, so that one whose calls all fail is passed over.
#[retry(base_delay = "20ms", effect = "pure", upstream = model.upstream)]
async fn extract(model: &Model, text: &str) -> anyhow::Result<Invoice> {
    Ok(json::parse(model.ask(text).await?)?)
}

/// The list is made at run time. For calls of different functions, put each in a `Box::pin`.
async fn read_invoice(models: &[Model], text: &str) -> anyhow::Result<Invoice> {
    failover(models.iter().map(|model| extract(model, text))).await
}

/// Stands in for a provider.
struct Model {
    upstream: Upstream,
    reads_words: bool,
    has_quota: bool,
    requests: AtomicUsize,
}

impl Model {
    const fn new(name: &'static str, reads_words: bool, has_quota: bool) -> Self {
        Self {
            upstream: Upstream::new(name),
            reads_words,
            has_quota,
            requests: AtomicUsize::new(0),
        }
    }

    async fn ask(&self, text: &str) -> anyhow::Result<&'static str> {
        self.requests.fetch_add(1, Relaxed);
        if !self.has_quota {
            let spent = Verdict::deterministic().with_tag("quota");
            Err(io::Error::other("the quota is spent")).classify_as(spent)?
        }
        let can_read = self.reads_words || text.contains("12");
        Ok(if can_read { r#"{"cents": 1200}"# } else { r#"{"cents": "twelve dollars"}"# })
    }
}

/// The requests that the cheap and the strong model get for 30 invoices, of which one in ten is in words.
async fn requests(cheap_has_quota: bool) -> [usize; 2] {
    let models = [Model::new("cheap", false, cheap_has_quota), Model::new("strong", true, true)];
    for number in 1..=30 {
        let text = if number % 10 == 0 { "twelve dollars" } else { "$12" };
        assert_eq!(read_invoice(&models, text).await.unwrap(), Invoice { cents: 1200 });
    }
    models.map(|model| model.requests.into_inner())
}

#[tokio::main]
async fn main() {
    for (story, has_quota) in
        [("Both models work", true), ("The cheap one's quota is spent", false)]
    {
        let [cheap, strong] = requests(has_quota).await;
        println!("{story}: 30 invoices read, in {cheap} cheap requests and {strong} strong ones.");
    }
}

#[tokio::test(start_paused = true)]
async fn the_strong_model_is_asked_only_when_the_cheap_one_fails() {
    assert_eq!(requests(true).await, [30, 3]);
    assert_eq!(requests(false).await, [3, 30]);
}
