//! Costs, and what rate-limit headers make calls do.

use std::{sync::Mutex, time::Duration};

use futures::future::join_all;
use reqwest::{StatusCode, header::HeaderMap};
use retry_runtime::{
    Classify, Effect, Retrier, Upstream, WaitingFor,
    http::{HttpError, report_rate_limits},
    retry,
};
use tokio::time::{Instant, sleep, timeout};

use crate::{service::Error, support::*};

fn headers(kind: &str, [limit, remaining, reset]: [&str; 3]) -> HeaderMap {
    let values = [("limit", limit), ("remaining", remaining), ("reset", reset)];
    let header = |(name, value): (&str, &str)| {
        (format!("x-ratelimit-{name}-{kind}").parse().unwrap(), value.parse().unwrap())
    };
    values.into_iter().map(header).collect()
}

/// Limits requests and tokens by the minute, and sends headers as OpenAI does.
struct Provider {
    limits: [f64; 2],
    /// What is left, when that was counted, and the refusals.
    state: Mutex<([f64; 2], Instant, u32)>,
}

impl Provider {
    fn new(limits: [f64; 2]) -> Self {
        Self { limits, state: Mutex::new((limits, Instant::now(), 0)) }
    }

    fn refused(&self) -> u32 {
        self.state.lock().unwrap().2
    }

    fn answer(&self, tokens: u32) -> (bool, HeaderMap) {
        let (left, counted, refused) = &mut *self.state.lock().unwrap();
        let minutes = std::mem::replace(counted, Instant::now()).elapsed().as_secs_f64() / 60.0;
        *left = [0, 1].map(|at| (left[at] + minutes * self.limits[at]).min(self.limits[at]));
        let is_accepted = left[0] >= 1.0 && left[1] >= tokens.into();
        match is_accepted {
            true => *left = [left[0] - 1.0, left[1] - f64::from(tokens)],
            false => *refused += 1,
        }
        let kinds = ["requests", "tokens"].into_iter().zip(self.limits).zip(*left);
        let all = kinds.flat_map(|((kind, limit), left)| {
            let reset = format!("{}ms", ((1.0 - left / limit) * 60_000.0).ceil());
            let named = headers(kind, [&limit.to_string(), &left.floor().to_string(), &reset]);
            named.into_iter().map(|(name, value)| (name.unwrap(), value))
        });
        (is_accepted, all.collect())
    }

    async fn request(&self, tokens: u32) -> Result<(), Error> {
        let (is_accepted, headers) = self.answer(tokens);
        sleep(millis(if is_accepted { 800 } else { 20 })).await;
        report_rate_limits(&headers);
        let refusal = || HttpError::new(StatusCode::TOO_MANY_REQUESTS, headers, b"").classify();
        if is_accepted { Ok(()) } else { Err(Error::Answer(refusal())) }
    }
}

#[retry(effect = "pure", upstream = upstream, cost = estimate)]
async fn ask(
    upstream: &Upstream,
    provider: &Provider,
    estimate: u64,
    tokens: u32,
) -> Result<(), Error> {
    provider.request(tokens).await
}

