//! Puts the shop, its database and the provider together, and plays the customer.

use std::{net::SocketAddr, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use reqwest::{Client, StatusCode};
use retry_review::Queue;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::{orders::Orders, payments::Payments, provider, shop::Shop, web};

pub struct Stage {
    pub shop: Shop,
    address: SocketAddr,
    provider: String,
    client: Client,
}

impl Stage {
    #[allow(deprecated, reason = "ring is the quickest provider to build")]
    pub async fn start(database: &Path, queue: Option<&Queue>) -> Result<Self> {
        // This fails only if it has been done already.
        let _ = rustls::crypto::ring::default_provider().install_default();
        let provider = provider::start().await?;
        let shop =
            Shop { orders: Orders::connect(database).await?, payments: Payments::new(&provider)? };
        if let Some(queue) = queue {
            shop.reconcile(queue).await?;
        }
        shop.resume().await?;
        let address = web::start(shop.clone()).await?;
        Ok(Self { shop, address, provider, client: Client::builder().no_proxy().build()? })
    }

    pub async fn buy(&self, key: &str, card: &str, quantity: u8) -> Result<(StatusCode, String)> {
        let request = self.client.post(format!("http://{}/checkout", self.address));
        let cart = json!({"card": card, "quantity": quantity});
        let response = request.header("idempotency-key", key).json(&cart).send().await?;
        Ok((response.status(), response.text().await?))
    }

    /// Orders with the `slow` card, and hangs up once it is charged, before the provider answers.
    pub async fn hang_up_in_mid_charge(&self, key: &str) -> Result<()> {
        let cart = json!({"card": "slow", "quantity": 1}).to_string();
        let request = format!(
            "POST /checkout HTTP/1.1\r\nhost: shop\r\nidempotency-key: {key}\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{cart}",
            cart.len()
        );
        let mut socket = TcpStream::connect(self.address).await?;
        socket.write_all(request.as_bytes()).await?;
        self.until_charged().await?;
        socket.shutdown().await?;
        // The shop closes its end when it has dropped the handler.
        ensure!(socket.read_to_end(&mut Vec::new()).await? == 0, "the shop answered too soon");
        Ok(())
    }

    pub async fn let_provider_answer(&self) -> Result<()> {
        self.client.post(format!("{}/release", self.provider)).send().await?.error_for_status()?;
        Ok(())
    }

    /// How many `requests` or `charges` the provider has had.
    pub async fn count(&self, what: &str) -> Result<usize> {
        let response = self.client.get(format!("{}/ledger", self.provider)).send().await?;
        Ok(response.json::<Value>().await?[what].as_array().context("not in the ledger")?.len())
    }

    pub async fn until_charged(&self) -> Result<()> {
        until(async || Ok(self.count("charges").await? > 0)).await.context("nothing was charged")
    }

    pub async fn until_paid(&self, key: &str) -> Result<()> {
        until(async || Ok(self.shop.orders.get(&key.parse()?).await?.status == "paid"))
            .await
            .context("the order was never marked paid")
    }
}

async fn until(holds: impl AsyncFn() -> Result<bool>) -> Result<()> {
    let polling = async {
        while !holds().await? {
            sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    };
    timeout(Duration::from_secs(20), polling).await?
}
