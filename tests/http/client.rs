//! The client that retries for every call site.

use std::{
    future::pending,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use futures::{StreamExt, stream};
use reqwest::{Body, Method, Request, Response};
use reqwest_middleware::{
    ClientBuilder, ClientWithMiddleware as Client, Middleware, Next, RequestBuilder,
};
use retry_runtime::{
    Class, Classify, ClassifyExt, Effect, Outcome, Policy, Record, Retrier, Upstream, Verdict,
    failover,
    http::{self, ResponseExt, Retry},
    in_this_attempt, observe, retry,
    testing::no_wait,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    server::{After, Server, client, closed_port, response},
    shop::Shop,
};

fn ours() -> Client {
    http::client(client()).unwrap()
}

async fn records<T>(work: impl Future<Output = T>) -> Vec<Record> {
    no_wait(observe(work)).await.1
}

async fn send(request: RequestBuilder) -> Result<()> {
    request.send().await?.checked().await?;
    Ok(())
}

#[tokio::test]
async fn a_request_has_the_effect_of_the_first_row_that_fits() {
    use Effect::*;
    let (shop, client) = (Shop::start().await, ours());
    let request = |method| client.request(method, shop.url("charge/503"));
    let post = || request(Method::POST);
    for (request, around, effect) in [
        (request(Method::GET).with_extension(AtMostOnce), None, AtMostOnce),
        (post().with_extension(Effectful), None, Effectful),
        (post().with_extension(Effectful), Some(Effectful), Effectful),
        (request(Method::HEAD), Some(AtMostOnce), Pure),
        (request(Method::DELETE), None, Idempotent),
        (post().header("Idempotency-Key", "\"k\""), Some(Pure), Effectful),
        (post().header("Idempotency-Key", " "), None, AtMostOnce),
        (post().header("PayPal-Request-Id", "17"), Some(Effectful), Effectful),
        (post().header("x-order", "17"), Some(AtMostOnce), AtMostOnce),
        (post().header("content-length", "17").body("x".repeat(17)), Some(Effectful), AtMostOnce),
        (post().header("x-correlation-id", "17"), Some(Effectful), AtMostOnce),
        (post().header("X-Idempotency-Key", "child"), Some(Effectful), Effectful),
        (post().header("X-Idempotency-Key", "child"), None, AtMostOnce),
        (post(), Some(Pure), Pure),
        (request(Method::PATCH), Some(Idempotent), Idempotent),
        (post(), Some(Effectful), AtMostOnce),
        (post(), None, AtMostOnce),
    ] {
        let shown = format!("{request:?} in {around:?}");
        let records = match around {
            Some(around) => {
                records(Retrier::new("outer", around).key(17).watch(send(request))).await
            }
            None => records(send(request)).await,
        };
        let attempts = match effect {
            AtMostOnce => 1,
            Effectful if around == Some(Effectful) => 2,
            _ => 4,
        };
        assert_eq!(
            (records[0].effect(), records[0].attempt_count()),
            (effect, attempts),
            "{shown}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_call_around_a_request_is_found_however_it_runs_it() {
    #[retry(effect = "pure")]
    async fn pure(how: &str, client: &Client, url: &str) -> Result<()> {
        let work = || send(client.post(url));
        match how {
            "buffered" => stream::iter([work()]).buffer_unordered(4).next().await.unwrap(),
            "wrapped" => {
                let task = tokio::spawn(in_this_attempt(work()));
                // The task gets to its request while this poll goes on.
                std::thread::sleep(Duration::from_millis(20));
                task.await?
            }
            "blocked on" => futures::executor::block_on(tokio::spawn(in_this_attempt(work())))?,
            _ => {
                let tasks = tokio::task::LocalSet::new();
                tasks.run_until(tasks.spawn_local(work())).await?
            }
        }
    }
    #[retry(effect = "pure")]
    fn blocking(client: &Client, url: &str) -> Result<()> {
        tokio::runtime::Handle::current().block_on(send(client.post(url)))
    }
    let (shop, client) = (Shop::start().await, ours());
    let url = shop.url("charge/503");
    for (how, effect) in [
        ("buffered", Effect::Pure),
        ("wrapped", Effect::Pure),
        ("blocked on", Effect::AtMostOnce),
        ("only driven", Effect::AtMostOnce),
    ] {
        assert_eq!(records(pure(how, &client, &url)).await[0].effect(), effect, "{how}");
    }
    let call = records(async { tokio::task::block_in_place(|| blocking(&client, &url)) });
    assert_eq!(call.await[0].effect(), Effect::Pure);

    let nearer = || under(Effect::AtMostOnce, 3, || send(client.post(&url)));
    let around = || {
        Retrier::new("blocking", Effect::Pure)
            .run_blocking(|_| tokio::runtime::Handle::current().block_on(nearer()))
    };
    let call = records(async { tokio::task::block_in_place(around) });
    assert_eq!(call.await[0].effect(), Effect::AtMostOnce);
}

#[tokio::test]
async fn a_bodys_own_hint_is_kept_over_what_the_client_has_read() {
    let (shop, client) = (
        Shop::start().await,
        Retry::new().policy(Policy::new().transient(0)).client(client()).unwrap(),
    );
    let own = Verdict::transient().with_tag("http_503").with_retry_after(Duration::from_secs(3600));
    let get = || async {
        let response = client.get(shop.url("refuse/503")).send().await?;
        Ok(response.error_for_status().map(drop).classify_as(own.clone())?)
    };
    assert_eq!(records(under(Effect::Pure, 3, get)).await[1].outcome(), Outcome::HintTooLong);
}

#[tokio::test]
async fn a_function_that_forgets_to_send_its_key_is_not_retried_and_its_record_says_why() {
    #[retry(transient = 3, effect = "effectful", key = order)]
    async fn charge(client: &Client, url: &str, order: &str) -> Result<()> {
        send(client.post(url).body(order.to_owned())).await
    }
    let shop = Shop::start().await;
    let records = records(charge(&ours(), &shop.url("charge/504"), "order-1")).await;
    assert_eq!((shop.charges(), records.len()), (1, 2));
    assert!(
        records.iter().all(|it| it.in_doubt() && it.advice().unwrap().contains("did not send"))
    );
}

#[tokio::test]
async fn its_retries_and_those_around_it_do_not_multiply() {
    #[retry(effect = "pure")]
    async fn fetch(client: &Client, url: &str) -> Result<()> {
        send(client.get(url)).await
    }
    let shop = Shop::start().await;
    let records = records(fetch(&ours(), &shop.url("refuse/503"))).await;
    assert_eq!((shop.requests(), records[1].outcome()), (4, Outcome::Nested));
    assert_eq!(records[0].function(), "GET 127.0.0.1");
    assert!(
        !format!("{records:?}").contains("SECRET") && !format!("{records:?}").contains("refuse")
    );
}

#[tokio::test]
async fn the_caller_gets_the_last_response_with_its_body() {
    let (shop, client) = (Shop::start().await, ours());
    let url = shop.url("refuse/503");
    let last = no_wait(client.get(&url).send()).await.unwrap();
    assert_eq!(
        (last.status().as_u16(), last.url().as_str(), last.content_length()),
        (503, &*url, Some(8))
    );
    assert!(last.remote_addr().is_some());
    assert_eq!(last.text().await.unwrap(), "answer 4");

    let long = "x".repeat(300_000);
    let server = Server::sending(response("400 X", &long), After::Close).await;
    assert_eq!(client.get(server.url()).send().await.unwrap().text().await.unwrap(), long);
    let cut = Server::sending(response("400 X\r\ncontent-length: 9", "abc"), After::Close).await;
    client
        .get(cut.url())
        .send()
        .await
        .unwrap()
        .text()
        .await
        .expect_err("it was cut for the caller too");
}

#[tokio::test]
async fn it_reads_a_providers_code_and_heeds_a_hint() {
    let quota = r#"{"error":{"type":"insufficient_quota"}}"#;
    let server = Server::sending(response("429 X", quota), After::Close).await;
    let (answer, records) = observe(ours().get(server.url()).send()).await;
    assert_eq!(
        (server.connections(), records[0].tag(), records[0].needs_review()),
        (1, Some("quota"), true)
    );
    assert_eq!(answer.unwrap().checked().await.unwrap_err().body(), quota.as_bytes());

    let server = Server::sending(response("503 X\r\nretry-after: 100", ""), After::Close).await;
    assert!(
        self::records(ours().get(server.url()).send()).await[0].failures()[0].waited().as_secs()
            >= 100
    );
}

#[tokio::test]
async fn an_everyday_refusal_needs_no_review_and_a_redirect_that_is_not_followed_is_no_failure() {
    let (shop, client) = (Shop::start().await, ours());
    for (code, reviews) in [
        (404, vec![false]),
        (422, vec![false]),
        (401, vec![true]),
        (501, vec![true]),
        (304, vec![]),
    ] {
        let records = records(client.get(shop.url(&format!("refuse/{code}"))).send()).await;
        assert_eq!(records.iter().map(Record::needs_review).collect::<Vec<_>>(), reviews, "{code}");
    }
}

#[tokio::test]
async fn a_last_refusal_does_not_hide_an_earlier_doubt() {
    let shop = Shop::start().await;
    let request = ours().post(shop.url("charge-then-refuse/422")).header("idempotency-key", "k");
    let (error, records) = no_wait(observe(send(request))).await;
    assert!(error.unwrap_err().classify().may_have_applied() && records[0].in_doubt());
    assert_eq!(records[0].idempotency_key(), Some("k"));
}

#[tokio::test]
async fn a_body_that_cannot_be_cloned_is_sent_once() {
    let shop = Shop::start().await;
    let body = Body::wrap_stream(stream::iter([io::Result::Ok("part")]));
    let answer = no_wait(ours().put(shop.url("refuse-once/503")).body(body).send()).await.unwrap();
    assert_eq!((answer.status().as_u16(), shop.requests()), (503, 1));
}

#[tokio::test]
async fn a_policy_and_an_upstream_apply() {
    let silent = Server::sending("", After::Stall).await;
    let policy = Policy::new().transient(1).timeout(Duration::from_millis(30));
    let hurried = Retry::new().policy(policy).client(client()).unwrap();
    let error = no_wait(hurried.get(silent.url()).send()).await.unwrap_err();
    assert_eq!((silent.connections(), error.classify().tag()), (2, Some("timeout")));

    let (shop, upstream) =
        (Shop::start().await, Arc::new(Upstream::builder("shop").budget(0.0, 1).build()));
    let client = Retry::new().upstream(upstream).client(client()).unwrap();
    assert_eq!(
        records(client.get(shop.url("refuse/503")).send()).await[0].outcome(),
        Outcome::Budget
    );
}

#[tokio::test]
async fn its_error_has_a_verdict_through_anyhow_too() {
    let (_port, down) = closed_port();
    let error = no_wait(ours().get(format!("http://{down}")).send()).await.unwrap_err();
    assert!(error.is_connect());
    assert_eq!(anyhow::Error::new(error).context("fetching").classify().class(), Class::Transient);
}

/// Runs `work` as a call with `retries`.
async fn under<F: Future<Output = Result<()>>>(
    effect: Effect,
    retries: u32,
    mut work: impl FnMut() -> F,
) -> Result<()> {
    let policy = Policy::new().transient(retries);
    Retrier::new("outer", effect).key("order-1").policy(&policy).run(|_| work()).await
}

#[tokio::test]
async fn a_request_has_the_retries_of_the_call_around_it() {
    for (effect, retries, requests) in [
        (Effect::Effectful, 0, 1),
        (Effect::Effectful, 5, 6),
        (Effect::Pure, 0, 4),
        (Effect::Pure, 5, 6),
    ] {
        let (shop, client) = (Shop::start().await, ours());
        let request = || send(client.post(shop.url("refuse/503")).header("x-order", "order-1"));
        records(under(effect, retries, request)).await;
        assert_eq!(shop.requests(), requests, "{effect} with {retries}");
    }
}

#[tokio::test]
async fn an_outer_key_does_not_reach_past_an_at_most_once_call() {
    let (shop, client) = (Shop::start().await, ours());
    let request = || send(client.post(shop.url("charge/503")).header("x-order", "order-1"));
    records(under(Effect::Effectful, 1, || under(Effect::AtMostOnce, 3, request))).await;
    assert_eq!(shop.charges(), 1);

    let keyed = || Retrier::new("inner", Effect::Effectful).key("other").run(|_| request());
    records(under(Effect::Effectful, 1, || under(Effect::AtMostOnce, 3, keyed))).await;
    assert_eq!(shop.charges(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_error_body_is_read_only_so_far_and_for_so_long() {
    struct Refuse(fn() -> Body);
    #[async_trait::async_trait]
    impl Middleware for Refuse {
        async fn handle(
            &self,
            _: Request,
            _: &mut ::http::Extensions,
            _: Next<'_>,
        ) -> reqwest_middleware::Result<Response> {
            Ok(::http::Response::builder().status(400).body(self.0()).unwrap().into())
        }
    }
    fn stalling_after<const KB: usize>() -> Body {
        let start = stream::repeat_with(|| io::Result::Ok(vec![b' '; 1024])).take(KB);
        Body::wrap_stream(start.chain(stream::pending()))
    }
    for (refuse, seconds) in [(Refuse(stalling_after::<64>), 3), (Refuse(stalling_after::<65>), 0)]
    {
        let client = ClientBuilder::from_client(ours()).with(refuse).build();
        let start = tokio::time::Instant::now();
        assert_eq!(client.get("http://127.0.0.1").send().await.unwrap().status(), 400);
        assert_eq!(start.elapsed().as_secs(), seconds);
    }
}

#[tokio::test]
async fn a_put_that_may_have_applied_leaves_the_effect_around_it_in_doubt() {
    let (shop, client) = (Shop::start().await, ours());
    let put = |path| send(client.put(shop.url(path)));
    let refused = records(under(Effect::AtMostOnce, 3, || put("charge-then-refuse/402"))).await;
    let then_declined = || async {
        put("charge/200").await?;
        send(client.post(shop.url("refuse/402"))).await
    };
    let declined = records(under(Effect::AtMostOnce, 3, then_declined)).await;
    assert!(refused[1].in_doubt() && declined[1].in_doubt());
    assert!(!records(under(Effect::AtMostOnce, 3, || put("refuse/402"))).await[1].in_doubt());
}

#[tokio::test]
async fn an_earlier_refusal_is_not_returned_for_an_attempt_that_timed_out() {
    let is_first = AtomicBool::new(true);
    let server = Server::start(move |mut socket| {
        let is_first = is_first.swap(false, Relaxed);
        async move {
            _ = socket.read(&mut [0; 8192]).await;
            if !is_first {
                pending::<()>().await;
            }
            _ = socket.write_all(response("429 X", "").as_bytes()).await;
        }
    })
    .await;
    let policy = Policy::new().timeout(Duration::from_millis(200));
    let hurried = Retry::new().policy(policy).client(client()).unwrap();
    let error = no_wait(hurried.post(server.url()).send()).await.unwrap_err();
    assert_eq!((server.connections(), error.classify().tag()), (2, Some("timeout")));

    let slow_body = Server::sending(response("400 X", "bad"), After::Stall).await;
    let answer = no_wait(hurried.get(slow_body.url()).send()).await.unwrap();
    assert_eq!((slow_body.connections(), answer.status().as_u16()), (1, 400));
}

#[tokio::test]
async fn error_for_status_does_not_undo_what_the_client_has_read() {
    for (head, body) in [
        ("429 X\r\nretry-after: 3600", ""),
        ("429 X", r#"{"error":{"type":"insufficient_quota"}}"#),
    ] {
        let (server, client) = (Server::sending(response(head, body), After::Close).await, ours());
        let get = || async {
            client.get(server.url()).send().await?.error_for_status()?;
            Ok(())
        };
        records(under(Effect::Pure, 3, get)).await;
        assert_eq!(server.connections(), 1, "{head}");
    }
}

#[tokio::test]
async fn an_upload_that_its_function_repeats_needs_no_review() {
    let (shop, client) = (Shop::start().await, ours());
    let body = || Body::wrap_stream(stream::iter([io::Result::Ok("part")]));
    let upload = || send(client.post(shop.url("refuse-once/429")).body(body()));
    let records = records(under(Effect::AtMostOnce, 3, upload)).await;
    assert_eq!((shop.charges(), records.iter().any(Record::needs_review)), (1, false));
}

#[tokio::test]
async fn a_path_that_the_server_echoes_is_left_out() {
    let server = Server::sending(response("404 X", "Cannot GET /hook/SECRET"), After::Close).await;
    let (error, records) = observe(send(ours().get(server.url()))).await;
    assert!(!format!("{error:?} {records:?}").contains("SECRET"));
}

#[tokio::test]
async fn failover_moves_on_from_a_refusal_and_not_from_a_plain_request_that_was_answered() {
    let (shop, client) = (Shop::start().await, ours());
    let ask = |path| send(client.post(shop.url(path)).with_extension(Effect::Pure));
    failover(["refuse/404", "charge/200"].map(ask)).await.unwrap();

    let plain = crate::server::client().build().unwrap();
    let order = async |then| {
        plain.post(shop.url("charge/200")).send().await?.checked().await?;
        ask(then).await
    };
    assert!(failover([order("refuse/404"), order("refuse/200")]).await.is_err());
    assert_eq!(shop.charges(), 2);
}
