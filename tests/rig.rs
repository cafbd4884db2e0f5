//! rig's errors, from a mock provider.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use axum::{Router, http::StatusCode, routing::any};
use retry_runtime::{Class, Classify, ClassifyExt, Verdict, observe, retry, testing::no_wait};
use rig::{
    completion::PromptError, error::ProviderError, http_client, prelude::*,
    providers::openai::OpenAIConfig,
};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};

fn answer(message: Value) -> String {
    let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
    json!({"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]})
        .to_string()
}

/// Gives the first request this reply, and later ones an answer.
async fn provider(status: u16, body: impl Into<String>) -> (String, Arc<AtomicUsize>) {
    let (requests, body) = (Arc::new(AtomicUsize::new(0)), body.into());
    let count = Arc::clone(&requests);
    let reply = async move |_: String| {
        let (status, body) = match count.fetch_add(1, Relaxed) {
            0 => (status, body),
            _ => (200, answer(json!({"role": "assistant", "content": "Yes."}))),
        };
        (StatusCode::from_u16(status).unwrap(), [("retry-after", "7")], body)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(any(reply))).into_future());
    (url, requests)
}

#[allow(deprecated, reason = "ring is the quickest provider to build")]
fn agent(url: &str) -> Agent {
    let _ = rustls::crypto::ring::default_provider().install_default();
    AgentBuilder::new(OpenAIConfig::new("key").with_base_url(url).client().chat("m")).build()
}

async fn verdict(url: &str) -> Verdict {
    let error = agent(url).prompt("Well?").await.unwrap_err();
    let verdict = error.classify();
    assert_eq!(anyhow::Error::new(error).context("asking").classify(), verdict);
    assert!(verdict.may_have_applied());
    verdict
}

#[tokio::test]
async fn a_providers_answer_has_the_verdict_of_the_tables() {
    let error = |kind| json!({"error": {"type": kind, "message": "No."}}).to_string();
    let ended =
        |reason| answer(json!({"role": "assistant", "content": ""})).replace("stop", reason);
    let call =
        json!({"id": "1", "type": "function", "function": {"name": "nothing", "arguments": "{}"}});
    for (status, body, class, tag) in [
        (429, error("rate_limit_exceeded"), Class::Transient, "http_429"),
        (429, error("insufficient_quota"), Class::Deterministic, "quota"),
        (200, r#"{"id": "1", "cho"#.into(), Class::Transient, "rig_json"),
        (200, ended("length"), Class::Deterministic, "truncated"),
        (200, ended("content_filter"), Class::Deterministic, "content_filter"),
        (200, ended("insufficient_system_resource"), Class::Transient, "cut_off"),
        (503, "<html>".into(), Class::Transient, "http_503"),
        (401, error("invalid_api_key"), Class::Deterministic, "http_401"),
        (
            200,
            json!({"error": {"code": 502, "message": "No."}}).to_string(),
            Class::Transient,
            "http_502",
        ),
        (
            200,
            answer(json!({"role": "assistant", "tool_calls": [call]})),
            Class::Repairable,
            "invalid_tool_call",
        ),
    ] {
        let verdict = verdict(&provider(status, &body).await.0).await;
        assert_eq!((verdict.class(), verdict.tag()), (class, Some(tag)), "{body}");
    }
}

#[tokio::test]
async fn a_provider_that_is_down_is_transient() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    assert_eq!(
        verdict(&format!("http://{}", closed.local_addr().unwrap())).await.class(),
        Class::Transient
    );
}

#[test]
fn the_refusal_of_one_turn_proves_nothing_of_an_agents_run() {
    let refused = Err::<(), _>(std::fmt::Error).classify_as(Verdict::transient().not_applied());
    let turn = ProviderError::from(http_client::Error::Instance(refused.unwrap_err().into()));
    assert!(!turn.classify().may_have_applied());
    assert!(PromptError::from(turn).classify().may_have_applied());
}

#[tokio::test]
async fn a_429_is_retried_after_its_hint() {
    #[retry(effect = "pure")]
    async fn ask(agent: &Agent) -> anyhow::Result<String> {
        Ok(agent.prompt("Well?").await?.output())
    }
    let (url, requests) = provider(429, "").await;
    let (answer, records) = no_wait(observe(ask(&agent(&url)))).await;
    assert_eq!((answer.unwrap().as_str(), requests.load(Relaxed)), ("Yes.", 2));
    assert!(records[0].failures()[0].waited().as_secs() >= 7);
}

#[tokio::test]
async fn a_stream_that_rig_prints_has_a_verdict() {
    let agent = agent(&provider(429, "").await.0);
    let error =
        rig::agent::stream_to_stdout(&mut agent.prompt("Well?").stream()).await.unwrap_err();
    assert!(anyhow::Error::new(error).classify().is_throttled());
}
