//! `POST /checkout`.

use std::{io, net::SocketAddr, num::NonZeroU8};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use retry_runtime::IdempotencyKey;
use serde::Deserialize;
use tokio::net::TcpListener;

use crate::{
    orders::Order,
    shop::{CheckoutError, Shop},
};

const PRICE_CENTS: u32 = 1250;

#[derive(Deserialize)]
struct Cart {
    /// The provider's token for a card, never its number.
    card: String,
    quantity: NonZeroU8,
}

/// Serves the shop on a free loopback port.
pub async fn start(shop: Shop) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let routes = Router::new().route("/checkout", post(checkout)).with_state(shop);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(address)
}

async fn checkout(
    State(shop): State<Shop>,
    headers: HeaderMap,
    Json(cart): Json<Cart>,
) -> axum::response::Result<Order> {
    let key = key_in(&headers).map_err(|reason| (StatusCode::BAD_REQUEST, reason))?;
    let cents = PRICE_CENTS * u32::from(cart.quantity.get());
    // axum drops this future when the client disconnects, which could be between the charge and
    // the write. A spawned task runs on.
    let task = tokio::spawn(async move { shop.checkout(&key, &cart.card, cents).await });
    Ok(task.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)??)
}

/// Only the client knows that two requests are one order, so it makes the key. A shop with
/// accounts would use `key.child(customer_id)`, so that customers cannot share one.
fn key_in(headers: &HeaderMap) -> Result<IdempotencyKey, String> {
    let header = headers.get("idempotency-key").ok_or("the Idempotency-Key header is missing")?;
    String::from_utf8_lossy(header.as_bytes())
        .parse::<IdempotencyKey>()
        .map_err(|error| error.to_string())
}

impl IntoResponse for Order {
    fn into_response(self) -> Response {
        let status = match self.status.as_str() {
            "paid" => StatusCode::OK,
            "declined" => StatusCode::PAYMENT_REQUIRED,
            // Not an error, which would invite a second order. Repeating the request finishes it.
            _ => StatusCode::ACCEPTED,
        };
        (status, Json(self)).into_response()
    }
}

impl IntoResponse for CheckoutError {
    fn into_response(self) -> Response {
        let status = match self {
            Self::KeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Self::TooOld => StatusCode::CONFLICT,
            Self::Database(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, self.to_string()).into_response()
    }
}