#[tokio::test(start_paused = true)]
async fn headers_on_successes_keep_a_batch_under_both_limits() {
    // The jobs average 2,550 tokens, so a different limit binds in each case.
    for (limits, minutes) in [([100.0, 1e6], 9.0), ([5000.0, 255_000.0], 9.0)] {
        let (upstream, provider, started) =
            (Upstream::new("llm"), Provider::new(limits), Instant::now());
        let worker = async |worker: u32| {
            for tokens in (0..50).map(|job| 100 + (job + worker * 7) % 50 * 100) {
                ask(&upstream, &provider, tokens.into(), tokens).await.unwrap();
            }
        };
        join_all((0..20).map(worker)).await;
        let time = started.elapsed().as_secs_f64() / 60.0 / minutes;
        assert!(provider.refused() <= 5 && time < 1.05, "{} refused, {time}", provider.refused());
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_allowance_is_waited_for_with_no_upstream() {
    #[retry(effect = "pure")]
    async fn alone(provider: &Provider) -> Result<(), Error> {
        provider.request(740).await
    }
    for limits in [[1.0, 1e6], [1e3, 1e3]] {
        let provider = Provider::new(limits);
        alone(&provider).await.unwrap();
        alone(&provider).await.unwrap();
        assert!(provider.refused() <= 3, "{} refused", provider.refused());
    }
}

#[tokio::test(start_paused = true)]
async fn a_cost_beyond_the_whole_limit_still_gets_its_attempt() {
    let known = Upstream::builder("llm").cost_rate(1000, secs(60)).build();
    for upstream in [Upstream::new("llm"), known] {
        let provider = Provider::new([100.0, 1000.0]);
        for estimate in [700, 5000, u64::MAX, 0, 700] {
            let asked = timeout(secs(125), ask(&upstream, &provider, estimate, 700)).await;
            assert!(matches!(asked, Ok(Ok(()))), "{estimate}: {asked:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retrier_says_what_it_waits_for() {
    let (upstream, provider) = (Upstream::new("llm"), Provider::new([100.0, 1000.0]));
    let ask = || {
        Retrier::new("ask", Effect::Pure)
            .upstream(&upstream)
            .cost(450)
            .run(|_| provider.request(450))
    };
    ask().await.unwrap();
    ask().await.unwrap();
    let (asked, reason) = tokio::join!(biased; ask(), async { upstream.waiting_for() });
    assert!(asked.is_ok());
    assert_eq!((reason, provider.refused()), (Some(WaitingFor::Allowance), 0));
}

#[tokio::test(start_paused = true)]
async fn absurd_headers_neither_stall_calls_nor_unleash_them() {
    #[retry(effect = "pure", upstream = upstream, cost = 10)]
    async fn told(upstream: &Upstream, headers: &HeaderMap) -> Result<(), Error> {
        sleep(millis(1)).await;
        report_rate_limits(headers);
        Ok(())
    }
    let huge = "18446744073709551615";
    for values in [
        ["100", "0", "100years"],
        ["100", "1", "100years"],
        ["100", "0", "60s"],
        ["100", "0", "59"],
        ["100", "0", huge],
        ["100", "0", "9999-01-01T00:00:00Z"],
        ["0", "0", "1s"],
        ["-1", "-1", "-1"],
        ["10", "500", "1s"],
        ["NaN", "inf", "1e400"],
        [huge, "0", "1ns"],
        [huge, huge, "0s"],
    ] {
        for kind in ["requests", "tokens"] {
            let upstream = Upstream::builder("api").rate(10, secs(1)).build();
            let (headers, started) = (headers(kind, values), Instant::now());
            for _ in 0..101 {
                told(&upstream, &headers).await.unwrap();
            }
            let time: Duration = started.elapsed();
            assert!((secs(10)..secs(11)).contains(&time), "{kind} {values:?}: {time:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn headers_that_never_change_are_soon_ignored() {
    #[retry(effect = "pure", upstream = upstream)]
    async fn told(upstream: &Upstream, script: &Script, headers: &HeaderMap) -> Result<(), Error> {
        report_rate_limits(headers);
        script.request().await
    }
    for values in [["100", "1", "100s"], ["100", "1", "100"], ["100", "0", "119s"]] {
        let (upstream, headers) = (Upstream::new("api"), headers("requests", values));
        let started = Instant::now();
        for failures in (0..2000).map(|job| usize::from(job % 50 == 49)) {
            let script = Script::failing(vec![hint(millis(1)); failures]);
            told(&upstream, &script, &headers).await.unwrap();
        }
        assert!(started.elapsed() < secs(10), "{values:?}: {:?}", started.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_cost_makes_a_guessed_hint_exact_and_leaves_the_servers_own() {
    // No room for 100 tokens for 6 s, or for a quarter of the limit for 15 s.
    for (retry_after, waits) in [(None, 6), (Some("40"), 40)] {
        let mut headers = headers("tokens", ["1000", "0", "60s"]);
        headers.extend(retry_after.map(|it| (reqwest::header::RETRY_AFTER, it.parse().unwrap())));
        let refusal = HttpError::new(StatusCode::TOO_MANY_REQUESTS, headers.clone(), b"");
        let (script, started) = (Script::failing([refusal.classify()]), Instant::now());
        let request = async |_| script.answer().inspect_err(|_| report_rate_limits(&headers));
        let upstream = Upstream::new("llm");
        Retrier::new("ask", Effect::Pure).upstream(&upstream).cost(100).run(request).await.unwrap();
        let waited = started.elapsed();
        assert!((secs(waits)..secs(waits + 8)).contains(&waited), "{waited:?}");
    }
}
