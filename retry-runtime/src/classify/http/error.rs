//! A response that was a failure.

use std::{error::Error, fmt, time::Duration};

use http::{HeaderMap, StatusCode};

use super::{
    hint,
    judge::{despite_redirects, judge},
    report::Report,
};
use crate::{
    classify::registry::KnownType,
    model::{Classify, Verdict},
    redact::redact,
};

inventory::submit!(KnownType::of::<HttpError>());

const MESSAGE_LIMIT: usize = 500;
const CODE_LIMIT: usize = 100;

/// A failed response, with its [`Verdict`].
///
/// `Display` and `Debug` show the status, the host and the provider's message and code. They never
/// show the URL's path or query, the headers or the rest of the body.
///
/// ```
/// use retry_runtime::{Classify, http::{HeaderMap, HttpError, StatusCode}};
///
/// let body = r#"{"error": {"code": "slow_down", "message": "Too many calls."}}"#;
/// let error = HttpError::new(StatusCode::TOO_MANY_REQUESTS, HeaderMap::new(), body);
/// assert_eq!(error.to_string(), "HTTP 429 Too Many Requests: Too many calls. (slow_down)");
/// assert!(error.classify().is_throttled());
/// ```
pub struct HttpError(pub(crate) Box<Parts>);

pub(crate) struct Parts {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
    pub verdict: Verdict,
    code: Option<String>,
    pub message: Option<String>,
    pub host: Option<String>,
    pub source: Option<Box<dyn Error + Send + Sync>>,
}

/// Why a 2xx response is not usable.
pub(crate) struct Problem {
    pub verdict: Verdict,
    pub report: Report,
}

impl Problem {
    pub(crate) fn new(verdict: Verdict, message: &str) -> Self {
        Self { verdict, report: Report::of_text(message) }
    }
}

impl HttpError {
    /// The error for a response that is not 2xx, from any client. [`classify`](crate::http::classify)
    /// gives its verdict, but since the client may have followed a redirect, most refusals are no proof
    /// that nothing was applied.
    pub fn new(status: StatusCode, headers: HeaderMap, body: impl Into<Vec<u8>>) -> Self {
        Self::of_response(status, headers, body.into(), false)
    }

    /// States that the client follows no redirects, so that a refusal proves that nothing was applied.
    #[must_use]
    pub fn without_redirects(mut self) -> Self {
        if self.0.verdict.lacks_proof() {
            self.0.verdict = self.0.verdict.not_applied();
        }
        self
    }

    pub(crate) fn of_response(
        status: StatusCode,
        headers: HeaderMap,
        body: Vec<u8>,
        unread: bool,
    ) -> Self {
        let mut report = Report::of_response(&headers, &body);
        report.unread |= unread;
        let verdict =
            despite_redirects(judge(status.as_u16(), &headers, &report), status.as_u16(), &headers);
        Self::assemble(status, headers, body, verdict, &report)
    }

    pub(crate) fn of_problem(
        status: StatusCode,
        headers: HeaderMap,
        body: Vec<u8>,
        problem: Problem,
    ) -> Self {
        let verdict = hint::add(problem.verdict, &headers, &problem.report);
        Self::assemble(status, headers, body, verdict, &problem.report)
    }

    fn assemble(
        status: StatusCode,
        headers: HeaderMap,
        body: Vec<u8>,
        verdict: Verdict,
        report: &Report,
    ) -> Self {
        let code = report.code().map(|code| redact(&code, CODE_LIMIT));
        let message = report.message.as_ref().map(|message| redact(message, MESSAGE_LIMIT));
        let (host, source) = (None, None);
        Self(Box::new(Parts { status, headers, body, verdict, code, message, host, source }))
    }

    /// The response's status. It is 2xx if the failure was in a completion's body.
    #[must_use]
    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    /// The response's headers.
    #[must_use]
    pub fn headers(&self) -> &HeaderMap {
        &self.0.headers
    }

    /// As much of the body as was read. For a truncated completion, this holds the partial answer.
    #[must_use]
    pub fn body(&self) -> &[u8] {
        &self.0.body
    }

    /// The provider's most specific code, such as `"insufficient_quota"`.
    #[must_use]
    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    /// The provider's message, cut short and on one line, without secrets.
    #[must_use]
    pub fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    /// The wait that the server asked for, if the failure is transient.
    #[must_use]
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.verdict.retry_after()
    }
}

#[diagnostic::do_not_recommend]
impl Classify for HttpError {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        self.0.verdict.clone()
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP {}", self.status().as_u16())?;
        if let Some(reason) = self.status().canonical_reason() {
            write!(f, " {reason}")?;
        }
        if let Some(host) = &self.0.host {
            write!(f, " from {host}")?;
        }
        if let Some(message) = self.message() {
            write!(f, ": {message}")?;
        }
        self.code().map_or(Ok(()), |code| write!(f, " ({code})"))
    }
}

impl fmt::Debug for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpError")
            .field("status", &self.status())
            .field("host", &self.0.host)
            .field("code", &self.code())
            .field("message", &self.message())
            .field("class", &self.0.verdict.class())
            .field("tag", &self.0.verdict.tag())
            .field("retry_after", &self.retry_after())
            .finish_non_exhaustive()
    }
}

impl Error for HttpError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}
