//! What providers' error codes mean, where that differs from the status they come with.
//!
//! To add a provider, add its rows here and to `docs/verdicts.md`, whose tables run as tests.

use http::HeaderMap;

use super::{
    hint::{self, SECONDARY_LIMIT},
    report::Report,
    status,
};
use crate::{model::Verdict, redact::redact};
use Meaning::{Broke, Busy, Declined, KeyInUse, Lasting, Repair, Throttled};
use Sign::{
    Aws, AwsPart, Code, CodePart, DailyQuota, Fragment, Hinted, Idempotency, NamesKey, NoAllowance,
    Opening, Status,
};

/// The longest provider's message that goes into a repair's feedback.
const FEEDBACK_LIMIT: usize = 1000;

/// Something that the model got wrong, and can get right if it is told.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Mistake {
    pub tag: &'static str,
    pub advice: &'static str,
}

pub(crate) const INVALID_OUTPUT: Mistake =
    Mistake { tag: "invalid_output", advice: "the output did not match the required format" };
pub(crate) const INVALID_TOOL_CALL: Mistake =
    Mistake { tag: "invalid_tool_call", advice: "the tool call was not valid" };

/// The first row whose signs all show decides.
const RULES: &[(&[Sign], Meaning)] = &[
    // OpenAI
    (
        &[Code(&[
            "insufficient_quota",
            "credit_balance_exhausted",
            "api_key_spend_limit_exceeded",
            "project_spend_limit_exceeded",
            "organization_spend_limit_exceeded",
            "organization_usage_limit_exceeded",
            "usage_limit_exceeded",
            "usage_limit_reached",
            "usage_not_included",
            "billing_not_active",
        ])],
        Lasting("quota"),
    ),
    (&[Code(&["rate_limit_exceeded"]), Opening("request too large")], Lasting("request_too_large")),
    (&[Code(&["context_length_exceeded"])], Lasting("context_length")),
    // Anthropic
    (&[Code(&["enforced_spend_limit_reached", "contract_spend_limit_reached"])], Lasting("quota")),
    (&[Code(&["billing_error"])], Lasting("quota")),
    (&[Status(&[400]), Fragment("credit balance is too low")], Lasting("quota")),
    (&[Code(&["request_too_large"])], Lasting("request_too_large")),
    // Gemini
    (&[DailyQuota], Lasting("quota")),
    (&[Code(&["RESOURCE_EXHAUSTED"]), NoAllowance], Lasting("quota")),
    (&[Code(&["RESOURCE_EXHAUSTED"]), Status(&[402])], Lasting("quota")),
    // The rest of Google
    (&[Status(&[403]), CodePart(&["ratelimitexceeded", "concurrentlimitexceeded"])], Throttled),
    (
        &[
            Status(&[403, 429]),
            Code(&["dailyLimitExceeded", "dailyLimitExceededUnreg", "storageQuotaExceeded"]),
        ],
        Lasting("quota"),
    ),
    (&[Status(&[409]), Code(&["ABORTED"])], Broke("aborted")),
    // Z.ai: an account that is locked or in arrears, or a plan that is spent, over, or lacks the model
    (&[Status(&[429]), Code(&["1110", "1111", "1112", "1113", "1121", "1313"])], Lasting("quota")),
    (&[Status(&[429]), Code(&["1304", "1308", "1309", "1310", "1311"])], Lasting("quota")),
    // Moonshot
    (&[Code(&["exceeded_current_quota_error"])], Lasting("quota")),
    // Azure
    (&[Code(&["content_filter", "ResponsibleAIPolicyViolation"])], Lasting("content_filter")),
    // Groq
    (&[Code(&["json_validate_failed"])], Repair(INVALID_OUTPUT)),
    (&[Code(&["tool_use_failed"])], Repair(INVALID_TOOL_CALL)),
    (&[Code(&["capacity_exceeded"])], Busy("capacity")),
    (&[Code(&["rate_limit_exceeded"]), Status(&[413])], Lasting("request_too_large")),
    // OpenRouter
    (&[Code(&["openrouter_in_flight_budget"]), Status(&[402]), Hinted], Throttled),
    // Ollama
    (&[Status(&[500]), Fragment("error parsing tool call")], Repair(INVALID_TOOL_CALL)),
    // llama.cpp
    (&[Code(&["exceed_context_size_error"])], Lasting("context_length")),
    // Bedrock, and the rest of AWS
    (&[AwsPart(&["throttl"])], Throttled),
    (
        &[Aws(&[
            "BandwidthLimitExceeded",
            "LimitExceededException",
            "PriorRequestNotComplete",
            "RequestLimitExceeded",
        ])],
        Throttled,
    ),
    (
        &[Aws(&["ProvisionedThroughputExceededException", "SlowDown", "TooManyRequestsException"])],
        Throttled,
    ),
    (
        &[Aws(&[
            "TransactionInProgressException",
            "IdempotencyTokenInUseException",
            "RequestInProgressException",
        ])],
        KeyInUse,
    ),
    (&[Aws(&["RequestTimeout", "RequestTimeoutException"])], Broke("request_timeout")),
    (
        &[Aws(&["ConditionalRequestConflict", "OperationAborted", "RetryableConflictException"])],
        Busy("conflict"),
    ),
    (
        &[Aws(&["ReplicatedWriteConflictException", "TransactionConflictException"])],
        Busy("conflict"),
    ),
    (
        &[Aws(&["DatabaseResumingException", "IDPCommunicationError", "ServiceUnavailableError"])],
        Busy("unavailable"),
    ),
    (&[AwsPart(&["temporarilyunavailable"])], Busy("unavailable")),
    (&[Aws(&["ModelNotReadyException"])], Busy("model_not_ready")),
    (&[Aws(&["ModelStreamErrorException"])], Broke("model_stream_error")),
    (&[Aws(&["ServiceQuotaExceededException"])], Lasting("quota")),
    // Stripe
    (&[Code(&["card_error", "card_declined"])], Declined),
    (&[Code(&["idempotency_key_in_use"])], KeyInUse),
    (&[Code(&["idempotency_error"]), Status(&[409])], KeyInUse),
    (&[Code(&["idempotency_error"])], Lasting("key_reused")),
    (&[Code(&["lock_timeout"])], Busy("lock_timeout")),
    // PayPal, Square
    (&[Code(&["PREVIOUS_REQUEST_IN_PROGRESS"])], KeyInUse),
    (&[Code(&["INSTRUMENT_DECLINED", "GENERIC_DECLINE"])], Declined),
    // The Idempotency-Key draft, which defines no code
    (&[Status(&[409]), NamesKey], KeyInUse),
    // GitHub
    (&[Status(&[403, 429]), Fragment(SECONDARY_LIMIT)], Throttled),
];

