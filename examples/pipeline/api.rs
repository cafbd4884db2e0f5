//! The clients. `.checked()` and `.completion()` give a response its verdict. The charge goes through
//! our own client, which sees redirects and checks that the key is sent.

use std::{env, time::Duration};

use anyhow::{Context, ensure};
use reqwest::{Client, ClientBuilder, Url};
use reqwest_middleware::ClientWithMiddleware;
use retry_runtime::{
    IdempotencyKey, Invalid, Policy,
    http::{ResponseExt, Retry},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Error;

/// A model behind an OpenAI-compatible server.
pub struct Model {
    pub client: Client,
    pub base_url: String,
    pub key: String,
    pub name: String,
}

impl Model {
    pub fn from_env() -> anyhow::Result<Option<Self>> {
        let Some(base_url) = setting("OPENAI_BASE_URL") else { return Ok(None) };
        let is_web =
            Url::parse(&base_url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        ensure!(is_web, "OPENAI_BASE_URL must be a URL such as http://127.0.0.1:8080/v1");
        Ok(Some(Self {
            client: client().build().context("cannot set up HTTPS")?,
            base_url: base_url.trim_end_matches('/').to_owned(),
            key: setting("OPENAI_API_KEY").unwrap_or_else(|| "none".into()),
            name: setting("OPENAI_MODEL").unwrap_or_else(|| "gpt-4o-mini".into()),
        }))
    }

    pub async fn ask(&self, prompt: &str) -> Result<String, Error> {
        let body = json!({"model": self.name, "messages": [{"role": "user", "content": prompt}]});
        let request = self.client.post(format!("{}/chat/completions", self.base_url));
        let reply = request.bearer_auth(&self.key).json(&body).send().await?.completion().await?;

        // A bad envelope is the server's fault, so it is nothing for the model to repair.
        let reply: Value =
            serde_json::from_str(&reply).map_err(|error| Error::Unexpected(error.to_string()))?;
        let text = reply["choices"][0]["message"]["content"].as_str();
        Ok(text.ok_or_else(|| Invalid::new("it held no text"))?.to_owned())
    }
}

/// The scripted service.
pub struct Api {
    client: Client,
    payments: ClientWithMiddleware,
    url: String,
}

#[derive(Deserialize)]
pub struct Charge {
    pub id: String,
    pub cents: u64,
}

impl Api {
    pub fn new(url: String) -> reqwest::Result<Self> {
        let local = || client().no_proxy().tls_certs_only([]);
        // The retries are left to `charge`, so that its timeline shows them.
        let payments = Retry::new().policy(Policy::new().transient(0)).client(local())?;
        Ok(Self { client: local().build()?, payments, url })
    }

    pub fn model(&self) -> Model {
        let (client, base_url) = (self.client.clone(), format!("{}/v1", self.url));
        Model { client, base_url, key: "none".into(), name: "scripted".into() }
    }

    pub async fn post_charge(&self, cents: u64, key: &IdempotencyKey) -> Result<Charge, Error> {
        let request = self.payments.post(format!("{}/charges", self.url));
        let request =
            request.header("Idempotency-Key", key.as_str()).json(&json!({"cents": cents}));
        Ok(request.send().await?.checked().await?.json().await?)
    }

    pub async fn get(&self, path: &str) -> Result<String, Error> {
        let request = self.client.get(format!("{}/{path}", self.url));
        Ok(request.send().await?.checked().await?.text().await?)
    }
}

#[allow(deprecated, reason = "ring is the quickest provider to build")]
fn client() -> ClientBuilder {
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().timeout(Duration::from_secs(120))
}

fn setting(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
