//! Weighs a response's status, headers and body.

use http::{HeaderMap, StatusCode};

use super::{
    headers::flag,
    hint,
    providers::{self, Meaning},
    report::Report,
    status,
};
use crate::model::{Class, Verdict};

/// The verdict for a response that is not 2xx.
///
/// A provider's error code decides first, then its own word on a retry, such as `x-should-retry`, then the
/// status. A transient verdict carries the server's hint, uncapped. A refusal counts as proof that nothing
/// was applied, so the response must be to the request itself, and not to a redirect of it.
///
/// ```
/// use retry_runtime::{Class, http::{self, HeaderMap, StatusCode}};
///
/// let body = br#"{"error": {"type": "insufficient_quota"}}"#;
/// let verdict = http::classify(StatusCode::TOO_MANY_REQUESTS, &HeaderMap::new(), body);
/// assert_eq!((verdict.class(), verdict.tag()), (Class::Deterministic, Some("quota")));
/// ```
pub fn classify(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Verdict {
    judge(status.as_u16(), headers, &Report::of_response(headers, body))
}

pub(super) fn judge(status: u16, headers: &HeaderMap, report: &Report) -> Verdict {
    let told = ["x-should-retry", "stripe-should-retry", "transient-error"]
        .iter()
        .find_map(|name| flag(headers, name));
    let told = told.or(report.retryable);
    let meaning = providers::meaning(status, headers, report);
    let mut verdict = match meaning {
        Some(meaning) => meaning.verdict(status, report),
        None => status::verdict(status, headers),
    };

    // The header speaks of the same request, so it has no say over a repair. Nor does it outweigh
    // a code that names a lasting cause.
    let lasting = meaning.is_some() && verdict.class() != Class::Transient;
    let replayed = flag(headers, "idempotent-replayed") == Some(true);
    let transient = verdict.class() == Class::Transient;
    match told {
        Some(true) if !lasting && !transient => {
            verdict = Verdict::transient().with_tag(status::tag(status));
        }
        Some(false) if transient => {
            verdict = Verdict::deterministic().with_tag(status::tag(status))
        }
        None if transient && replayed => verdict = Verdict::deterministic().with_tag("replayed"),
        _ => {}
    }

    // A conflict that is worth a retry, or that gives no reason, may be about a key in use.
    let may_be_key = told == Some(true) || report.unread || report.is_blank();
    let has_begun = match meaning {
        Some(Meaning::KeyInUse | Meaning::Broke(_)) => true,
        Some(Meaning::Declined | Meaning::Throttled | Meaning::Busy(_)) => false,
        _ => status == 409 && may_be_key || providers::shows_earlier_work(status, headers, report),
    };
    if status::is_refusal(status) && !has_begun {
        verdict = verdict.not_applied();
    }
    hint::add(verdict, headers, report)
}

/// What is left of a verdict if its response may be to a GET, to which a handled POST was redirected.
pub(super) fn despite_redirects(verdict: Verdict, status: u16, headers: &HeaderMap) -> Verdict {
    // These services never redirect.
    let is_known =
        |name: &str| ["stripe-", "openai-", "anthropic-"].iter().any(|it| name.starts_with(it));
    let is_direct =
        headers.keys().any(|name| is_known(name.as_str())) || verdict.tag() == Some("lock_timeout");
    // A GET has no body to be too large or invalid, and pays nothing.
    if is_direct || matches!(status, 402 | 413 | 422) { verdict } else { verdict.unproven() }
}

/// The verdict for an error reported under a 2xx. The work had begun, so it may have applied.
pub(crate) fn judge_embedded(report: &Report) -> Verdict {
    let headers = HeaderMap::new();
    let status = report.status.or_else(|| providers::implied_status(report));
    let verdict = match (providers::meaning(status.unwrap_or(500), &headers, report), status) {
        (Some(meaning), _) => meaning.verdict(status.unwrap_or(500), report),
        (None, Some(status)) => status::verdict(status, &headers),
        (None, None) => Verdict::unknown().with_tag("generation_error"),
    };
    hint::add(verdict, &headers, report)
}