/// Refusals that leave the work in doubt: an earlier request has this key, or the work had begun.
const EARLIER_WORK: &[&[Sign]] = &[
    &[Idempotency],
    &[CodePart(&["duplicate", "alreadycaptured", "alreadyprocessed", "alreadypaid"])],
    &[CodePart(&["clienttokenconflict", "tokenalreadyexists", "timeout", "timedout"])],
    // Adyen
    &[Code(&["704"])],
    &[Fragment("already processed")],
    &[Fragment("already been processed")],
    &[Fragment("duplicate request")],
];

/// The status that a code stands for when it arrives under a 200.
const IMPLIED_STATUSES: &[(u16, &[&str])] = &[
    (
        400,
        &["invalid_request_error", "invalid_request", "invalid_prompt", "content_policy_violation"],
    ),
    (400, &["invalid_image", "invalid_image_format", "invalid_image_mode", "invalid_image_url"]),
    (400, &["invalid_base64_image", "image_parse_error", "image_content_policy_violation"]),
    (400, &["image_too_large", "image_too_small", "image_file_too_large", "empty_image_file"]),
    (400, &["image_file_not_found", "unsupported_image_media_type"]),
    (400, &["INVALID_ARGUMENT", "FAILED_PRECONDITION"]),
    (401, &["authentication_error", "invalid_api_key", "UNAUTHENTICATED"]),
    (403, &["permission_error", "PERMISSION_DENIED"]),
    (404, &["not_found_error", "model_not_found", "NOT_FOUND"]),
    (429, &["rate_limit_exceeded", "rate_limit_error", "ramp_limit_exceeded", "slow_down"]),
    (429, &["too_many_requests", "RESOURCE_EXHAUSTED"]),
    (499, &["CANCELLED"]),
    (500, &["server_error", "api_error", "internal_error", "internal_server_error", "INTERNAL"]),
    (501, &["not_supported_error", "UNIMPLEMENTED"]),
    (503, &["unavailable_error", "service_unavailable", "server_is_overloaded", "UNAVAILABLE"]),
    (504, &["timeout_error", "vector_store_timeout", "DEADLINE_EXCEEDED"]),
    (529, &["overloaded_error"]),
    // Bedrock's stream events
    (400, &["validationException"]),
    (408, &["modelTimeoutException"]),
    (429, &["throttlingException"]),
    (500, &["internalServerException"]),
    (503, &["serviceUnavailableException"]),
];

