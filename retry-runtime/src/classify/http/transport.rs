//! Verdicts for reqwest's own errors: DNS, TCP, TLS, proxies, HTTP/2 and cut bodies.

use std::{error::Error, io, iter};

use h2::Reason;
use serde_json::error::Category;

use http::{HeaderMap, StatusCode};

use super::{judge::judge, report::Report};
use crate::{classify::h2::refused_stream, model::Verdict};

/// Deeper than any chain that reqwest makes, in case a user's body or resolver makes a loop.
const DEPTH_LIMIT: usize = 32;

/// What kind of error reqwest says it is.
pub struct Kind {
    pub status: Option<StatusCode>,
    pub has_url: bool,
    pub is_builder: bool,
    pub is_redirect: bool,
    pub is_connect: bool,
    pub is_timeout: bool,
    pub is_request: bool,
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the `reqwest::Error` of a version that is turned on",
    note = "reqwest 0.13 needs retry-runtime's feature `reqwest`, and 0.12 needs `reqwest012`"
)]
pub trait ReqwestError: Error {
    fn kind(&self) -> Kind;
}

/// The verdict for an error from a client built with `redirect(Policy::none())`.
///
/// With no redirect before it, a 4xx, a failure to connect or a refused HTTP/2 stream proves that nothing
/// was applied, so an `at_most_once` call can be retried. For a client that follows redirects, as
/// reqwest's default one does, this classifier is wrong and can repeat an effect.
///
/// ```
/// # #[cfg(feature = "reqwest")] {
/// use retry_runtime::{Verdict, http};
///
/// // For `#[retry(effect = "at_most_once", classify = verdict)]`
/// fn verdict(error: &reqwest::Error) -> Verdict {
///     http::classify_without_redirects(error)
/// }
/// # }
/// ```
pub fn classify_without_redirects(error: &impl ReqwestError) -> Verdict {
    let kind = error.kind();
    if let Some(status) = kind.status {
        judge(status.as_u16(), &HeaderMap::new(), &Report { unread: true, ..Report::default() })
    } else if kind.is_builder {
        Verdict::deterministic().with_tag("invalid_request").not_applied()
    } else if kind.is_redirect {
        Verdict::deterministic().with_tag("redirect")
    } else if kind.is_connect {
        connecting(error).not_applied()
    } else {
        exchanging(error)
    }
}

fn connecting(error: &dyn ReqwestError) -> Verdict {
    // hyper-util does not export its error types, so their fixed text is all there is. A tunnel
    // drops the proxy's status too: a 403 and a 503 look the same.
    let tunnel = causes(error).find_map(|cause| match cause.to_string().as_str() {
        "tunnel error: proxy authorization required" => {
            Some(Verdict::deterministic().with_tag("proxy_auth"))
        }
        "tunnel error: unsuccessful" => Some(Verdict::unknown().with_tag("proxy_refused")),
        _ => None,
    });
    if let Some(verdict) = tunnel {
        verdict
    } else if error.kind().is_timeout {
        Verdict::transient().with_tag("connect_timeout")
    } else if causes(error).any(|cause| cause.to_string().starts_with("dns error")) {
        Verdict::transient().with_tag("dns")
    } else if all::<io::Error>(error).any(|io| io.kind() == io::ErrorKind::InvalidData) {
        // How rustls reports a bad certificate, or a peer that does not speak TLS.
        Verdict::deterministic().with_tag("tls")
    } else {
        network(error).unwrap_or_else(|| Verdict::unknown().with_tag("connect"))
    }
}

fn exchanging(error: &dyn ReqwestError) -> Verdict {
    let hyper_says = |test: fn(&hyper::Error) -> bool| all(error).any(test);
    let lost = |hyper: &hyper::Error| {
        hyper.is_incomplete_message() || hyper.is_canceled() || hyper.is_closed()
    };
    if error.kind().is_timeout {
        Verdict::transient().with_tag("timeout")
    } else if hyper_says(hyper::Error::is_user) {
        // The caller's own body failed, whatever kind of error it gave.
        Verdict::unknown().with_tag("request_body")
    } else if stream_was_refused(error) {
        Verdict::transient().with_tag("stream_refused").not_applied()
    } else if let Some(reason) =
        all(error).filter(|h2| h2::Error::is_remote(h2)).find_map(h2::Error::reason)
    {
        stream_reset(reason).with_tag("stream_reset")
    } else if let Some(verdict) = network(error) {
        verdict
    } else if hyper_says(lost) {
        Verdict::transient().with_tag("connection_lost")
    } else if hyper_says(hyper::Error::is_parse) {
        Verdict::unknown().with_tag("not_http")
    } else if let Some(json) = all(error).next() {
        decoding(json)
    } else {
        Verdict::unknown().with_tag("transport")
    }
}

fn stream_was_refused(error: &dyn ReqwestError) -> bool {
    error.kind().is_request && all(error).any(refused_stream)
}

fn stream_reset(reason: Reason) -> Verdict {
    match reason {
        Reason::NO_ERROR | Reason::INTERNAL_ERROR | Reason::CANCEL => Verdict::transient(),
        Reason::ENHANCE_YOUR_CALM => Verdict::throttled(),
        Reason::HTTP_1_1_REQUIRED | Reason::INADEQUATE_SECURITY => Verdict::deterministic(),
        _ => Verdict::unknown(),
    }
}

fn network(error: &dyn ReqwestError) -> Option<Verdict> {
    use io::ErrorKind::*;
    let tag = all::<io::Error>(error).find_map(|io| match io.kind() {
        ConnectionRefused => Some("connection_refused"),
        ConnectionReset | ConnectionAborted | BrokenPipe | NotConnected | UnexpectedEof => {
            Some("connection_lost")
        }
        HostUnreachable | NetworkUnreachable | NetworkDown | AddrNotAvailable => {
            Some("unreachable")
        }
        TimedOut => Some("timeout"),
        _ => None,
    })?;
    Some(Verdict::transient().with_tag(tag))
}

fn decoding(json: &serde_json::Error) -> Verdict {
    let was_empty = (json.line(), json.column()) == (1, 0);
    match json.classify() {
        Category::Data => Verdict::deterministic().with_tag("wrong_shape"),
        Category::Eof if !was_empty => Verdict::transient().with_tag("cut_off"),
        _ => Verdict::unknown().with_tag("not_json"),
    }
}

fn all<E: Error + 'static>(error: &dyn ReqwestError) -> impl Iterator<Item = &E> {
    causes(error).filter_map(|cause| cause.downcast_ref())
}

/// The chain of causes, with the links that `io::Error` and `h2::Error` hide from `source`.
fn causes(error: &dyn ReqwestError) -> impl Iterator<Item = &(dyn Error + 'static)> {
    iter::successors(error.source(), |&cause| {
        if let Some(io) = cause.downcast_ref::<io::Error>() {
            Some(io.get_ref()?)
        } else if let Some(h2) = cause.downcast_ref::<h2::Error>() {
            Some(h2.get_io()?)
        } else {
            cause.source()
        }
    })
    .take(DEPTH_LIMIT)
}
