//! What sending a request twice would do.

use std::time::Duration;

use http::{Extensions, HeaderName, HeaderValue, Method};
use reqwest::Request;

use crate::{
    context::{self, Owner},
    model::Effect,
    time::{Clock, Instant},
};

static IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// A header with one of these in its name may hold the key's value, and tells no service of a repeat.
const NO_KEYS: [&str; 5] = ["correlation", "trace", "baggage", "version", "length"];
/// One with these holds a key, though it may be a child of the call's.
const KEYS: [&str; 2] = ["idempotency", "paypal-request-id"];

/// How often to let the calls around a request end their poll. Those that only drive its task never tell.
const YIELDS: usize = 16;
/// How long to wait for a poll on another thread. A body that blocks on the request never ends it.
const LONGEST_POLL: Duration = Duration::from_secs(1);

pub(super) struct Judgement {
    pub effect: Effect,
    pub key: Option<String>,
    /// The nearest call around it has a key, and the request does not send it.
    pub leaves_key_out: bool,
}

impl Judgement {
    const fn of(effect: Effect, key: Option<String>) -> Self {
        Self { effect, key, leaves_key_out: false }
    }

    /// `None` if it depends on the calls around the request.
    pub fn by_itself(request: &Request, extensions: &Extensions) -> Option<Self> {
        let marked = extensions.get::<Effect>().copied();
        match (marked, request.method()) {
            (None, &Method::GET | &Method::HEAD | &Method::OPTIONS) => {
                return Some(Self::of(Effect::Pure, None));
            }
            (None, &Method::PUT | &Method::DELETE) => {
                return Some(Self::of(Effect::Idempotent, None));
            }
            _ => {}
        }
        let key = request.headers().get(&IDEMPOTENCY_KEY).map(text).filter(|key| !key.is_empty());
        let effect = match marked {
            None | Some(Effect::Effectful) if key.is_none() && context::is_inside() => return None,
            Some(effect) => effect,
            None if key.is_some() => Effect::Effectful,
            None => Effect::AtMostOnce,
        };
        Some(Self::of(effect, key))
    }

    pub async fn by_surroundings(request: &Request, is_marked_effectful: bool) -> Self {
        let (owners, blocking) = (owners().await, context::blocking_effect());
        let nearest = blocking.or(owners.first().map(|owner| owner.effect));
        // A call that is not effectful has said that no key protects what is inside it.
        let keyed = owners
            .iter()
            .take_while(|it| nearest == Some(Effect::Effectful) && it.effect == Effect::Effectful);
        let keys: Vec<_> = keyed.filter_map(|owner| owner.key.as_deref().map(str::trim)).collect();
        if is_marked_effectful {
            return Self::of(Effect::Effectful, keys.first().map(|key| (*key).to_owned()));
        }
        let has_key =
            nearest == Some(Effect::Effectful) && (!keys.is_empty() || blocking.is_some());
        let sent = request.headers().iter().filter(|_| has_key).find_map(|(name, value)| {
            let (is_named, value) = (
                |words: &[&str]| words.iter().any(|word| name.as_str().contains(word)),
                text(value),
            );
            let is_key = is_named(&KEYS) || keys.contains(&&*value) && !is_named(&NO_KEYS);
            (is_key && !value.is_empty()).then_some(value)
        });
        match (sent, nearest) {
            (Some(key), _) => Self::of(Effect::Effectful, Some(key)),
            (_, Some(effect @ (Effect::Pure | Effect::Idempotent))) => Self::of(effect, None),
            _ => {
                context::innermost(|log| log.now.left_key_out |= has_key);
                Self { leaves_key_out: has_key, ..Self::of(Effect::AtMostOnce, None) }
            }
        }
    }
}

/// The calls around this code, the nearest first. A blocking one is not known.
async fn owners() -> Vec<Owner> {
    let (logs, is_blocking) = (context::call_logs(), context::blocking_effect().is_some());
    let is_known = || is_blocking || logs.last().is_none_or(|log| log.lock().owner.is_some());
    for _ in (0..YIELDS).take_while(|_| !is_known()) {
        tokio::task::yield_now().await;
    }
    if let Some(nearest) = logs.last().filter(|log| !is_known() && log.lock().has_spawned) {
        let start = Instant::now();
        while !is_known() && start.elapsed() < LONGEST_POLL {
            Clock::Blocking.sleep(Duration::from_millis(1)).await;
        }
        nearest.lock().has_spawned = false;
    }
    logs.iter().rev().map_while(|log| log.lock().owner.clone()).collect()
}

/// The retries of a request whose policy sets none. The call around it will not retry what it has, so it
/// makes as many as that call would. An effect also makes no more.
pub(super) async fn retries(effect: Effect, default: u32) -> u32 {
    match owners().await.first() {
        Some(owner) if effect.is_unrepeatable() && owner.effect.is_unrepeatable() => owner.retries,
        Some(owner) => owner.retries.max(default),
        None => default,
    }
}

/// The draft puts a key in quotes, and Stripe does not.
fn text(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).trim().trim_matches('"').to_owned()
}
