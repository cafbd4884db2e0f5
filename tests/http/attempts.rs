//! How many requests a server sees when the verdicts drive `#[retry]`.

use std::error::Error;

use reqwest::{Client, Proxy, redirect};
use retry_runtime::{
    http::{self, ResponseExt},
    observe, retry,
    testing::no_wait,
};

use crate::server::{After, Server, client, closed_port, response};

#[retry(transient = 3, effect = "pure")]
async fn fetch(client: &Client, url: &str) -> anyhow::Result<String> {
    Ok(client.get(url).send().await?.completion().await?)
}

#[retry(transient = 3, effect = "at_most_once")]
async fn send(client: &Client, url: &str) -> Result<(), Box<dyn Error + Send + Sync>> {
    client.post(url).send().await?.checked().await?;
    Ok(())
}

#[retry(transient = 3, effect = "at_most_once", classify = http::classify_without_redirects)]
async fn send_directly(client: &Client, url: &str) -> reqwest::Result<()> {
    client.post(url).send().await.map(drop)
}

#[tokio::test]
async fn a_proxy_that_refuses_connect_is_asked_once() {
    let proxy = Server::sending(response("403 Forbidden", ""), After::Close).await;
    let client = client().proxy(Proxy::all(format!("http://{}", proxy.address)).unwrap());
    no_wait(fetch(&client.build().unwrap(), "https://a.invalid")).await.unwrap_err();
    assert_eq!(proxy.connections(), 1);
}

#[tokio::test]
async fn only_transient_failures_are_sent_again() {
    for (answer, requests) in [
        (response("503 X", ""), 4),
        (response("200 X", r#"{"error":{"type":"overloaded_error"}}"#), 4),
        (String::new(), 4),
        (response("429 X", r#"{"error":{"type":"insufficient_quota"}}"#), 1),
        (response("200 X", r#"{"stop_reason":"refusal"}"#), 1),
    ] {
        let server = Server::sending(&*answer, After::Close).await;
        let (client, url) = (client().build().unwrap(), server.url());
        let (_, records) = no_wait(observe(fetch(&client, &url))).await;
        assert_eq!(server.connections(), requests, "{answer}");
        assert!(!format!("{records:?}").contains("key=SECRET"));
    }
}

#[tokio::test]
async fn an_effect_is_sent_again_only_with_proof() {
    let (_port, down) = closed_port();
    let redirect = format!("303 X\r\nlocation: http://{down}");
    for (head, requests) in [
        ("429 X\r\nstripe-version: 1", 4),
        ("429 X", 1),
        ("503 X", 1),
        ("408 X", 1),
        (&redirect, 1),
    ] {
        let server = Server::sending(response(head, ""), After::Close).await;
        no_wait(send(&client().build().unwrap(), &server.url())).await.unwrap_err();
        assert_eq!(server.connections(), requests, "{head}");
    }

    let client = client().redirect(redirect::Policy::none()).build().unwrap();
    let (_, records) = no_wait(observe(send_directly(&client, &format!("http://{down}")))).await;
    assert_eq!((records[0].attempt_count(), records[0].in_doubt()), (4, false));
}
