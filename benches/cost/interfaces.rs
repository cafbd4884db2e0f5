//! A first-try success through each of the other ways to use the library.

use std::{future::ready, time::Duration};

use async_trait::async_trait;
use retry_runtime::{Decision, Effect, IdempotencyKey, Policy, Retrier, retry};
use tokio_util::sync::CancellationToken;

use crate::{
    contenders::{bare, ours},
    measure::{Case, leaked},
    service::{Reply, Service},
};

struct Client(&'static Service);

impl Client {
    #[retry(effect = "pure")]
    async fn method(&self) -> Reply {
        self.0.call::<0>().await
    }
}

#[async_trait]
trait Boxed {
    async fn bare(&self) -> Reply;
    async fn retried(&self) -> Reply;
}

#[async_trait]
impl Boxed for Service {
    async fn bare(&self) -> Reply {
        self.call::<0>().await
    }

    #[retry(effect = "pure")]
    async fn retried(&self) -> Reply {
        self.call::<0>().await
    }
}

#[retry(effect = "pure")]
fn blocking(service: &Service) -> Reply {
    service.reply()
}

#[retry(repairable = 1, effect = "pure")]
async fn repairable(service: &Service) -> Reply {
    std::hint::black_box(feedback!());
    service.call::<0>().await
}

#[retry(effect = "effectful")]
async fn effectful(service: &Service, idempotency_key: &IdempotencyKey) -> Reply {
    std::hint::black_box(idempotency_key);
    service.call::<0>().await
}

#[retry(timeout = "5s", effect = "pure")]
async fn timeout<const PENDING: u8>(service: &Service) -> Reply {
    service.call::<PENDING>().await
}

async fn tokio_timeout<const PENDING: u8>(service: &Service) -> Reply {
    tokio::time::timeout(Duration::from_secs(5), service.call::<PENDING>()).await.unwrap()
}

#[retry(cancel = token, effect = "pure")]
async fn cancel(service: &Service, token: &CancellationToken) -> Reply {
    service.call::<0>().await
}

#[retry(policy = policy, effect = "pure")]
async fn with_policy(service: &Service, policy: &Policy) -> Reply {
    service.call::<0>().await
}

#[retry(effect = "pure")]
async fn nested(service: &Service) -> Reply {
    ours::<0>(service).await
}

#[retry(effect = "idempotent")]
async fn order(service: &Service, key: &IdempotencyKey) -> Reply {
    effectful(service, key).await
}

async fn retrier(service: &Service) -> Reply {
    let mut retrier = Retrier::new("retrier", Effect::Pure);
    loop {
        match service.call::<0>().await {
            Ok(reply) => {
                retrier.succeeded();
                return Ok(reply);
            }
            Err(error) if matches!(retrier.failed(&error), Decision::Stop(_)) => return Err(error),
            Err(_) => {}
        }
        retrier.wait().await;
    }
}

pub fn cases() -> Vec<Case> {
    let client = leaked(Client(leaked(Service::default())));
    let (key, token) = (leaked(IdempotencyKey::random()), leaked(CancellationToken::new()));
    let policy = leaked(Policy::new().transient(5).base_delay(Duration::from_millis(200)));
    vec![
        Case::polled("bare call", bare::<0>),
        Case::polled("method", |_| client.method()),
        Case::polled("two layers", nested),
        Case::polled("repairable", repairable),
        Case::polled("effectful", |service| effectful(service, key)),
        Case::polled("policy", |service| with_policy(service, policy)),
        Case::polled("cancel", |service| cancel(service, token)),
        Case::polled("Retrier's steps", retrier),
        Case::polled("Retrier::run", |service| {
            Retrier::new("run", Effect::Pure).run(|_| service.call::<0>())
        }),
        Case::polled("an effect inside a call", |service| order(service, key)),
        Case::polled("timeout", timeout::<0>),
        Case::polled("tokio's timeout alone", tokio_timeout::<0>),
        Case::polled("timeout, pending once", timeout::<1>),
        Case::polled("tokio's timeout alone, pending once", tokio_timeout::<1>),
        Case::polled("#[async_trait]", Service::retried),
        Case::polled("#[async_trait] alone", Service::bare),
        Case::polled("blocking", |service| ready(blocking(service))),
        Case::polled("bare blocking call", |service| ready(service.reply())),
    ]
}
