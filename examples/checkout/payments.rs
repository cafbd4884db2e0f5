//! The payment provider's client.

use reqwest::{Client, StatusCode, redirect};
use retry_runtime::{
    Classify, IdempotencyKey, Interrupted,
    http::{HttpError, ResponseExt},
    retry,
};
use serde::Deserialize;
use serde_json::json;

#[derive(Clone)]
pub struct Payments {
    client: Client,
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
    Network(#[from] reqwest::Error),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl Payments {
    pub fn new(url: &str) -> reqwest::Result<Self> {
        // After a redirect, a refusal would say nothing about the first request.
        let client = Client::builder().redirect(redirect::Policy::none()).no_proxy().build()?;
        Ok(Self { client, url: format!("{url}/charges") })
    }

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
