//! Sends 600 jobs from 100 workers to a local service that accepts 50 a second, and is down for 4 s
//! in mid-run. None is lost.
//!
//! Run it with `cargo run --example batch`. The client is never told the limit.

mod service;

use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use retry_runtime::{Upstream, http::ResponseExt, retry};
use tokio::{task::JoinSet, time::timeout};

const JOBS: u64 = 600;
const WORKERS: usize = 100;

static TRANSLATOR: Upstream = Upstream::new("translator");

#[retry(effect = "pure", upstream = TRANSLATOR)]
async fn translate(client: reqwest::Client, url: String, text: String) -> Result<String> {
    Ok(client.post(url).body(text).send().await?.checked().await?.text().await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    #[allow(deprecated, reason = "ring is the quickest provider to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let service = service::start().await?;

    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} in {elapsed}, {msg}")?;
    let progress = ProgressBar::new(JOBS).with_style(style);
    let mut running = JoinSet::new();
    let mut jobs =
        (0..JOBS).map(|job| translate(client.clone(), service.url.clone(), format!("line {job}")));
    running.extend(jobs.by_ref().take(WORKERS));
    while !running.is_empty() {
        if let Ok(Some(translation)) =
            timeout(Duration::from_millis(100), running.join_next()).await
        {
            translation??;
            running.extend(jobs.next());
            progress.inc(1);
        }
        let waiting = TRANSLATOR.waiting_for().map(|what| format!(", waiting for {what}"));
        progress.set_message(format!(
            "{} refused{}",
            service.refused(),
            waiting.unwrap_or_default()
        ));
    }
    progress.finish();

    println!(
        "{JOBS} jobs done in {:.1?} at a limit of {} a second, through an outage. {} requests were refused.",
        progress.elapsed(),
        service::PER_SECOND,
        service.refused(),
    );
    Ok(())
}
