//! What a status means when the body says nothing more.

use http::HeaderMap;

use super::hint;
use crate::model::Verdict;

pub(super) fn verdict(status: u16, headers: &HeaderMap) -> Verdict {
    let verdict = match status {
        429 => Verdict::throttled(),
        // GitHub throttles with a 403.
        403 if hint::retry_after(headers).is_some() || hint::allowance_is_spent(headers) => {
            Verdict::throttled()
        }
        413 if hint::retry_after(headers).is_some() => Verdict::transient(),
        408 | 421 | 425 => Verdict::transient(),
        499 => Verdict::cancelled(),
        300..=499 | 501 | 505 | 507 | 511 | 525 | 526 => Verdict::deterministic(),
        500.. => Verdict::transient(),
        ..300 => Verdict::unknown(),
    };
    verdict.with_tag(tag(status))
}

pub(crate) fn tag(status: u16) -> String {
    format!("http_{status}")
}

/// Whether the server declined the request. A 408, a 424 or a 499 can come after the work has begun.
pub(super) fn is_refusal(status: u16) -> bool {
    matches!(status, 400..499) && !matches!(status, 408 | 424)
}
