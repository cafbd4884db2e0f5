//! What a server said about a failure, whichever envelope it came in.

use std::{collections::HashMap, time::Duration};

use http::HeaderMap;

use super::{
    headers::{seconds, values},
    object::{self, Object},
};

const MOST_DETAILS: usize = 32;

#[derive(Default)]
pub(crate) struct Report {
    /// The provider's names for the failure, the most specific first.
    pub codes: Vec<String>,
    /// AWS's name for it. Some are everyday words, so they are kept apart.
    pub aws_code: Option<String>,
    /// The status that the body itself gives.
    pub status: Option<u16>,
    pub message: Option<String>,
    /// Google's names for the quotas that were passed.
    pub quotas: Vec<String>,
    pub wait: Option<Duration>,
    /// The rate-limit headers of the provider behind a router, which passes them on in its body.
    pub headers: HeaderMap,
    pub retryable: Option<bool>,
    /// The model's output, if the server refused it.
    pub rejected: Option<String>,
    /// The body speaks of the `Idempotency-Key` header, in whatever field or markup.
    pub names_key: bool,
    /// It speaks of idempotency in any words. That decides no class, but leaves a refusal in doubt.
    pub mentions_idempotency: bool,
    /// The body, or its end, was never seen or could not be parsed.
    pub unread: bool,
}

impl Report {
    pub(super) fn of_response(headers: &HeaderMap, body: &[u8]) -> Self {
        let body = String::from_utf8_lossy(body);
        let body = object::trimmed(&body);
        let mut report = if body.starts_with(['{', '[']) {
            let envelope = object::documents(body).flatten().flat_map(Object::each).next();
            envelope.map_or(Self { unread: true, ..Self::default() }, |it| Self::of_envelope(&it))
        } else if body.starts_with('<') {
            let message = element(body, "Message").or_else(|| element(body, "title"));
            Self { aws_code: element(body, "Code"), message, ..Self::default() }
        } else {
            Self::of_text(body)
        };
        let aws_code = values(headers, "x-amzn-errortype").next().or(report.aws_code.as_deref());
        report.aws_code = aws_code.map(|code| bare_aws_code(code).to_owned());
        let words = body.to_ascii_lowercase();
        report.names_key = words.contains("idempotency-key");
        report.mentions_idempotency = words.contains("idempoten");
        report
    }

    pub(crate) fn of_text(text: &str) -> Self {
        let message = Some(text.trim()).filter(|text| !text.is_empty()).map(str::to_owned);
        Self { message, ..Self::default() }
    }

    /// Reads `{"error": {..}}`, `{"error": ".."}`, or the same fields with nothing around them.
    pub(crate) fn of_envelope(envelope: &Object) -> Self {
        let inner = envelope.object("error");
        let error = inner.as_ref().unwrap_or(envelope);
        let within = |outer, key| error.object(outer)?.text(key);
        let status =
            |key| error.numeral(key)?.parse().ok().filter(|code| (400..600).contains(code));
        let codes = [
            within("details", "error_code"),
            within("metadata", "limit_source"),
            error.text("code"),
            error.text("errorCode"),
            error.text("error_code"),
            within("innererror", "code"),
            error.text("status"),
            error.text("type").filter(|kind| kind != "error" && kind != "about:blank"),
            error.text("name"),
            error.text("errorId"),
        ];
        let listed =
            ["errors", "details"].into_iter().flat_map(|key| error.objects(key)).take(MOST_DETAILS);
        let listed = listed.flat_map(|item| ["reason", "issue", "code"].map(|key| item.text(key)));
        let number = ["code", "errorCode"]
            .into_iter()
            .find_map(|key| error.get::<u32>(key))
            .filter(|code| *code >= 600);
        let passed_on: Option<HashMap<String, String>> =
            error.object("metadata").and_then(|it| it.get("headers"));
        let message = ["message", "Message", "error"].iter().find_map(|key| error.text(key));
        let problem = || match (error.text("title"), error.text("detail")) {
            (Some(title), Some(detail)) => Some(format!("{title}: {detail}")),
            (title, detail) => title.or(detail),
        };
        let retry_delay = error
            .objects("details")
            .find_map(|detail| seconds(detail.text("retryDelay")?.strip_suffix('s')?));
        let violations = error.objects("details").flat_map(|detail| detail.objects("violations"));
        Self {
            codes: codes
                .into_iter()
                .chain(listed)
                .flatten()
                .chain(number.map(|code| code.to_string()))
                .collect(),
            aws_code: error.text("__type"),
            status: ["code", "status", "status_code"].into_iter().find_map(status),
            message: message.or_else(problem),
            quotas: violations.filter_map(|violation| violation.text("quotaId")).collect(),
            wait: retry_delay.or_else(|| {
                seconds(error.numeral("retry_after").or(error.numeral("resets_in_seconds"))?)
            }),
            headers: passed_on
                .filter(|it| it.len() <= MOST_DETAILS)
                .and_then(|it| (&it).try_into().ok())
                .unwrap_or_default(),
            retryable: error.get("retryable").filter(|_| error.has("cloudflare_error")),
            rejected: error.text("failed_generation"),
            ..Self::default()
        }
    }

    /// The most specific of the provider's codes.
    pub(super) fn code(&self) -> Option<&str> {
        self.aws_code.as_ref().or(self.codes.first()).map(String::as_str)
    }

    pub(super) fn lowercase_message(&self) -> String {
        self.message.as_deref().unwrap_or_default().to_ascii_lowercase()
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.code().is_none() && self.status.is_none() && self.message.is_none()
    }
}

/// `Name` from `namespace#Name:address`.
fn bare_aws_code(code: &str) -> &str {
    let code = code.split_once(':').map_or(code, |(code, _)| code);
    code.rsplit_once('#').map_or(code, |(_, code)| code)
}

/// The text of the first `<name>` in an XML error or an HTML page.
fn element(markup: &str, name: &str) -> Option<String> {
    let (_, rest) = markup.split_once(&format!("<{name}>"))?;
    Report::of_text(rest.split_once('<')?.0).message
}
