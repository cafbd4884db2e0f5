//! The reasons that providers give for the end of an answer.

use crate::{
    classify::http::{
        error::Problem,
        judge::judge_embedded,
        providers::{INVALID_OUTPUT, INVALID_TOOL_CALL, Mistake, is_among},
        report::Report,
    },
    model::Verdict,
};

/// An end that leaves no usable answer.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Truncated,
    ContextFull,
    Refused,
    Filtered,
    Invalid(Mistake),
    Cancelled,
    CutOff,
    Unexplained,
}

/// Any other reason is a good end: `stop`, `tool_calls`, `pause_turn`, or a server's own word.
const REASONS: &[(Stop, &[&str])] = &[
    (Stop::Truncated, &["length", "max_tokens", "max_output_tokens", "model_length", "limit"]),
    (
        Stop::Truncated,
        &["CONTINUATION", "requires_continuation", "budget_exceeded", "max_messages"],
    ),
    (Stop::Truncated, &["reasoning_deadline_exceeded", "token_limit", "max_completion_tokens"]),
    (
        Stop::ContextFull,
        &["model_context_window_exceeded", "ERROR_LIMIT", "context_length_exceeded"],
    ),
    (Stop::Refused, &["refusal"]),
    (Stop::Filtered, &["content_filter", "content_filtered", "guardrail_intervened"]),
    (Stop::Filtered, &["SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "RECITATION"]),
    (Stop::Filtered, &["IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "LANGUAGE"]),
    (Stop::Filtered, &["MODEL_ARMOR", "ESCALATION", "PUP_LIMITED_DISABLED", "ERROR_TOXIC"]),
    (Stop::Filtered, &["sensitive", "JAILBREAK"]),
    (Stop::Cancelled, &["USER_CANCEL", "cancelled", "canceled"]),
    (Stop::Invalid(INVALID_OUTPUT), &["schema_enforcement_failed", "malformed_model_output"]),
    (Stop::Invalid(INVALID_OUTPUT), &["MALFORMED_RESPONSE"]),
    (Stop::Invalid(INVALID_TOOL_CALL), &["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"]),
    (Stop::Invalid(INVALID_TOOL_CALL), &["malformed_tool_use"]),
    (Stop::Unexplained, &["error", "abort", "aborted", "OTHER", "IMAGE_OTHER", "NO_IMAGE"]),
    (Stop::Unexplained, &["TOO_MANY_TOOL_CALLS", "MISSING_THOUGHT_SIGNATURE"]),
    (Stop::CutOff, &["insufficient_system_resource", "network_error", "server_timeout", "TIMEOUT"]),
];

impl Stop {
    pub(super) fn named(reason: &str) -> Option<Self> {
        REASONS.iter().find(|(_, names)| is_among(reason, names)).map(|(stop, _)| *stop)
    }

    /// The messages are fixed, since a refusal's own words are the model's output.
    pub(super) fn problem(self) -> Problem {
        let lasting = Verdict::deterministic;
        let (verdict, tag, message) = match self {
            Self::Truncated => (lasting(), "truncated", "the answer was cut at the token limit"),
            Self::ContextFull => (lasting(), "truncated", "the answer filled the context window"),
            Self::Refused => (lasting(), "refusal", "the model refused to answer"),
            Self::Filtered => (lasting(), "content_filter", "a content filter stopped the answer"),
            Self::Invalid(Mistake { tag, advice }) => (Verdict::repairable(advice), tag, advice),
            Self::Cancelled => (Verdict::cancelled(), "cancelled", "the response was cancelled"),
            Self::CutOff => return cut_off(),
            Self::Unexplained => {
                (Verdict::unknown(), "generation_error", "the model stopped for no stated reason")
            }
        };
        Problem::new(verdict.with_tag(tag), message)
    }
}

pub(super) fn reported(report: Report) -> Problem {
    Problem { verdict: judge_embedded(&report), report }
}

pub(super) fn cut_off() -> Problem {
    Problem::new(Verdict::transient().with_tag("cut_off"), "the answer stopped before its end")
}

/// Models do this now and then, and answer the same request the next time.
pub(super) fn empty() -> Problem {
    Problem::new(Verdict::transient().with_tag("empty_answer"), "the answer is empty")
}

pub(super) fn no_answer() -> Problem {
    Problem::new(Verdict::unknown().with_tag("no_answer"), "the body holds no answer")
}
