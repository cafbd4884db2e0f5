//! A streamed completion that retries until its first token, never repeats output, and knows when it was cut.
//!
//! ```text
//! cargo run --example stream [BASE_URL]..
//! ```
//!
//! With no URL, the server is a script on loopback. Otherwise each is an OpenAI-compatible server, such as
//! `http://127.0.0.1:8080/v1`, and the first that works answers. `OPENAI_API_KEY` and `OPENAI_MODEL` apply.

use std::{
    env,
    io::{self, Write},
    sync::{Arc, Mutex},
};

use anyhow::Result;
use axum::{Router, routing::post};
use reqwest::Client;
use retry_runtime::{explain, failover, http::ResponseExt, retry};
use serde_json::{Value, json};
use tokio::net::TcpListener;

#[retry(transient = 3, base_delay = "50ms", effect = "pure")]
async fn complete(client: &Client, url: &str, show: &impl Fn(&str)) -> Result<()> {
    let setting = |name, default: &str| env::var(name).unwrap_or_else(|_| default.into());
    let prompt = json!({"role": "user", "content": setting("PROMPT", "Give one piece of advice.")});
    let body = json!({"model": setting("OPENAI_MODEL", "gpt-4o-mini"), "messages": [prompt], "stream": true});
    let request = client
        .post(format!("{url}/chat/completions"))
        .bearer_auth(setting("OPENAI_API_KEY", "none"));

    let mut events = request.json(&body).send().await?.completion_stream().await?;
    while let Some(event) = events.next().await {
        let event: Value = serde_json::from_str(&event?)?;
        if let Some(text) =
            event["choices"][0]["delta"]["content"].as_str().filter(|it| !it.is_empty())
        {
            // The reader is about to see this, and a retry or another server would show it again.
            commit!();
            show(text);
        }
    }
    Ok(())
}

/// Serves streams that end, with no error, after each of these numbers of words. Later ones are whole.
async fn script(cuts: &'static [usize]) -> io::Result<String> {
    let cuts = Arc::new(Mutex::new(cuts.iter().copied()));
    let answer = async move || {
        let event = |choice| format!("data: {}\n\n", json!({"choices": [choice]}));
        let words = ["Never ", "say ", "it ", "twice."]
            .map(|word| event(json!({"delta": {"content": word}})));
        let end = [event(json!({"delta": {}, "finish_reason": "stop"})), "data: [DONE]\n\n".into()];
        let sent = cuts.lock().unwrap().next().unwrap_or(usize::MAX);
        let start = event(json!({"delta": {"role": "assistant"}}));
        start + &words.into_iter().chain(end).take(sent).collect::<String>()
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(
        axum::serve(listener, Router::new().route("/chat/completions", post(answer))).into_future(),
    );
    Ok(url)
}

#[allow(deprecated, reason = "ring is the quickest provider to build")]
fn client(is_local: bool) -> reqwest::Result<Client> {
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder();
    if is_local { builder.no_proxy().tls_certs_only([]) } else { builder }.build()
}

async fn print_answer(client: &Client, urls: &[String]) {
    let show = |text: &str| {
        print!("{}", text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}"));
        _ = io::stdout().flush();
    };
    match explain(failover(urls.iter().map(|url| complete(client, url, &show)))).await {
        Ok(()) => println!("\n[whole]"),
        Err(error) => println!("\n[{error:#}]"),
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let urls: Vec<_> = env::args().skip(1).collect();
    let client = client(urls.is_empty())?;
    if !urls.is_empty() {
        print_answer(&client, &urls).await;
        return Ok(());
    }
    for (story, cuts) in [("Cut twice before any word", &[0, 0][..]), ("Cut after two words", &[2])]
    {
        println!("{story}:");
        print_answer(&client, &[script(cuts).await?]).await;
    }
    Ok(())
}

#[tokio::test]
async fn a_cut_is_retried_only_before_the_first_word() {
    for (cuts, shown, is_whole) in
        [(&[0, 0][..], "Never say it twice.", true), (&[0, 2], "Never say ", false)]
    {
        let (url, output) = (script(cuts).await.unwrap(), Mutex::new(String::new()));
        let show = |text: &str| output.lock().unwrap().push_str(text);
        let result = complete(&client(true).unwrap(), &url, &show).await;
        assert_eq!((&**output.lock().unwrap(), result.is_ok()), (shown, is_whole));
    }
}
