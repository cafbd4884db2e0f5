//! The functions that retry. They know nothing of Temporal.

use reqwest::{Client, redirect};
use retry_runtime::{
    Classify, IdempotencyKey, Interrupted,
    http::{HttpError, ResponseExt},
    retry,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    card: String,
    cents: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Charge {
    id: String,
}

#[derive(Debug, thiserror::Error, Classify)]
pub enum Error {
    #[error(transparent)]
    Network(#[from] reqwest::Error),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

pub struct Payments {
    client: Client,
    url: String,
}

impl Payments {
    pub fn new(url: String) -> reqwest::Result<Self> {
        Ok(Self {
            client: Client::builder().redirect(redirect::Policy::none()).no_proxy().build()?,
            url,
        })
    }

    /// `transient = 0` leaves the waiting to Temporal, whose timers outlive this process.
    #[retry(transient = 0, timeout = "8s", effect = "effectful")]
    pub async fn charge(&self, order: &Order, key: &IdempotencyKey) -> Result<Charge, Error> {
        let request = self.client.post(format!("{}/charges", self.url)).json(order);
        let response = request.header("idempotency-key", key.as_str()).send().await?;
        Ok(response.checked_without_redirects().await?.json().await?)
    }

    #[retry(transient = 2, deadline = "8s", effect = "at_most_once")]
    pub async fn send_receipt(&self, order: &Order) -> Result<(), Error> {
        let request = self.client.post(format!("{}/receipts", self.url)).json(order);
        request.send().await?.checked_without_redirects().await?;
        Ok(())
    }
}
