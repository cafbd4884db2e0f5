//! No documented path repeats or hides a POST because one step of the attempt was refused.

use std::io;

use anyhow::Result;
use reqwest::redirect::Policy;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware as Client};
use retry_runtime::{
    Classify, ClassifyExt, Record, Verdict,
    http::{self, HttpError, ResponseExt, Retry},
    observe, retry,
    testing::no_wait,
};

use crate::{
    headers,
    server::{client, closed_port},
    shop::Shop,
    status,
};

#[derive(Clone, Copy, Debug)]
enum Check {
    Checked,
    Completion,
    ErrorForStatus,
    OtherClient,
    WithoutRedirects,
}
use Check::*;

#[retry(effect = "at_most_once")]
async fn post(client: &Client, urls: &[String], check: Check) -> Result<()> {
    for url in urls {
        let response = client.post(url).send().await?;
        match check {
            Checked => drop(response.checked().await?),
            Completion => drop(response.completion().await?),
            ErrorForStatus => drop(response.error_for_status()?),
            WithoutRedirects => drop(response.checked_without_redirects().await?),
            OtherClient if response.status().is_success() => {}
            OtherClient => Err(HttpError::new(response.status(), response.headers().clone(), ""))?,
        }
    }
    Ok(())
}

fn bare() -> Client {
    client().build().unwrap().into()
}

fn ours() -> Client {
    http::client(client()).unwrap()
}

fn stack() -> Client {
    ClientBuilder::new(client().build().unwrap()).with(Retry::new()).build()
}

/// The shop, and the record of the outermost call.
async fn outcome(client: &Client, paths: &[&str], check: Check) -> (Shop, Record) {
    let shop = Shop::start().await;
    let urls: Vec<_> = paths.iter().map(|path| shop.url(path)).collect();
    let record = no_wait(observe(post(client, &urls, check))).await.1.pop().unwrap();
    (shop, record)
}

#[tokio::test]
async fn a_post_that_is_handled_and_redirected_is_made_once_and_is_in_doubt() {
    let custom = || Policy::custom(|attempt| attempt.follow());
    let own_policies = [
        http::client(client().redirect(custom())),
        Retry::new().redirect(custom()).client(client()),
    ];
    for client in [bare(), ours(), stack()].into_iter().chain(own_policies.map(Result::unwrap)) {
        for check in [Checked, Completion, ErrorForStatus, OtherClient] {
            for path in
                ["redirect/429", "redirect/404", "redirect/401", "redirect/425", "redirect/0"]
            {
                let (shop, record) = outcome(&client, &[path], check).await;
                assert_eq!((shop.charges(), record.in_doubt()), (1, true), "{path} {check:?}");
                assert!(record.advice().unwrap().contains("redirect"), "{path} {check:?}");
            }
        }
    }
    // Our client has seen the redirect, whatever the GET was answered with.
    assert!(outcome(&ours(), &["redirect/422"], Checked).await.1.in_doubt());
}

#[tokio::test]
async fn a_charge_and_then_a_refusal_is_made_once_and_is_in_doubt() {
    for client in [bare(), ours(), stack()] {
        for check in [Checked, WithoutRedirects, ErrorForStatus] {
            for second in ["refuse/429", "refuse/402", "refuse/422"] {
                let (shop, record) = outcome(&client, &["charge/200", second], check).await;
                assert_eq!((shop.charges(), record.in_doubt()), (1, true), "{second} {check:?}");
            }
        }
    }
}

#[tokio::test]
async fn no_kind_of_proof_outweighs_an_earlier_answer_outside_a_pure_call() {
    #[retry(effect = "pure")]
    async fn look_up(client: &Client, url: &str) -> Result<()> {
        client.get(url).send().await?.checked().await?;
        Ok(())
    }
    #[retry(effect = "at_most_once")]
    async fn then_refused(first: &impl AsyncFn()) -> Result<()> {
        first().await;
        Ok(Err(io::Error::other("busy")).classify_as(Verdict::transient().not_applied())?)
    }
    let (shop, bare, ours) = (Shop::start().await, bare(), ours());
    for path in ["charge/200", "charge/504"] {
        let url = shop.url(path);
        let send = async || drop(bare.post(&url).send().await.unwrap().checked().await);
        let record = no_wait(observe(then_refused(&send))).await.1.pop().unwrap();
        assert_eq!((record.attempt_count(), record.in_doubt()), (1, true));
        assert!(record.advice().unwrap().contains("earlier request"));
    }
    let url = shop.url("refuse/200");
    let in_pure_call = async || look_up(&bare, &url).await.unwrap();
    let by_our_client = async || drop(ours.get(&url).send().await.unwrap().checked().await);
    for (_, mut records) in [
        no_wait(observe(then_refused(&in_pure_call))).await,
        no_wait(observe(then_refused(&by_our_client))).await,
    ] {
        let record = records.pop().unwrap();
        assert_eq!((record.attempt_count(), record.in_doubt()), (4, false));
    }
}

#[tokio::test]
async fn a_refusal_is_still_proof_where_no_redirect_can_have_come_first() {
    let no_redirects = || client().redirect(Policy::none());
    for (client, check) in [
        (no_redirects().build().unwrap().into(), WithoutRedirects),
        (ours(), Checked),
        (http::client(no_redirects()).unwrap(), Checked),
    ] {
        let (shop, record) = outcome(&client, &["refuse/429"], check).await;
        assert_eq!((shop.requests(), record.in_doubt()), (4, false));
    }
    for path in ["refuse/402", "refuse/413", "refuse/422"] {
        assert!(!outcome(&bare(), &[path], Checked).await.1.in_doubt(), "{path}");
    }
    let (_port, down) = closed_port();
    let records = no_wait(observe(post(&ours(), &[format!("http://{down}")], Checked))).await.1;
    assert_eq!((records[0].attempt_count(), records.iter().any(Record::in_doubt)), (4, false));

    let throttled = |pairs: &[_]| HttpError::new(status(429), headers(pairs.iter().copied()), "");
    assert!(!throttled(&[("stripe-version", "2026-01-01")]).classify().may_have_applied());
    assert!(!throttled(&[]).without_redirects().classify().may_have_applied());
}

#[tokio::test]
async fn a_redirect_policy_on_the_builder_is_kept() {
    let (shop, client) =
        (Shop::start().await, http::client(client().redirect(Policy::none())).unwrap());
    assert_eq!(client.post(shop.url("redirect/200")).send().await.unwrap().status(), 303);
}
