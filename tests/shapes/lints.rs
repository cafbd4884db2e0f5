//! Generated code is silent under strict lints, and the user's own code is not.

#![warn(clippy::pedantic, clippy::nursery, unused, rust_2018_idioms, unused_qualifications)]
#![warn(unused_results, trivial_casts, trivial_numeric_casts, let_underscore_drop)]
#![warn(clippy::unwrap_used, clippy::as_conversions)]

use std::{pin::Pin, time::Duration};

use retry_runtime::{Classify, IdempotencyKey, Policy, Retrying, Upstream, Verdict, retry};
use tokio::task::yield_now;
use tokio_util::sync::CancellationToken;

use crate::script::{Error, Reply, Script};

const RETRIES: u32 = 2;
const FACTOR: f64 = 1.5;
const DELAY: Duration = Duration::from_millis(1);
static UPSTREAM: Upstream = Upstream::new("lints");

fn verdict(error: &Error) -> Verdict {
    error.classify()
}

const fn log(_: &Error, _: &Retrying<'_>) {}

#[forbid(unused_mut, unused_variables, unused_macros, unreachable_code)]
#[retry(
    effect = "pure", transient = RETRIES, repairable = 1, max_attempts = 100_000, base_delay = DELAY,
    factor = FACTOR, max_delay = "1h", jitter = "equal", max_retry_after = "2m", retry_for = "1m",
    timeout = "1s", deadline = "2m", cancel = token, key = text, lend(count), classify = verdict,
    on_retry = log, policy = policy, upstream = UPSTREAM, report = "first", nested = "retry",
    name = "every option", crate = retry_runtime
)]
async fn every_option(
    script: &Script,
    mut text: String,
    count: &mut u32,
    policy: &Policy,
    token: &CancellationToken,
) -> Reply {
    const LAST: u32 = 3;
    yield_now().await;
    *count = attempt!().number();
    text.extend(feedback!().map(ToString::to_string));
    if *count == LAST {
        commit!();
    }
    script.send(text)
}

#[rustfmt::skip]
#[forbid(unused_braces, unused_parens)]
#[retry(effect = "pure", base_delay = "0s")]
fn one_line(script: &Script, text: String) -> Reply { script.send(text) }

#[retry(effect = "effectful", transient = 2, base_delay = "0s", factor = 2, lend(seen))]
fn blocking(script: &Script, key: IdempotencyKey, seen: Option<&mut Vec<u8>>) -> Reply {
    if let Some(bytes) = seen {
        bytes.push(1);
    }
    script.send(key)
}

#[forbid(unreachable_code)]
#[retry(effect = "pure")]
async fn diverges(script: &Script) -> Reply {
    loop {
        yield_now().await;
        if script.call()? > 3 {
            return Ok(3);
        }
    }
}

#[derive(Clone)]
struct Client(u8);

#[forbid(unused_mut, unused_assignments)]
impl Client {
    #[retry(effect = "effectful", transient = 2, key = self.0, cancel = &token, policy = &Policy::new())]
    async fn owned(self, script: &Script, token: CancellationToken) -> Reply {
        yield_now().await;
        script.send(self.0)
    }

    #[retry(effect = "at_most_once", transient = 0, upstream = &UPSTREAM)]
    async fn once(&mut self, script: &Script) -> Reply {
        yield_now().await;
        self.0 += 1;
        script.call()
    }

    #[retry(effect = "pure", transient = 0, on_retry = |error, _| errors.push(error.to_string()))]
    async fn idle_hook(self, script: &Script, errors: &mut Vec<String>) -> Reply {
        yield_now().await;
        script.send(self.0)
    }

    #[retry(effect = "pure", lend(self))]
    async fn pinned(mut self: Pin<&mut Self>, script: &Script) -> Reply {
        yield_now().await;
        self.0 += 1;
        script.call()
    }
}

#[async_trait::async_trait]
trait Service {
    async fn lent(&mut self, script: &Script, text: String) -> Reply;
}

#[async_trait::async_trait]
impl Service for Client {
    #[retry(effect = "idempotent", lend(self), on_retry = |_, _| self.0 = 0)]
    async fn lent(&mut self, script: &Script, text: String) -> Reply {
        self.0 += 1;
        script.send(text)
    }
}

/// Each expectation is a warning if its lint does not fire.
mod the_users_own_warnings {
    use super::{Reply, Script, retry};

    #[expect(dead_code)]
    #[retry(effect = "pure")]
    async fn unused_function(script: &Script) -> Reply {
        script.call()
    }

    #[expect(unused_variables)]
    #[retry(effect = "pure")]
    pub async fn unused_argument(script: &Script, text: String) -> Reply {
        script.call()
    }

    #[expect(unused_must_use, clippy::len_zero)]
    #[retry(effect = "pure")]
    pub async fn in_the_body(script: &Script, text: &str) -> Reply {
        Script::transient(0).call();
        script.send(text.len() == 0)
    }
}

#[tokio::test(start_paused = true)]
async fn the_linted_functions_retry() {
    let (flaky, token) = (crate::support::flaky, CancellationToken::new);
    let replies = [
        every_option(&flaky(), String::new(), &mut 0, &Policy::new(), &token()).await,
        one_line(&flaky(), String::new()),
        blocking(&flaky(), IdempotencyKey::random(), None),
        diverges(&flaky()).await,
        Client(0).owned(&flaky(), token()).await,
        Pin::new(&mut Client(0)).pinned(&flaky()).await,
        Client(0).lent(&flaky(), String::new()).await,
        the_users_own_warnings::unused_argument(&flaky(), String::new()).await,
        the_users_own_warnings::in_the_body(&flaky(), "").await,
    ];
    assert_eq!(replies, [const { Ok(3) }; 9]);
    assert_eq!(Client(0).idle_hook(&Script::transient(0), &mut Vec::new()).await, Ok(1));
    assert_eq!(Client(0).once(&Script::transient(0)).await, Ok(1));
}
