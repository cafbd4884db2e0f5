//! A service on loopback that fails to a script, and says what it saw.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::timeline::Timeline;

struct Service {
    log: Timeline,
    prompts: Mutex<u32>,
    /// The request that made each charge, by its key.
    charges: Mutex<HashMap<String, Bytes>>,
}

type Shared = State<Arc<Service>>;

/// Starts the service, and returns its URL.
pub async fn start(log: &Timeline) -> io::Result<String> {
    let service = Service { log: log.clone(), prompts: Mutex::new(0), charges: Mutex::default() };
    let routes = Router::new()
        .route("/v1/chat/completions", post(complete))
        .route("/charges", post(charge))
        .route("/invoices", get(invoices))
        .route("/shipment", get(shipment))
        .with_state(Arc::new(service));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

/// Throttles the first prompt, and gets its answer right only when told what was wrong.
async fn complete(service: Shared, Json(request): Json<Value>) -> Response {
    let mut prompts = service.prompts.lock().unwrap();
    *prompts += 1;
    if *prompts == 1 {
        service.log.server("429, with Retry-After: 1");
        let error = json!({"error": {"code": "rate_limit_exceeded", "message": "Too many calls."}});
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")], Json(error))
            .into_response();
    }
    let prompt = request["messages"][0]["content"].as_str().unwrap_or_default();
    let reply = match prompt.lines().find(|line| line.starts_with("Your last reply")) {
        None => r#"{"title": "Launch moved", "tasks": "Fix login"}"#,
        Some(feedback) => {
            service.log.server(format!("the prompt now ends: {feedback}"));
            r#"{"title": "Launch moved", "tasks": ["Fix login", "Tell support"]}"#
        }
    };
    service.log.server(format!("200 {reply}"));
    let message = json!({"role": "assistant", "content": format!("```json\n{reply}\n```")});
    Json(json!({"choices": [{"message": message, "finish_reason": "stop"}]})).into_response()
}

/// Charges for each new key and then drops the connection. A repeat gets the stored answer.
async fn charge(service: Shared, headers: HeaderMap, body: Bytes) -> Response {
    let key = headers.get("idempotency-key").and_then(|key| key.to_str().ok()).unwrap_or_default();
    let mut charges = service.charges.lock().unwrap();
    match charges.get(key) {
        None => {
            charges.insert(key.to_owned(), body);
            service
                .log
                .server(format!("key {key} is new: charges the card, then drops the connection"));
            let lost = futures::stream::iter([Err::<Bytes, _>("the response is lost")]);
            Body::from_stream(lost).into_response()
        }
        Some(first) if *first == body => {
            let count = charges.len();
            service
                .log
                .server(format!("same key, same bytes: replays its answer; charges made: {count}"));
            let mut charge: Value = serde_json::from_slice(first).unwrap_or_default();
            charge["id"] = "ch_1".into();
            Json(charge).into_response()
        }
        Some(_) => {
            service.log.server(format!("422: key {key} was used for another request"));
            StatusCode::UNPROCESSABLE_ENTITY.into_response()
        }
    }
}

async fn invoices(service: Shared) -> impl IntoResponse {
    service.log.server("401");
    (StatusCode::UNAUTHORIZED, Json(json!({"error": {"message": "This key was revoked."}})))
}

async fn shipment(service: Shared) -> &'static str {
    service.log.server("200 quarantined");
    "quarantined"
}
