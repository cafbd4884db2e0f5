//! A cheap model that falls back to a strong one when its answer is invalid or it is down.
//!
//! Run it with `cargo run --example fallback`.

use std::{io, sync::Mutex};

use retry_runtime::{json, retry};

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Invoice {
    cents: u64,
}

// Reading `attempt!()` makes a retry differ, so it is made even after `ask` has given up.
#[retry(transient = 1, repairable = 1, max_attempts = 2, base_delay = "0s", effect = "pure")]
async fn extract(provider: &Provider, text: &str) -> anyhow::Result<Invoice> {
    let model = if attempt!().number() == 1 { "cheap" } else { "strong" };
    Ok(json::parse(&provider.ask(model, text).await?)?)
}

/// Stands in for a provider, whose cheap model can read only digits.
#[derive(Default)]
struct Provider {
    cheap_is_down: bool,
    asked: Mutex<Vec<&'static str>>,
}

impl Provider {
    #[retry(transient = 2, base_delay = "20ms", effect = "pure")]
    async fn ask(&self, model: &'static str, text: &str) -> io::Result<String> {
        self.asked.lock().unwrap().push(model);
        match model {
            "cheap" if self.cheap_is_down => Err(io::ErrorKind::TimedOut.into()),
            "cheap" if !text.contains("12") => Ok(r#"{"cents": "twelve dollars"}"#.into()),
            _ => Ok(r#"{"cents": 1200}"#.into()),
        }
    }
}

async fn models_asked(text: &str, cheap_is_down: bool) -> Vec<&'static str> {
    let provider = Provider { cheap_is_down, ..Provider::default() };
    assert_eq!(extract(&provider, text).await.unwrap(), Invoice { cents: 1200 });
    provider.asked.into_inner().unwrap()
}

#[tokio::main]
async fn main() {
    println!("An easy invoice:      {:?}", models_asked("$12", false).await);
    println!("A hard invoice:       {:?}", models_asked("twelve dollars", false).await);
    println!("The cheap model down: {:?}", models_asked("$12", true).await);
}

#[tokio::test(start_paused = true)]
async fn the_strong_model_is_asked_only_when_the_cheap_one_fails() {
    assert_eq!(models_asked("$12", false).await, ["cheap"]);
    assert_eq!(models_asked("twelve dollars", false).await, ["cheap", "strong"]);
    assert_eq!(models_asked("$12", true).await, ["cheap", "cheap", "cheap", "strong"]);
}
