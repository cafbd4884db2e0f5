//! One policy in each library: three retries of transient errors, from 1 s, doubling up to 30 s.
//!
//! No jitter, because two of the peers have none. A peer that returns a future is not wrapped in an
//! `async fn`, which would make it larger and slower.

#![allow(unexpected_cfgs, reason = "retry-if expands to a check of its own feature")]

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use retry_if::ExponentialBackoffConfig;
use retry_runtime::{Upstream, observe, retry};
use tokio::time::{Sleep, sleep};
use tokio_retry::{RetryIf, strategy::ExponentialBackoff};
use tower::{
    retry::{
        Policy, Retry,
        budget::{Budget, TpsBudget},
    },
    service_fn,
};

use crate::{
    measure::{Case, leaked},
    service::{Error, Reply, Service},
};

const BASE: Duration = Duration::from_secs(1);
const MAX: Duration = Duration::from_secs(30);

pub async fn bare<const PENDING: u8>(service: &Service) -> Reply {
    service.call::<PENDING>().await
}

#[retry(transient = 3, jitter = "none", effect = "pure")]
pub async fn ours<const PENDING: u8>(service: &Service) -> Reply {
    service.call::<PENDING>().await
}

pub static UPSTREAM: Upstream = Upstream::new("service");

#[retry(transient = 3, jitter = "none", upstream = UPSTREAM, effect = "pure")]
pub async fn ours_with_upstream(service: &Service) -> Reply {
    service.call::<0>().await
}

pub async fn by_hand<const PENDING: u8>(service: &Service) -> Reply {
    let mut retries = 0;
    loop {
        match service.call::<PENDING>().await {
            Err(error) if error.is_transient() && retries < 3 => {}
            reply => return reply,
        }
        sleep(MAX.min(BASE * (1 << retries))).await;
        retries += 1;
    }
}

pub fn backon<const PENDING: u8>(service: &Service) -> impl Future<Output = Reply> {
    const BACKOFF: ExponentialBuilder =
        ExponentialBuilder::new().with_min_delay(BASE).with_max_delay(MAX).with_max_times(3);
    (move || service.call::<PENDING>()).retry(BACKOFF).when(Error::is_transient)
}

fn tokio_retry<const PENDING: u8>(service: &Service) -> impl Future<Output = Reply> {
    let backoff = ExponentialBackoff::from_millis(2).factor(500).max_delay(MAX).take(3);
    RetryIf::start(backoff, move || service.call::<PENDING>(), Error::is_transient)
}

async fn tokio_retry_in_async_fn<const PENDING: u8>(service: &Service) -> Reply {
    tokio_retry::<PENDING>(service).await
}

fn tryhard<const PENDING: u8>(service: &Service) -> impl Future<Output = Reply> {
    let backoff = |attempt: u32, error: &Error| match error.is_transient() {
        true => tryhard::RetryPolicy::Delay(BASE * (1 << (attempt - 1))),
        false => tryhard::RetryPolicy::Break,
    };
    tryhard::retry_fn(move || service.call::<PENDING>())
        .retries(3)
        .custom_backoff(backoff)
        .max_delay(MAX)
}

const RETRY_IF: ExponentialBackoffConfig = ExponentialBackoffConfig {
    max_retries: 3,
    t_wait: BASE,
    backoff: 2.0,
    t_wait_max: None,
    backoff_max: Some(MAX),
};

fn is_transient(reply: &Reply) -> bool {
    reply.as_ref().is_err_and(Error::is_transient)
}

#[retry_if::retry(RETRY_IF, is_transient)]
async fn retry_if<const PENDING: u8>(service: &Service) -> Reply {
    service.call::<PENDING>().await
}

#[derive(Clone)]
struct TowerPolicy {
    retries: u32,
    budget: Option<&'static TpsBudget>,
}

impl<Request: Copy> Policy<Request, u64, Error> for TowerPolicy {
    type Future = Sleep;

    fn retry(&mut self, _: &mut Request, reply: &mut Reply) -> Option<Sleep> {
        if reply.is_ok() {
            self.budget.inspect(|budget| budget.deposit());
        }
        let may_retry =
            is_transient(reply) && self.retries < 3 && self.budget.is_none_or(Budget::withdraw);
        may_retry.then(|| {
            self.retries += 1;
            sleep(MAX.min(BASE * (1 << (self.retries - 1))))
        })
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        Some(*request)
    }
}

pub fn tower<const PENDING: u8>(
    service: &Service,
    budget: Option<&'static TpsBudget>,
) -> impl Future<Output = Reply> {
    let mut retry = Retry::new(
        TowerPolicy { retries: 0, budget },
        service_fn(move |()| service.call::<PENDING>()),
    );
    // `service_fn` is always ready.
    tower::Service::call(&mut retry, ())
}

/// Every library under one way of running it.
macro_rules! libraries {
    ($case:path, $pending:expr) => {
        [
            $case("hand-written loop", by_hand::<$pending>),
            $case("#[retry]", ours::<$pending>),
            $case("tokio-retry", tokio_retry::<$pending>),
            $case("tokio-retry in an async fn", tokio_retry_in_async_fn::<$pending>),
            $case("retry-if", retry_if::<$pending>),
            $case("tryhard", tryhard::<$pending>),
            $case("backon", backon::<$pending>),
            $case("tower", |service| tower::<$pending>(service, None)),
        ]
    };
}

pub fn succeeding<const PENDING: u8>() -> Vec<Case> {
    [Case::polled("bare call", bare::<PENDING>)]
        .into_iter()
        .chain(libraries!(Case::polled, PENDING))
        .collect()
}

pub fn sharing_a_budget() -> Vec<Case> {
    let budget = leaked(TpsBudget::default());
    vec![
        Case::polled("bare call", bare::<0>),
        Case::polled("#[retry] with an Upstream", ours_with_upstream),
        Case::polled("tower with a budget", move |service| tower::<0>(service, Some(budget))),
    ]
}

pub fn failing_twice() -> Vec<Case> {
    let observed = Case::failing("#[retry] under observe", |service| async {
        observe(ours::<0>(service)).await.0
    });
    libraries!(Case::failing, 0).into_iter().chain([observed]).collect()
}
