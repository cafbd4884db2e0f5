//! Bodies that are endless, stalled or cut.

use std::{error::Error, time::Duration};

use retry_runtime::{Classify, http::ResponseExt};
use tokio::time::{self, Instant};

use crate::{
    server::{After, Server, response},
    words,
};

const QUOTA: &str = r#"{"error":{"type":"insufficient_quota"}}"#;
const ANSWER: &str = r#"{"choices":[{"finish_reason":"stop"}]}"#;

#[tokio::test]
async fn an_endless_error_body_is_read_to_the_limit() {
    let server = Server::sending(response("429 X", QUOTA), After::Flood).await;
    let error = server.get().await.checked().await.unwrap_err();
    assert_eq!(error.body().len(), 64 << 10);
    assert_eq!(error.classify().tag(), Some("quota"));
}

#[tokio::test]
async fn a_stalled_error_body_still_gives_the_status_and_the_hint() {
    let server = Server::sending(response("503 X\r\nretry-after: 9", "{"), After::Stall).await;
    let stalled = server.get().await;
    time::pause();
    let start = Instant::now();
    let error = stalled.checked().await.unwrap_err();
    assert_eq!(start.elapsed().as_secs(), 3);
    assert_eq!(words(&error.classify()), ["transient", "http_503", "maybe"]);
    assert_eq!(error.retry_after(), Some(Duration::from_secs(9)));
}

#[tokio::test]
async fn a_conflict_whose_body_is_lost_may_have_applied() {
    for (head, body) in [("409 X\r\ncontent-length: 99", ""), ("409 X", r#"{"code":"idempo"#)] {
        let server = Server::sending(response(head, body), After::Close).await;
        let error = server.get().await.checked().await.unwrap_err();
        assert_eq!(words(&error.classify()), ["deterministic", "http_409", "maybe"]);
    }
}

#[tokio::test]
async fn a_long_completion_is_returned_whole() {
    let body = format!(r#"{{"choices":[{{"text":"{}"}}]}}"#, "é".repeat(1 << 19));
    let server = Server::sending(response("200 X", &body), After::Close).await;
    assert!(server.get().await.completion().await.unwrap() == body);
}

#[tokio::test]
async fn a_completion_past_the_limit_is_refused() {
    let declared = format!("200 X\r\ncontent-length: {}", (64 << 20) + 1);
    for (head, read) in [("200 X", 64 << 20), (&declared, 0)] {
        let server = Server::sending(response(head, ANSWER), After::Flood).await;
        let error = server.get().await.completion().await.unwrap_err();
        assert_eq!(words(&error.classify()), ["deterministic", "response_too_large", "maybe"]);
        assert_eq!(error.message(), Some("the body or an event is over the limit of 64 MiB"));
        assert_eq!(error.body().len(), read);
    }
}

#[tokio::test]
async fn a_completion_at_the_limit_is_returned() {
    let body = ANSWER.to_owned() + &" ".repeat((64 << 20) - ANSWER.len());
    let response = reqwest::Response::from(http::Response::new(body));
    assert_eq!(response.completion().await.unwrap().len(), 64 << 20);
}

#[tokio::test]
async fn a_silent_completion_times_out() {
    let server = Server::sending(response("200 X", "{"), After::Stall).await;
    let stalled = server.get().await;
    time::pause();
    let start = Instant::now();
    let error = stalled.completion().await.unwrap_err();
    assert_eq!(start.elapsed().as_secs(), 600);
    assert_eq!(words(&error.classify()), ["transient", "timeout", "maybe"]);
}

#[tokio::test]
async fn a_cut_completion_is_transient_and_its_cause_has_no_url() {
    let server = Server::sending(response("200 X\r\ncontent-length: 99", "{"), After::Close).await;
    let error = server.get().await.completion().await.unwrap_err();
    assert_eq!(words(&error.classify()), ["transient", "connection_lost", "maybe"]);
    assert!(!format!("{:?}", error.source().unwrap()).contains("SECRET"));
}
