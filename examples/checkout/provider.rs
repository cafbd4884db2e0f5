//! A stand-in payment provider on loopback. It charges once for each `Idempotency-Key`.
//!
//! | Card | Behaviour |
//! |---|---|
//! | `declined` | 402 |
//! | `down` | 503 |
//! | `busy` | 429 with `Retry-After: 4`, the first time |
//! | `lost` | charges, then answers 504, the first time |
//! | `slow` | charges, then is silent until `POST /release`, the first time |
//! | `slow-receipt` | the same, for its receipt |

use std::{
    io,
    sync::{Arc, Mutex},
    time::Instant,
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header::RETRY_AFTER},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Notify};

/// Starts the provider on a free port, and returns its URL. `GET /ledger` shows all that it saw.
pub async fn start() -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let provider =
        Provider { started: Instant::now(), ledger: Mutex::default(), release: Notify::new() };
    let routes = Router::new()
        .route("/charges", post(charge))
        .route("/charges/{key}", get(find))
        .route("/receipts", post(receipt))
        .route("/release", post(async |State(provider): Shared| provider.release.notify_one()))
        .route("/ledger", get(async |State(provider): Shared| Json(json!(provider.ledger))))
        .with_state(Arc::new(provider));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

type Shared = State<Arc<Provider>>;

struct Provider {
    started: Instant,
    ledger: Mutex<Ledger>,
    release: Notify,
}

#[derive(Default, serde::Serialize)]
struct Ledger {
    requests: Vec<Value>,
    charges: Vec<Value>,
    receipts: Vec<Value>,
}

#[derive(Deserialize)]
struct Payment {
    card: String,
    cents: u32,
}

async fn charge(
    State(provider): Shared,
    headers: HeaderMap,
    Json(Payment { card, cents }): Json<Payment>,
) -> Response {
    let Some(key) = headers.get("idempotency-key").and_then(|key| key.to_str().ok()) else {
        return (StatusCode::BAD_REQUEST, "no Idempotency-Key").into_response();
    };
    let (charge, is_first) = {
        let Ledger { requests, charges, .. } = &mut *provider.ledger.lock().unwrap();
        let is_first = requests.iter().all(|request| request["card"] != card);
        requests.push(json!({"card": card, "at": provider.started.elapsed().as_secs_f64()}));
        match card.as_str() {
            "declined" => return StatusCode::PAYMENT_REQUIRED.into_response(),
            "down" => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
            "busy" if is_first => {
                return (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "4")]).into_response();
            }
            _ => {}
        }
        let index = charges.iter().position(|charge| charge["key"] == key).unwrap_or_else(|| {
            let id = format!("ch_{}", charges.len() + 1);
            charges.push(json!({"id": id, "key": key, "card": card, "cents": cents}));
            charges.len() - 1
        });
        (charges[index].clone(), is_first)
    };
    match card.as_str() {
        "lost" if is_first => return StatusCode::GATEWAY_TIMEOUT.into_response(),
        "slow" if is_first => provider.release.notified().await,
        _ => {}
    }
    Json(charge).into_response()
}

async fn find(State(provider): Shared, Path(key): Path<String>) -> Json<Option<Value>> {
    Json(
        provider.ledger.lock().unwrap().charges.iter().find(|charge| charge["key"] == key).cloned(),
    )
}

/// Like most mail services, this takes no key: each request sends one more receipt.
async fn receipt(State(provider): Shared, Json(Payment { card, cents }): Json<Payment>) {
    let is_first = {
        let receipts = &mut provider.ledger.lock().unwrap().receipts;
        let is_first = receipts.iter().all(|receipt| receipt["card"] != card);
        receipts.push(json!({"card": card, "cents": cents}));
        is_first
    };
    if card == "slow-receipt" && is_first {
        provider.release.notified().await;
    }
}
