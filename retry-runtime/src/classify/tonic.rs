//! The verdicts of tonic's errors.

use std::{error::Error, io, iter, time::Duration};

use tonic::{Code, ConnectError, Status, TimeoutExpired, transport};
use tonic_types::StatusExt;

use super::{
    chain::{by_source, recognise_chain},
    h2::refused_stream,
    link::Link,
    registry::KnownType,
};
use crate::model::{Class, Classify, Verdict};

inventory::submit!(KnownType::of::<Status>());
inventory::submit!(KnownType::of::<ConnectError>());
inventory::submit!(KnownType::of::<TimeoutExpired>());

/// Deeper than any chain that a connector makes.
const DEPTH: usize = 16;

#[diagnostic::do_not_recommend]
impl Classify for Status {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        let code = self.code();
        // A status has a source when the client made it from a failure of its own transport.
        let made_here =
            matches!(code, Code::Cancelled | Code::Unknown | Code::Internal | Code::Unavailable);
        if let Some(cause) = self.source().filter(|_| made_here) {
            if causes(self).filter_map(Link::downcast).any(refused_stream) {
                return Verdict::transient().not_applied().with_tag("grpc_stream_refused");
            }
            match recognise_chain(cause) {
                Some(verdict) => return verdict,
                // Nobody gave up: the connection or the stream was closed under the request.
                None if code == Code::Cancelled => {
                    return Verdict::transient().with_tag("grpc_connection_closed");
                }
                None => {}
            }
        }

        let (verdict, tag) = by_code(code);
        let is_exhausted = code == Code::ResourceExhausted;
        let verdict =
            match pushback(self).or_else(|| self.get_details_retry_info()?.retry_delay.map(Ok)) {
                Some(Ok(wait)) if is_exhausted => Verdict::throttled().with_retry_after(wait),
                Some(Ok(wait)) => verdict.with_retry_after(wait),
                Some(Err(DoNotRetry)) if is_exhausted || verdict.class() == Class::Transient => {
                    Verdict::deterministic()
                }
                _ => verdict,
            };
        verdict.with_tag(tag)
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = Link<'a>> {
    iter::successors(Some(Link::new(error)), |link| link.cause()).take(DEPTH)
}

fn by_code(code: Code) -> (Verdict, &'static str) {
    const REFUSED: Verdict = Verdict::deterministic().not_applied();
    match code {
        Code::Unavailable => (Verdict::transient(), "grpc_unavailable"),
        Code::DeadlineExceeded => (Verdict::transient(), "grpc_deadline_exceeded"),
        Code::Aborted => (Verdict::transient(), "grpc_aborted"),
        Code::Cancelled => (Verdict::cancelled(), "grpc_cancelled"),
        Code::InvalidArgument => (REFUSED, "grpc_invalid_argument"),
        Code::NotFound => (REFUSED, "grpc_not_found"),
        Code::AlreadyExists => (REFUSED, "grpc_already_exists"),
        Code::PermissionDenied => (REFUSED, "grpc_permission_denied"),
        Code::FailedPrecondition => (REFUSED, "grpc_failed_precondition"),
        Code::Unauthenticated => (REFUSED, "grpc_unauthenticated"),
        // The client gives these two itself, for a response that it cannot take.
        Code::OutOfRange => (Verdict::deterministic(), "grpc_out_of_range"),
        Code::Unimplemented => (Verdict::deterministic(), "grpc_unimplemented"),
        Code::DataLoss => (Verdict::deterministic(), "grpc_data_loss"),
        // A rate limit, a spent quota or too large a message. Only a pushback says which.
        Code::ResourceExhausted => (Verdict::unknown(), "grpc_resource_exhausted"),
        Code::Internal => (Verdict::unknown(), "grpc_internal"),
        Code::Unknown | Code::Ok => (Verdict::unknown(), "grpc_unknown"),
    }
}

struct DoNotRetry;

/// In gRPC a pushback that is negative or unreadable forbids a retry.
fn pushback(status: &Status) -> Option<Result<Duration, DoNotRetry>> {
    let value = status.metadata().get("grpc-retry-pushback-ms")?;
    let millis = value.to_str().ok().and_then(|text| text.trim().parse::<i32>().ok());
    Some(millis.and_then(|ms| ms.try_into().ok()).map(Duration::from_millis).ok_or(DoNotRetry))
}

#[diagnostic::do_not_recommend]
impl Classify for TimeoutExpired {
    fn classify(&self) -> Verdict {
        Verdict::transient().with_tag("grpc_timeout")
    }
}

/// Transient only if the cause is, so that a bad certificate or a proxy's refusal is not retried.
#[diagnostic::do_not_recommend]
impl Classify for ConnectError {
    fn classify(&self) -> Verdict {
        let verdict = recognise_chain(&*self.0).unwrap_or_else(|| {
            // A failed DNS lookup has a kind that stable Rust cannot name.
            let is_from_system = |error: &io::Error| error.kind() != io::ErrorKind::Other;
            let is_network = causes(self).any(|link| link.downcast().is_some_and(is_from_system));
            if is_network { Verdict::transient() } else { Verdict::unknown() }
                .with_tag("grpc_connect")
        });
        verdict.not_applied()
    }
}

#[diagnostic::do_not_recommend]
impl Classify for transport::Error {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        by_source(self)
    }
}
