//! Rate-limit headers, from a socket to an upstream.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use retry_runtime::{Upstream, http::ResponseExt, retry};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::server::{Server, client, response};

const COMPLETION: &str = r#"{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}"#;
const TOKENS: f64 = 100.0;
const PERIOD: Duration = Duration::from_millis(400);

/// Allows so many requests and tokens in each period, and counts its refusals.
async fn provider(limits: [f64; 2]) -> (Server, Arc<Mutex<u32>>) {
    let (state, refused) = (Mutex::new((limits, Instant::now())), Arc::new(Mutex::new(0)));
    let counted = Arc::clone(&refused);
    let server = Server::start(move |mut socket| {
        let (left, at) = &mut *state.lock().unwrap();
        let periods = std::mem::replace(at, Instant::now()).elapsed().div_duration_f64(PERIOD);
        *left = [0, 1].map(|kind| (left[kind] + periods * limits[kind]).min(limits[kind]));
        let mut head = if left[0] >= 1.0 && left[1] >= TOKENS {
            *left = [left[0] - 1.0, left[1] - TOKENS];
            "200 OK".to_owned()
        } else {
            *counted.lock().unwrap() += 1;
            "429 Too Many Requests".to_owned()
        };
        for ((kind, limit), left) in ["requests", "tokens"].into_iter().zip(limits).zip(*left) {
            let reset = PERIOD.mul_f64(1.0 - left / limit).as_millis() + 1;
            let values = [limit.to_string(), left.floor().to_string(), format!("{reset}ms")];
            for (name, value) in ["limit", "remaining", "reset"].into_iter().zip(values) {
                head += &format!("\r\nx-ratelimit-{name}-{kind}: {value}");
            }
        }
        async move {
            let _ = socket.read(&mut [0; 8192]).await;
            let _ = socket.write_all(response(&head, COMPLETION).as_bytes()).await;
        }
    });
    (server.await, refused)
}

#[retry(effect = "pure", upstream = upstream, cost = TOKENS)]
async fn ask(upstream: &Upstream, url: &str, is_completion: bool) -> anyhow::Result<()> {
    let response = client().build()?.get(url).send().await?;
    match is_completion {
        true => _ = response.completion().await?,
        false => _ = response.checked().await?,
    }
    Ok(())
}

#[tokio::test]
async fn checked_and_completion_keep_calls_under_either_limit() {
    for (limits, is_completion) in
        [[10.0, 1e6], [1e3, 1e3]].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let (upstream, (server, refused)) = (Upstream::new("llm"), provider(limits).await);
        for _ in 0..20 {
            ask(&upstream, &server.url(), is_completion).await.unwrap();
        }
        assert_eq!(*refused.lock().unwrap(), 0, "{limits:?}");
    }
}
