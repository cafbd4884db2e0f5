//! Reads a response's body within limits, and says why it could not.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};

use super::versions::{Break, Response};
use crate::{
    classify::http::error::{HttpError, Problem},
    model::{Interrupted, Verdict},
    time::{Clock, Limit},
};

/// A model may think for minutes between its headers and its first token.
const COMPLETION_SILENCE: Duration = Duration::from_secs(600);

/// Only the host is kept: a path can be a secret too, as a webhook's is, and some servers echo it.
pub(super) fn from_host(response: &impl Response, mut error: HttpError) -> HttpError {
    let ((host, path), parts) = (response.host_and_path(), &mut *error.0);
    parts.host = host.map(str::to_owned);
    if path.len() > 1 {
        parts.message = parts.message.take().map(|message| message.replace(path, "/…"));
    }
    error
}

/// Why the end of a body was not reached.
pub(super) enum Unread {
    TooLong(usize),
    Silent,
    Broken(Break),
}

impl Unread {
    pub fn error(self, status: StatusCode, headers: HeaderMap, body: Vec<u8>) -> HttpError {
        let mut error = HttpError::of_problem(status, headers, body, self.problem());
        if let Self::Broken((_, cause)) = self {
            error.0.source = Some(cause);
        }
        error
    }

    fn problem(&self) -> Problem {
        match self {
            Self::TooLong(limit) => Problem::new(
                Verdict::deterministic().with_tag("response_too_large"),
                &format!("the body or an event is over the limit of {} MiB", limit >> 20),
            ),
            Self::Silent => Problem::new(
                Verdict::transient().with_tag("timeout"),
                &format!("the server sent nothing for {} s", COMPLETION_SILENCE.as_secs()),
            ),
            Self::Broken((verdict, _)) => {
                Problem::new(verdict.clone(), "the body was not read to its end")
            }
        }
    }
}

pub(super) async fn next_chunk(response: &mut impl Response) -> Result<Option<Bytes>, Unread> {
    within(COMPLETION_SILENCE, response.chunk())
        .await
        .ok_or(Unread::Silent)?
        .map_err(Unread::Broken)
}

pub(super) async fn read(
    response: &mut impl Response,
    body: &mut Vec<u8>,
    limit: usize,
) -> Result<(), Unread> {
    loop {
        let Some(chunk) = next_chunk(response).await? else { return Ok(()) };
        let room = limit - body.len();
        body.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Err(Unread::TooLong(limit));
        }
    }
}

/// Like tokio's `timeout`, but it needs no runtime, and sets no timer for work that is ready.
pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    Limit::new(work, Clock::Async, Some((limit, Interrupted::Timeout)), None).await.ok()
}
