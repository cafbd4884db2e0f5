//! The verdicts of rig's errors. They keep the provider's response, so the tables for HTTP apply.

use rig_agent::{
    agent::StreamToStdoutError,
    completion::{PromptError, StructuredOutputError},
};
use rig_core::{
    ProviderResponseError,
    error::{ErrorKind, ErrorReport, ProviderError},
    http_client,
};

use super::{chain::recognise_chain, http::HttpError, llm, registry::KnownType};
use crate::model::{Class, Classify, Verdict};

macro_rules! classify {
    ($($error:ty => $verdict:expr,)*) => {$(
        inventory::submit!(KnownType::of::<$error>());

        #[diagnostic::do_not_recommend]
        impl Classify for $error {
            crate::model::has_source!();

            fn classify(&self) -> Verdict {
                $verdict(self)
            }
        }
    )*};
}

classify! {
    ProviderError => provider,
    ErrorReport => report,
    // An agent may have run tools in its earlier turns.
    PromptError => |error| prompt(error).unproven(),
    StructuredOutputError => structured,
    StreamToStdoutError => printing,
}

fn provider(error: &ProviderError) -> Verdict {
    match error {
        ProviderError::Http(error) => transport(error),
        ProviderError::Relayed(relayed) => report(relayed),
        ProviderError::Truncated => Verdict::transient().with_tag("cut_off"),
        error => error
            .provider_response()
            .map_or_else(|| by_kind(error.kind(), &error.to_string()), response),
    }
}

fn transport(error: &http_client::Error) -> Verdict {
    match error {
        http_client::Error::InvalidStatusCodeWithDetails { status, body, headers } => {
            HttpError::new(*status, headers.clone(), &**body).classify()
        }
        http_client::Error::Instance(cause) => {
            recognise_chain(&**cause).unwrap_or(Verdict::transient().with_tag("transport"))
        }
        http_client::Error::StreamEnded => Verdict::transient().with_tag("cut_off"),
        http_client::Error::InvalidContentType(_) => UNREAD.with_tag("rig_http"),
        _ => Verdict::unknown().with_tag("transport"),
    }
}

/// What crosses rig's runtime has lost its causes, and keeps only rig's own opinion of them.
fn report(report: &ErrorReport) -> Verdict {
    match (&report.provider_response, report.provider_response_status()) {
        (Some(kept), _) => response(kept),
        (None, Some(status)) => response(&ProviderResponseError::new(status, "")),
        _ if report.retryable => {
            Verdict::transient().with_tag(format!("rig_{}", report.kind.code()))
        }
        _ => by_kind(report.kind, &report.message),
    }
}

fn response(response: &ProviderResponseError) -> Verdict {
    let ProviderResponseError { status, body, headers, transient, refusal, .. } = response;
    if let Some(status) = status.filter(|status| !status.is_success()) {
        return HttpError::new(status, headers.clone().unwrap_or_default(), &**body).classify();
    }
    match llm::classify(body.as_bytes()).filter(|it| it.class() != Class::Unknown) {
        Some(verdict) => verdict,
        None if *refusal => Verdict::deterministic().with_tag("refusal"),
        None if *transient == Some(true) => Verdict::transient().with_tag("generation_error"),
        None => Verdict::unknown().with_tag("generation_error"),
    }
}

/// rig keeps no body that it cannot read, so a cut or an error under a 200 cannot be told from any other.
const UNREAD: Verdict = Verdict::transient();

/// rig has only words for what is wrong with an answer.
fn by_kind(kind: ErrorKind, message: &str) -> Verdict {
    match kind {
        ErrorKind::Json => UNREAD.with_tag("rig_json"),
        ErrorKind::Http if message.contains("Invalid content type") => UNREAD.with_tag("rig_http"),
        ErrorKind::Response if message.contains("arguments that are not") => {
            Verdict::repairable("a tool's arguments must be one JSON object")
                .with_tag("invalid_tool_call")
        }
        ErrorKind::Response => {
            by_finish_reason(message).unwrap_or(Verdict::unknown().with_tag("rig_response"))
        }
        ErrorKind::Url | ErrorKind::Request => Verdict::deterministic().with_tag("invalid_request"),
        ErrorKind::Cancelled => Verdict::cancelled().with_tag("cancelled"),
        ErrorKind::Timeout => Verdict::transient().with_tag("timeout"),
        kind => Verdict::unknown().with_tag(format!("rig_{}", kind.code())),
    }
}

fn by_finish_reason(message: &str) -> Option<Verdict> {
    let mut words = message.split_once("finish_reason")?.1.split([' ', ':', '=', ';']);
    let reason = words.find(|word| !word.is_empty())?.replace("ContentFilter", "content_filter");
    llm::classify(
        serde_json::json!({"finish_reason": reason, "content": ""}).to_string().as_bytes(),
    )
}

fn printing(error: &StreamToStdoutError) -> Verdict {
    match error {
        StreamToStdoutError::Run(error) => error.classify(),
        StreamToStdoutError::Io(error) => error.classify(),
        StreamToStdoutError::Incomplete => Verdict::transient().with_tag("cut_off"),
    }
}

fn prompt(error: &PromptError) -> Verdict {
    match error {
        PromptError::Provider(error) => provider(error),
        PromptError::Report(error) => report(error),
        PromptError::MaxTurns { .. } => Verdict::deterministic().with_tag("max_turns"),
        PromptError::Cancelled { .. } => Verdict::cancelled().with_tag("cancelled"),
        PromptError::UnknownToolCall { .. } => {
            Verdict::repairable(error.to_string()).with_tag("invalid_tool_call")
        }
        _ => Verdict::unknown().with_tag("rig_other"),
    }
}

fn structured(error: &StructuredOutputError) -> Verdict {
    match error {
        StructuredOutputError::Prompt(error) => error.classify(),
        StructuredOutputError::Deserialization { output, error } => {
            Verdict::repairable(error.to_string()).with_rejected(output).with_tag("invalid_output")
        }
        StructuredOutputError::EmptyResponse => Verdict::transient().with_tag("empty_answer"),
    }
}
