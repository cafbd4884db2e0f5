//! Four calls over real HTTP, and what `#[retry]` does when each one fails.
//!
//! ```text
//! cargo run --example pipeline [NOTES_FILE]
//! ```
//!
//! The service is a script on loopback. Set `OPENAI_BASE_URL`, `OPENAI_API_KEY` and `OPENAI_MODEL`
//! to send the summary to an OpenAI-compatible server instead.

mod api;
mod service;
#[cfg(test)]
mod tests;
mod timeline;

use std::{env, fs};

use anyhow::Context;
use retry_runtime::{Classify, IdempotencyKey, Invalid, http::HttpError, json, retry};
use serde::Deserialize;

use api::{Api, Charge, Model};
use timeline::Timeline;

const NOTES: &str =
    "The launch moves to Friday. Ana will fix the login bug. Raj will tell support.";
const STORE: &str = "review.db";

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    // Unmarked variants take the verdict of the error that they wrap.
    #[error(transparent)]
    Network(#[from] reqwest::Error),
    #[error(transparent)]
    Client(#[from] reqwest_middleware::Error),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    // Unmarked, with nothing inside: unknown.
    #[error("the service said {0:?}, which this program does not know")]
    Unexpected(String),
}

#[derive(Debug, Deserialize)]
struct Summary {
    title: String,
    tasks: Vec<String>,
}

/// Pure, so a rejected reply may be asked for again with a different prompt.
#[retry(transient = 3, repairable = 1, effect = "pure", on_retry = |e, r| log.retry(e, r))]
async fn summarize(model: &Model, notes: &str, log: &Timeline) -> Result<Summary, Error> {
    let mut prompt = format!(
        "{notes}\n\nSummarize these notes as JSON with \"title\" (a string) and \"tasks\" (an array of strings)."
    );
    if let Some(feedback) = feedback!() {
        prompt += &format!("\nYour last reply was rejected: {feedback}");
    }
    Ok(json::parse(&model.ask(&prompt).await?)?)
}

/// Effectful, so without `idempotency_key` this would not compile.
#[retry(transient = 1, effect = "effectful", on_retry = |e, r| log.retry(e, r))]
async fn charge(
    api: &Api,
    cents: u64,
    idempotency_key: &IdempotencyKey,
    log: &Timeline,
) -> Result<Charge, Error> {
    api.post_charge(cents, idempotency_key).await
}

#[retry(transient = 3, effect = "pure")]
async fn list_invoices(api: &Api) -> Result<String, Error> {
    api.get("invoices").await
}

#[retry(transient = 3, effect = "pure")]
async fn is_shipped(api: &Api) -> Result<bool, Error> {
    match api.get("shipment").await?.as_str() {
        "shipped" => Ok(true),
        "packing" => Ok(false),
        other => Err(Error::Unexpected(other.to_owned())),
    }
}

async fn run(model: Option<Model>, notes: &str, log: &Timeline) -> anyhow::Result<()> {
    let api = Api::new(service::start(log).await?)?;

    let (model, title) = match model {
        Some(model) => (model, "1. A summary, from the server at OPENAI_BASE_URL"),
        None => (api.model(), "1. A summary meets a rate limit, then a reply of the wrong shape"),
    };
    let describe = |Summary { title, tasks }| format!("{title:?}, with the tasks {tasks:?}");
    log.call(title, summarize(&model, notes, log), describe).await;

    let key = "order-17".parse()?;
    let title = "2. A charge goes through, but its response is lost";
    let describe = |Charge { id, cents }| format!("charge {id}, for {cents} cents");
    log.call(title, charge(&api, 1999, &key, log), describe).await;

    log.call("3. A 401 would only fail again", list_invoices(&api), |list| list).await;

    let title = "4. An error that nothing recognises is not guessed at";
    log.call(title, is_shipped(&api), |shipped| shipped.to_string()).await;
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let notes = match env::args_os().nth(1) {
        Some(path) => fs::read_to_string(&path).with_context(|| format!("cannot read {path:?}"))?,
        None => NOTES.to_owned(),
    };
    let model = Model::from_env()?;
    let _guard = retry_review::install(STORE)?;

    run(model, &notes, &Timeline::default()).await?;

    println!("\nThe calls that failed are in {STORE}. To see them:\n");
    println!("    cargo run --bin retry-review -- --db {STORE} list");
    Ok(())
}
