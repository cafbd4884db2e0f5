//! `http::client` beside reqwest-retry, with three retries each: `cargo bench --bench client`.

use std::{
    collections::HashMap,
    hint::black_box,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Result;
use axum::{
    Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use futures::{StreamExt, stream};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware as Client, Middleware, Next};
use reqwest_retry::{RetryTransientMiddleware, policies::ExponentialBackoff};
use retry_runtime::{Policy, Record, http::Retry, observe};

const ORDERS: u64 = 5000;
const DELAY: Duration = Duration::from_millis(2);

#[allow(deprecated, reason = "ring is the quickest provider to build")]
fn builder() -> reqwest::ClientBuilder {
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

fn clients() -> Result<[(&'static str, Client); 3]> {
    let policy = Policy::new().transient(3).base_delay(DELAY).max_delay(DELAY * 8);
    let backoff =
        ExponentialBackoff::builder().retry_bounds(DELAY, DELAY * 8).build_with_max_retries(3);
    let peer = ClientBuilder::new(builder().build()?)
        .with(RetryTransientMiddleware::new_with_policy(backoff));
    Ok([
        ("no retries", builder().build()?.into()),
        ("reqwest-retry", peer.build()),
        ("http::client", Retry::new().policy(policy).client(builder())?),
    ])
}

/// Answers in place of the network, so that only the middleware is timed.
struct Answer;

#[async_trait::async_trait]
impl Middleware for Answer {
    async fn handle(
        &self,
        request: reqwest::Request,
        _: &mut http::Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        black_box(request);
        Ok(http::Response::new("").into())
    }
}

/// The least of many rounds, taken in turn, so that a busy machine favours none.
async fn cost() -> Result<()> {
    const CALLS: u32 = 2000;
    let clients = clients()?
        .map(|(name, client)| (name, ClientBuilder::from_client(client).with(Answer).build()));
    println!("| Added to a success | reqwest-retry | http::client |\n|---|--:|--:|");
    for is_post in [false, true] {
        let mut best = [Duration::MAX; 3];
        for _ in 0..200 {
            for ((_, client), best) in clients.iter().zip(&mut best) {
                let url = "http://127.0.0.1/v1/charges?expand=customer";
                let request = || match is_post {
                    true => {
                        client.post(url).header("idempotency-key", "order-17").body("cents=1250")
                    }
                    false => client.get(url),
                };
                let requests: Vec<_> =
                    (0..CALLS).map(|_| request().bearer_auth("token").build()).collect();
                let started = Instant::now();
                for request in requests {
                    black_box(client.execute(request?).await?);
                }
                *best = (started.elapsed() / CALLS).min(*best);
            }
        }
        let name = if is_post { "POST with a key" } else { "GET" };
        println!("| {name} | {:?} | {:?} |", best[1] - best[0], best[2] - best[0]);
    }
    Ok(())
}

/// For each order, its requests and its charges.
type Books = Arc<Mutex<HashMap<u64, (u64, u32)>>>;

/// Of every 100 requests, 10 get a 429 and 5 a 503. Of those that are charged, 5 then get a 504, and 5
/// a redirect to a page that answers 429.
async fn charge(
    State(books): State<Books>,
    Path(order): Path<u64>,
    headers: HeaderMap,
) -> Response {
    let mut books = books.lock().unwrap();
    let (requests, charges) = books.entry(order).or_default();
    *requests += 1;
    let luck = SmallRng::seed_from_u64(order << 8 | *requests).random_range(0..100);
    if luck >= 15 {
        *charges = if headers.contains_key("idempotency-key") { 1 } else { *charges + 1 };
    }
    match luck {
        0..10 => StatusCode::TOO_MANY_REQUESTS.into_response(),
        10..15 => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        15..20 => StatusCode::GATEWAY_TIMEOUT.into_response(),
        20..25 => (StatusCode::SEE_OTHER, [("location", format!("/{order}"))]).into_response(),
        _ => StatusCode::OK.into_response(),
    }
}

async fn faulty_shop(name: &str, client: &Client, has_keys: bool) -> Result<()> {
    let (listener, books) = (tokio::net::TcpListener::bind("127.0.0.1:0").await?, Books::default());
    let url = format!("http://{}", listener.local_addr()?);
    let routes = Router::new().route("/{order}", post(charge).get(StatusCode::TOO_MANY_REQUESTS));
    tokio::spawn(axum::serve(listener, routes.with_state(books.clone())).into_future());
    let place = async |order: u64| {
        let request = client.post(format!("{url}/{order}"));
        let request = if has_keys { request.header("idempotency-key", order) } else { request };
        let (answer, records) = observe(request.send()).await;
        (
            order,
            answer.is_ok_and(|answer| answer.status().is_success()),
            records.iter().any(Record::in_doubt),
        )
    };
    let results: Vec<_> = stream::iter(0..ORDERS).map(place).buffer_unordered(50).collect().await;
    let books = books.lock().unwrap();
    let count = |test: fn(u32, bool, bool) -> bool| {
        results
            .iter()
            .filter(|(order, is_ok, in_doubt)| test(books[order].1, *is_ok, *in_doubt))
            .count()
    };
    println!(
        "| {} | {name} | {} | {} | {} | {} | {} |",
        if has_keys { "With keys" } else { "Without" },
        count(|charges, _, _| charges > 1),
        count(|charges, is_ok, in_doubt| charges > 0 && !is_ok && !in_doubt),
        count(|_, _, in_doubt| in_doubt),
        count(|charges, _, _| charges == 0),
        books.values().map(|(requests, _)| requests).sum::<u64>(),
    );
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    cost().await?;
    println!(
        "\n| {ORDERS} orders | Client | Charged twice | Hidden | In doubt | Lost | POSTs |\n|---|---|--:|--:|--:|--:|--:|"
    );
    for has_keys in [true, false] {
        for (name, client) in clients()? {
            faulty_shop(name, &client, has_keys).await?;
        }
    }
    Ok(())
}