/// Something to look for in a response. Letter case never matters.
enum Sign {
    Status(&'static [u16]),
    Code(&'static [&'static str]),
    Aws(&'static [&'static str]),
    /// Part of any code, or of AWS's, with only its letters and digits.
    CodePart(&'static [&'static str]),
    AwsPart(&'static [&'static str]),
    /// The word, in any form and any field, unless the message says that the key is lacking.
    Idempotency,
    /// A provider's fixed words, anywhere in the message.
    Fragment(&'static str),
    /// A provider's fixed words, at the start of the message.
    Opening(&'static str),
    /// A `Retry-After` header.
    Hinted,
    /// The words `Idempotency-Key`.
    NamesKey,
    /// A Google quota that is counted by the day.
    DailyQuota,
    /// Google's `limit: 0`.
    NoAllowance,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    /// Deterministic, with this tag.
    Lasting(&'static str),
    /// Transient, with this tag, though the caller is not too fast.
    Busy(&'static str),
    /// Transient, with this tag. The work had begun, whatever the status.
    Broke(&'static str),
    Throttled,
    /// An everyday answer about the customer's means of payment, which needs no review.
    Declined,
    /// An earlier attempt is still running, and may yet succeed.
    KeyInUse,
    Repair(Mistake),
}

impl Meaning {
    pub(super) fn verdict(self, status: u16, report: &Report) -> Verdict {
        match self {
            Lasting(tag) => Verdict::deterministic().with_tag(tag),
            Busy(tag) | Broke(tag) => Verdict::transient().with_tag(tag),
            Throttled => Verdict::throttled().with_tag(status::tag(status)),
            Declined => Verdict::deterministic().with_tag(status::tag(status)).expected(),
            KeyInUse => Verdict::transient().with_tag("key_in_use"),
            Repair(Mistake { tag, advice }) => {
                let verdict = Verdict::repairable(match &report.message {
                    Some(message) => format!("{advice}: {}", redact(message, FEEDBACK_LIMIT)),
                    None => advice.to_owned(),
                });
                report.rejected.iter().fold(verdict.with_tag(tag), Verdict::with_rejected)
            }
        }
    }
}

pub(super) fn meaning(status: u16, headers: &HeaderMap, report: &Report) -> Option<Meaning> {
    let shows = reader(status, headers, report);
    RULES.iter().find(|(signs, _)| signs.iter().all(&shows)).map(|(_, meaning)| *meaning)
}

pub(super) fn shows_earlier_work(status: u16, headers: &HeaderMap, report: &Report) -> bool {
    let shows = reader(status, headers, report);
    EARLIER_WORK.iter().any(|signs| signs.iter().all(&shows))
}

fn reader(status: u16, headers: &HeaderMap, report: &Report) -> impl Fn(&Sign) -> bool {
    let message = report.lowercase_message();
    let has_part = |code: &String, parts: &[&str]| {
        let code = code.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase();
        parts.iter().any(|part| code.contains(part))
    };
    move |sign| match *sign {
        CodePart(parts) => {
            report.codes.iter().chain(&report.aws_code).any(|code| has_part(code, parts))
        }
        AwsPart(parts) => report.aws_code.iter().any(|code| has_part(code, parts)),
        Idempotency => {
            report.mentions_idempotency
                && !["missing", "required"].iter().any(|it| message.contains(it))
        }
        Status(statuses) => statuses.contains(&status),
        Code(names) => report.codes.iter().any(|code| is_among(code, names)),
        Aws(names) => report.aws_code.iter().any(|code| is_among(code, names)),
        Fragment(words) => message.contains(words),
        Opening(words) => message.trim_start().starts_with(words),
        Hinted => hint::retry_after(headers).is_some(),
        NamesKey => report.names_key,
        DailyQuota => report.quotas.iter().any(|quota| {
            let quota = quota.to_ascii_lowercase();
            quota.contains("perday") || quota.contains("daily")
        }),
        NoAllowance => message.split("limit: 0").skip(1).any(|rest| {
            !rest.trim_start_matches('.').starts_with(|next: char| next.is_ascii_digit())
        }),
    }
}

pub(crate) fn implied_status(report: &Report) -> Option<u16> {
    let row = |code: &String| IMPLIED_STATUSES.iter().find(|(_, names)| is_among(code, names));
    report.codes.iter().chain(&report.aws_code).find_map(row).map(|(status, _)| *status)
}

pub(crate) fn is_among(code: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(code.trim()))
}
