//! `#[retry]` around async-openai, with `anyhow` errors.
//!
//! ```text
//! OPENAI_API_KEY=.. cargo run --features openai --example openai
//! ```
//!
//! `OPENAI_BASE_URL` and `OPENAI_MODEL` choose another server and model.

use anyhow::Context;
use async_openai::{
    Client,
    config::OpenAIConfig,
    error::OpenAIError,
    middleware::HttpRequestFactory,
    types::chat::{ChatCompletionRequestUserMessage, CreateChatCompletionRequestArgs},
};
use retry_runtime::{Verdict, by_source, http::ResponseExt, json, register_classifier, retry};
use tower::BoxError;

/// A client that sends each request once, and whose errors keep their status, hint and code.
///
/// async-openai's own service retries three times, so `transient = 3` would send 16 requests.
/// This one reads whole replies; for streams, return the response from `.checked()` instead.
fn client(http: reqwest::Client, config: OpenAIConfig) -> Client<OpenAIConfig> {
    let client = Client::build(http.clone(), config);
    client.with_http_service(tower::service_fn(move |request: HttpRequestFactory| {
        let http = http.clone();
        async move {
            let answer = http.execute(request.build().await?).await?.completion().await?;
            Ok::<_, BoxError>(http::Response::new(answer).into())
        }
    }))
}

// `Boxed` holds the service's errors, and hides them from `source()`.
register_classifier!(OpenAIError, |error| match error {
    OpenAIError::Boxed(inner) => by_source(&**inner),
    OpenAIError::InvalidArgument(_) => Verdict::deterministic().with_tag("invalid_request"),
    _ => Verdict::unknown(),
});

#[retry(transient = 3, repairable = 1, effect = "pure")]
async fn keywords(
    client: &Client<OpenAIConfig>,
    model: &str,
    text: &str,
) -> anyhow::Result<Vec<String>> {
    let mut prompt = format!("List the keywords of this text as a JSON array of strings: {text}");
    if let Some(feedback) = feedback!() {
        prompt += &format!("\nYour last reply was rejected: {feedback}");
    }
    let request = CreateChatCompletionRequestArgs::default()
        .model(model)
        .messages([ChatCompletionRequestUserMessage::from(prompt).into()])
        .build()?;
    let reply = client.chat().create(request).await.context("asking for keywords")?;
    let text = reply.choices.into_iter().find_map(|choice| choice.message.content);
    Ok(json::parse(&text.unwrap_or_default())?)
}

#[allow(deprecated, reason = "ring is the quickest provider to build")]
fn http_client() -> reqwest::ClientBuilder {
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    anyhow::ensure!(
        is_set("OPENAI_API_KEY") || is_set("OPENAI_BASE_URL"),
        "set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own"
    );
    let client = client(http_client().build()?, OpenAIConfig::new());
    let model = std::env::var("OPENAI_MODEL").unwrap_or_else(|_| "gpt-4o-mini".into());
    let text = "A retry is worth making only when it can differ from the attempt that failed.";
    println!("{:?}", keywords(&client, &model, text).await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use axum::{Router, http::StatusCode};
    use retry_runtime::{Class, Classify, testing::no_wait};
    use serde_json::json;

    use super::*;

    /// Calls a server that gives `replies` in turn, then the last for ever. Returns its requests too.
    async fn call(replies: &[(u16, &str)]) -> (anyhow::Result<Vec<String>>, Vec<String>) {
        let replies: Vec<_> =
            replies.iter().map(|(code, body)| (*code, body.to_string())).collect();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&requests);
        let routes = Router::new().fallback(move |request: String| async move {
            let mut seen = seen.lock().unwrap();
            let (code, body) = replies[seen.len().min(replies.len() - 1)].clone();
            seen.push(request);
            (StatusCode::from_u16(code).unwrap(), body)
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base = format!("http://{}/v1", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes).into_future());

        let http = http_client().no_proxy().tls_certs_only([]).build().unwrap();
        let client = client(http, OpenAIConfig::new().with_api_base(base).with_api_key("none"));
        let result = no_wait(keywords(&client, "model", "text")).await;
        (result, requests.lock().unwrap().clone())
    }

    fn answer(content: &str, finish_reason: &str) -> String {
        let message = json!({"role": "assistant", "content": content});
        let choices = json!([{"index": 0, "message": message, "finish_reason": finish_reason}]);
        json!({"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": choices})
            .to_string()
    }

    #[tokio::test]
    async fn each_failure_gets_its_class_and_no_extra_requests() {
        for (code, body, class, count) in [
            (503, "<html>busy</html>", Class::Transient, 4),
            (429, r#"{"error": {"code": 429}}"#, Class::Transient, 4),
            (429, r#"{"error": {"type": "insufficient_quota"}}"#, Class::Deterministic, 1),
            (401, "", Class::Deterministic, 1),
            (200, &answer("[\"ret", "length"), Class::Deterministic, 1),
            (200, r#"{"surprise": true}"#, Class::Unknown, 1),
        ] {
            let (result, requests) = call(&[(code, body)]).await;
            assert_eq!((result.unwrap_err().classify().class(), requests.len()), (class, count));
        }
    }

    #[tokio::test]
    async fn a_bad_reply_is_repaired_across_an_outage() {
        let (bad, good) = (answer("[1]", "stop"), answer("[\"retry\"]", "stop"));
        let (result, requests) = call(&[(200, &bad), (502, ""), (200, &good)]).await;
        assert_eq!(result.unwrap(), ["retry"]);
        let told: Vec<_> = requests.iter().map(|body| body.contains("was rejected")).collect();
        assert_eq!(told, [false, true, true]);
    }
}
