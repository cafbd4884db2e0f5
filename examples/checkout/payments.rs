//! The payment provider's client.

use std::time::Duration;

use reqwest::{Client, StatusCode};
use reqwest_middleware::ClientWithMiddleware;
use retry_runtime::{
    Classify, IdempotencyKey, Interrupted, Policy,
    http::{HttpError, ResponseExt, Retry},
    retry,
};
use serde::Deserialize;
use serde_json::json;

#[derive(Clone)]
pub struct Payments {
    client: ClientWithMiddleware,
    url: String,
}

#[derive(Deserialize)]
pub struct Charge {
    pub id: String,
}

#[derive(Debug, thiserror::Error, Classify)]
pub enum PaymentError {
    #[error("the card was declined")]
    #[classify(deterministic, not_applied, expected)]
    Declined,
    #[error(transparent)]
    Network(#[from] reqwest_middleware::Error),
    #[error(transparent)]
    Body(#[from] reqwest::Error),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl Payments {
    pub fn new(url: &str) -> reqwest::Result<Self> {
        let policy = Policy::new().transient(2).base_delay(Duration::from_millis(100));
        let client = Retry::new().policy(policy).client(Client::builder().no_proxy())?;
        Ok(Self { client, url: format!("{url}/charges") })
    }

    /// The client retries the request, and checks that it carries the key. This function covers the rest
    /// of the attempt, such as a body that is cut off, and gives the charge its name in the review queue.
    #[retry(transient = 2, base_delay = "100ms", timeout = "30s", effect = "effectful")]
    pub async fn charge(
        &self,
        card: &str,
        cents: u32,
        idempotency_key: &IdempotencyKey,
    ) -> Result<Charge, PaymentError> {
        let request = self.client.post(&self.url).json(&json!({"card": card, "cents": cents}));
        let response = request.header("idempotency-key", idempotency_key.as_str()).send().await?;
        if response.status() == StatusCode::PAYMENT_REQUIRED {
            return Err(PaymentError::Declined);
        }
        Ok(response.checked().await?.json().await?)
    }

    /// The charge that was made with this key, if there is one.
    #[retry(timeout = "30s", effect = "pure")]
    pub async fn find(&self, key: &str) -> Result<Option<Charge>, PaymentError> {
        Ok(self
            .client
            .get(format!("{}/{key}", self.url))
            .send()
            .await?
            .checked()
            .await?
            .json()
            .await?)
    }
}
