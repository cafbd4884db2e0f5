//! What sending a request twice would do.

use http::{Extensions, HeaderName, HeaderValue, Method, header};
use reqwest::Request;

use crate::{context, model::Effect};

static IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// How often to let the calls around a request end their poll. Those that only drive its task never tell.
const YIELDS: usize = 16;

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
        let (logs, blocking) = (context::logs(), context::blocking_effect());
        let is_known =
            || blocking.is_some() || logs.last().is_none_or(|log| log.lock().owner.is_some());
        for _ in (0..YIELDS).take_while(|_| !is_known()) {
            tokio::task::yield_now().await;
        }
        let nearest = blocking.or_else(|| Some(logs.last()?.lock().owner.as_ref()?.0));
        let mut keys =
            logs.iter().rev().filter_map(|log| log.lock().owner.as_ref()?.1.clone()).peekable();
        if is_marked_effectful {
            return Self::of(Effect::Effectful, keys.next());
        }
        // A short key can be the same as a length.
        let headers =
            || request.headers().iter().filter(|(name, _)| *name != header::CONTENT_LENGTH);
        let has_key = keys.peek().is_some();
        match (keys.find(|key| headers().any(|(_, value)| text(value) == key.trim())), nearest) {
            (Some(key), _) => Self::of(Effect::Effectful, Some(key)),
            (_, Some(effect @ (Effect::Pure | Effect::Idempotent))) => Self::of(effect, None),
            (_, nearest) => {
                let leaves_key_out =
                    nearest == Some(Effect::Effectful) && (has_key || blocking.is_some());
                logs.last().inspect(|log| log.lock().now.left_key_out |= leaves_key_out);
                Self { leaves_key_out, ..Self::of(Effect::AtMostOnce, None) }
            }
        }
    }
}

/// The draft puts a key in quotes, and Stripe does not.
fn text(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).trim().trim_matches('"').to_owned()
}
