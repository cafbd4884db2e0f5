//! A response that was a failure.

use std::{error::Error, fmt, time::Duration};

use super::{HeaderMap, StatusCode, hint, report::Report};
use crate::{Classify, Verdict, llm, redact::redact};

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
pub struct HttpError(pub(super) Box<Parts>);

pub(super) struct Parts {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
    verdict: Verdict,
    code: Option<String>,
    message: Option<String>,
    pub host: Option<String>,
    pub source: Option<Box<dyn Error + Send + Sync>>,
}

impl HttpError {
    /// The error for a response that is not 2xx, from any client. [`classify`](super::classify)
    /// gives its verdict.
    pub fn new(status: StatusCode, headers: HeaderMap, body: impl Into<Vec<u8>>) -> Self {
        Self::of_response(status, headers, body.into(), false)
    }

    /// The text of a model's response, from any client, if it is 2xx and a usable answer.
    ///
    /// # Errors
    ///
    /// If the status is not 2xx, or [`llm::classify`] finds a failure in the body.
    pub fn check_completion(
        status: StatusCode,
        headers: HeaderMap,
        body: impl Into<Vec<u8>>,
    ) -> Result<String, Self> {
        if !status.is_success() {
            return Err(Self::new(status, headers, body));
        }
        let mut text = String::from_utf8(body.into())
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        if let Some(problem) = llm::problem(&text) {
            return Err(Self::of_problem(status, headers, text.into(), problem));
        }
        // JSON parsers refuse a byte-order mark.
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        Ok(text)
    }

    pub(super) fn of_response(
        status: StatusCode,
        headers: HeaderMap,
        body: Vec<u8>,
        unread: bool,
    ) -> Self {
        let mut report = Report::of_response(&headers, &body);
        report.unread |= unread;
        let verdict = super::judge(status.as_u16(), &headers, &report);
        Self::assemble(status, headers, body, verdict, &report)
    }

    pub(super) fn of_problem(
        status: StatusCode,
        headers: HeaderMap,
        body: Vec<u8>,
        problem: llm::Problem,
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

    /// The provider's message, cut short and on one line, without URL queries.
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
