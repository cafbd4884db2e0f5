//! Verdicts against a real nginx.
//!
//! ```text
//! scripts/with-services.sh cargo test --all-features --test services_http -- --ignored
//! ```

use reqwest::{Client, StatusCode};
use retry_runtime::{
    Class, Classify, Interrupted, Outcome, Upstream,
    http::{HttpError, ResponseExt},
    observe, retry,
    testing::no_wait,
};

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    #[error(transparent)]
    Network(#[from] reqwest::Error),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

struct Nginx {
    client: Client,
    url: String,
}

impl Nginx {
    #[allow(deprecated, reason = "ring is the quickest provider to build")]
    fn new() -> Self {
        let _ = rustls::crypto::ring::default_provider().install_default();
        let url =
            std::env::var("RETRY_TEST_NGINX").expect("run this under scripts/with-services.sh");
        Self { client: Client::builder().no_proxy().tls_certs_only([]).build().unwrap(), url }
    }

    async fn get(&self, path: &str) -> Result<StatusCode, Error> {
        Ok(self.client.get(format!("{}{path}", self.url)).send().await?.checked().await?.status())
    }

    #[retry(transient = 2, effect = "pure", base_delay = "1ms")]
    async fn read(&self, path: &str) -> Result<StatusCode, Error> {
        self.get(path).await
    }

    #[retry(transient = 2, effect = "at_most_once", base_delay = "1ms")]
    async fn write(&self, path: &str) -> Result<(), Error> {
        self.client.post(format!("{}{path}", self.url)).body("x").send().await?.checked().await?;
        Ok(())
    }
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_rate_limit_is_waited_out() {
    let nginx = Nginx::new();
    let burst = futures::future::join_all((0..20).map(|_| nginx.get("/limited"))).await;
    let verdict = burst.into_iter().find_map(Result::err).expect("a burst is limited").classify();
    assert!(verdict.is_throttled() && verdict.may_have_applied(), "{verdict:?}");

    // Of two calls in a row, at least one meets the limit.
    let (statuses, records) =
        observe(async { [nginx.read("/limited").await, nginx.read("/limited").await] }).await;
    assert_eq!(statuses.map(Result::unwrap), [StatusCode::OK; 2]);
    assert_eq!(records[0].outcome(), Outcome::Recovered);
    assert_eq!(records[0].failures()[0].tag(), Some("http_429"));
    assert!(records[0].failures()[0].waited() >= verdict.retry_after().unwrap());
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_gateway_error_is_retried_for_a_read_and_in_doubt_for_a_write() {
    let nginx = Nginx::new();
    for (path, tag) in [("/down", "http_502"), ("/silent", "http_504")] {
        let (result, records) = observe(nginx.read(path)).await;
        assert_eq!(result.unwrap_err().classify().class(), Class::Transient);
        assert_eq!((records[0].outcome(), records[0].attempt_count()), (Outcome::Exhausted, 3));
        assert_eq!(records[0].tag(), Some(tag));

        let (_, records) = observe(nginx.write(path)).await;
        assert_eq!(
            (records[0].outcome(), records[0].attempt_count()),
            (Outcome::MayHaveApplied, 1)
        );
        assert!(records[0].in_doubt());
    }
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_spent_allowance_is_waited_for_and_then_kept_to() {
    #[retry(effect = "pure", upstream = upstream, cost = 500)]
    async fn ask(upstream: &Upstream, nginx: &Nginx) -> Result<String, Error> {
        let url = format!("{}/allowance/shared", nginx.url);
        Ok(nginx.client.get(url).send().await?.completion().await?)
    }
    let (nginx, upstream) = (Nginx::new(), Upstream::new("nginx"));
    let ((), records) = observe(async {
        for _ in 0..2 {
            nginx.read("/allowance/alone").await.unwrap();
        }
        for _ in 0..5 {
            ask(&upstream, &nginx).await.unwrap();
        }
    })
    .await;
    // Headers that have never shown room are believed after one refusal.
    let failures: Vec<_> = records.iter().map(|record| record.failures().len()).collect();
    assert_eq!(failures, [1, 1]);
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_post_that_nginx_redirects_is_sent_once_and_is_in_doubt() {
    let nginx = Nginx::new();
    let client =
        retry_runtime::http::client(Client::builder().no_proxy().tls_certs_only([])).unwrap();
    let post = |path| no_wait(observe(client.post(format!("{}{path}", nginx.url)).send()));
    for path in ["/see-other", "/found"] {
        for records in [observe(nginx.write(path)).await.1, post(path).await.1] {
            assert_eq!((records[0].attempt_count(), records[0].in_doubt()), (1, true), "{path}");
        }
    }
    let records = post("/too-many").await.1;
    assert_eq!((records[0].attempt_count(), records[0].in_doubt()), (4, false));
}
