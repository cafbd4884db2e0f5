//! Passes a response's rate-limit headers to the attempt around it.

use http::HeaderMap;

use crate::{classify::http::allowances, context, model::Allowances};

/// Hands a response's rate-limit headers to the [`Upstream`](crate::Upstream) of the nearest call
/// around this code that has one, so that it can slow down before it is refused.
///
/// `.checked()` and `.completion()` do this themselves. With any other client, call it for every
/// response, successes too. Outside a retried call it does nothing.
pub fn report_rate_limits(headers: &HeaderMap) {
    if context::is_inside() {
        let allowances = allowances(headers);
        if allowances != Allowances::default() {
            context::note_allowances(allowances);
        }
    }
}
