//! Checks a reqwest response, reading no more of it than it must.

use std::{mem, time::Duration};

use super::{
    limits::report_rate_limits,
    reading::{Unread, from_host, read, within},
    stream::CompletionStream,
    versions::Response,
};
use crate::{
    classify::{http::HttpError, llm},
    context,
    model::Verdict,
};

pub(super) const ERROR_BODY_LIMIT: usize = 64 << 10;
pub(super) const ERROR_BODY_TIME: Duration = Duration::from_secs(3);
const COMPLETION_LIMIT: usize = 64 << 20;

/// Turns a failed `reqwest::Response` into an [`HttpError`].
///
/// Use it in place of `error_for_status`, which drops the server's hint and the provider's code.
///
/// ```
/// use retry_runtime::http::ResponseExt;
///
/// # #[cfg(feature = "reqwest")]
/// async fn fetch(client: &reqwest::Client, url: &str) -> Result<String, Box<dyn std::error::Error>> {
///     Ok(client.get(url).send().await?.checked().await?.text().await?)
/// }
/// ```
pub trait ResponseExt: Sized + sealed::Sealed {
    /// The response, untouched, if its status is 2xx. Either way the call's upstream is
    /// [told](report_rate_limits) of its rate-limit headers.
    ///
    /// # Errors
    ///
    /// For any other status. At most 64 KiB of the body is read, for at most 3 seconds; a body that
    /// is longer, slower or cut off still gets the status's verdict.
    ///
    /// A response cannot show whether a redirect led to it, so most refusals are no proof that nothing
    /// was applied, unless the request went through `http::client`.
    fn checked(self) -> impl Future<Output = Result<Self, HttpError>> + Send;

    /// [`checked`](Self::checked), for a client built with `redirect(Policy::none())`: a refusal then
    /// proves that nothing was applied. With any other client it can repeat an effect.
    ///
    /// # Errors
    ///
    /// As for [`checked`](Self::checked).
    fn checked_without_redirects(self) -> impl Future<Output = Result<Self, HttpError>> + Send;

    /// The whole body of a model's response, as JSON, SSE or NDJSON, if it is a usable answer.
    ///
    /// # Errors
    ///
    /// As [`checked`](Self::checked), and if [`llm::classify`](crate::llm::classify) finds a failure
    /// in the body. A body that is cut off or silent for 10 minutes is a transient failure, and one
    /// over 64 MiB is a deterministic one.
    fn completion(self) -> impl Future<Output = Result<String, HttpError>> + Send;

    /// The events of a model's response as they come, and then an error unless it was a usable answer.
    ///
    /// # Errors
    ///
    /// As for [`checked`](Self::checked).
    fn completion_stream(self) -> impl Future<Output = Result<CompletionStream, HttpError>> + Send;
}

mod sealed {
    pub trait Sealed {}
    impl<R: super::Response> Sealed for R {}
}

impl<R: Response> ResponseExt for R {
    async fn checked(self) -> Result<Self, HttpError> {
        check(self, false).await
    }

    async fn checked_without_redirects(self) -> Result<Self, HttpError> {
        check(self, true).await
    }

    async fn completion(self) -> Result<String, HttpError> {
        let mut response = self.checked().await?;
        let mut body = Vec::new();
        let whole = match response.content_length() {
            Some(length) if length > COMPLETION_LIMIT as u64 => {
                Err(Unread::TooLong(COMPLETION_LIMIT))
            }
            _ => read(&mut response, &mut body, COMPLETION_LIMIT).await,
        };
        let (status, headers) = (response.status(), mem::take(response.headers_mut()));
        let answer = match whole {
            Ok(()) => HttpError::check_completion(status, headers, body),
            Err(unread) => {
                context::note_tokens(llm::read(&String::from_utf8_lossy(&body)).1);
                Err(unread.error(status, headers, body))
            }
        };
        answer.map_err(|error| from_host(&response, error))
    }

    async fn completion_stream(self) -> Result<CompletionStream, HttpError> {
        self.checked().await.map(CompletionStream::new)
    }
}

/// Marks a response that our client has told the attempts of. A failure has what the client made of it.
#[derive(Clone)]
pub(super) struct Judged(pub Option<Box<(Vec<u8>, Verdict)>>);

async fn check<R: Response>(mut response: R, is_direct: bool) -> Result<R, HttpError> {
    let (status, judged) = (response.status(), response.extensions().get::<Judged>().cloned());
    if judged.is_none() {
        report_rate_limits(response.headers_mut());
        if status.is_success() {
            note_answer();
        }
    }
    if status.is_success() {
        return Ok(response);
    }
    let (body, verdict, unread) = match judged.as_ref().and_then(|judged| judged.0.as_deref()) {
        Some((body, verdict)) => (body.clone(), Some(verdict.clone()), false),
        None => {
            let mut body = Vec::new();
            let whole =
                within(ERROR_BODY_TIME, read(&mut response, &mut body, ERROR_BODY_LIMIT)).await;
            (body, None, !matches!(whole, Some(Ok(()))))
        }
    };
    let mut error = HttpError::of_response(status, mem::take(response.headers_mut()), body, unread);
    error = if is_direct { error.without_redirects() } else { error };
    verdict.into_iter().for_each(|verdict| error.0.verdict = verdict);
    if judged.is_none() && error.0.verdict.may_have_applied() {
        note_answer();
    }
    Err(from_host(&response, error))
}

/// No later refusal can now show that the attempt did nothing.
pub(super) fn note_answer() {
    context::innermost(|log| log.now.was_answered = true);
    // Straight inside `failover`, nothing has said that the request is safe to repeat.
    if let Some(log) = context::is_inside().then(context::logs).unwrap_or_default().last() {
        log.lock().seat.iter_mut().for_each(|seat| seat.may_have_applied = true);
    }
}
