//! Follows a reply through its documents or events, to learn how it ended.

use std::collections::BTreeMap;

use super::{
    content,
    reasons::{self, Stop},
    usage,
};
use crate::classify::http::{
    error::Problem,
    object::{self, Object},
    providers::{implied_status, is_among},
    report::Report,
};
use crate::model::Tokens;

/// Where Anthropic, Bedrock, Ollama and llama.cpp say why their one answer ended.
const REASON_KEYS: &[&str] =
    &["stop_reason", "stopReason", "done_reason", "stop_type", "finish_reason", "completionReason"];
/// Where a stream's last event, or a model behind Bedrock's InvokeModel, keeps that reason.
const REASON_HOLDERS: &[&str] = &["delta", "messageStop", "outputs", "results", "details"];
/// What only a stream holds: the types of Anthropic's events, and the keys of Bedrock's.
const EVENT_TYPES: &[&str] = &[
    "message_start",
    "content_block_start",
    "content_block_delta",
    "message_stop",
    "message-start",
    "content-delta",
];
/// Where those who give one answer keep it, or a piece of it.
const CONTENT_KEYS: &[&str] = &[
    "content",
    "response",
    "message",
    "output",
    "content_block",
    "delta",
    "contentBlockStart",
    "contentBlockDelta",
];
/// An answer that ends for any other reason, such as a stop sequence, may well be empty.
const NATURAL_ENDS: &[&str] = &["stop", "end_turn", "completed", "COMPLETE"];
const EVENT_KEYS: &[&str] = &["messageStart", "contentBlockStart", "contentBlockDelta"];

/// A stream may be endless, and name a new choice each time.
const LAST_CHOICE: u64 = 255;

#[derive(Default)]
pub(super) struct Reply {
    pub tokens: Tokens,
    /// The first error that the server reported.
    error: Option<Report>,
    /// The answers, by index.
    choices: BTreeMap<u64, Choice>,
    /// Some JSON object was found.
    seen: bool,
    /// An object of a kind that holds answers was found, with or without any.
    lists_choices: bool,
    /// The objects are parts of a stream, so an answer is whole only once its end is announced.
    streamed: bool,
    /// The stream's own last event was found.
    pub closed: bool,
    /// The last document stopped in the middle.
    torn: bool,
    /// Some of the latest part was not JSON.
    pub is_garbled: bool,
    pub has_gap: bool,
    /// A place for an answer was found, and something was in one.
    has_place: bool,
    has_content: bool,
}

#[derive(Default)]
struct Choice {
    ended: bool,
    ended_naturally: bool,
    stop: Option<Stop>,
}

impl Reply {
    /// Reads JSON, NDJSON, or the array that Gemini streams.
    pub(super) fn read_documents(&mut self, text: &str) {
        for document in object::documents(text) {
            match document {
                Ok(document) => Object::each(document).for_each(|part| {
                    self.streamed |= self.seen;
                    self.read(&part);
                }),
                Err(error) => (self.torn, self.is_garbled) = (error.is_eof(), true),
            }
        }
    }

    /// Reads one part of a stream. If it is broken, nothing that follows can make the answer whole.
    pub(super) fn read_part(&mut self, data: &str) {
        self.is_garbled = false;
        self.read_documents(data);
        let is_broken = self.is_garbled && data.starts_with('{');
        self.has_gap |= is_broken && !self.has_reasons();
    }

    pub(super) fn read_event(&mut self, data: &str, is_error: bool) {
        let data = data.trim();
        self.streamed = true;
        if is_error {
            let envelope = object::documents(data).flatten().flat_map(Object::each).next();
            self.fail(
                envelope.map_or_else(|| Report::of_text(data), |it| Report::of_envelope(&it)),
            );
        } else {
            self.read_part(data);
            self.closed |= data.lines().next_back().map(str::trim) == Some("[DONE]");
        }
    }

    #[cfg(any(feature = "reqwest", feature = "reqwest012"))]
    pub(super) const fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    /// Whether each answer has been given a reason for its end.
    pub(super) fn has_reasons(&self) -> bool {
        !self.choices.is_empty() && self.choices.values().all(|choice| choice.ended)
    }

    /// Whether an answer has begun to come in parts.
    #[cfg(any(feature = "reqwest", feature = "reqwest012"))]
    pub(super) fn is_begun(&self) -> bool {
        self.streamed && !self.choices.is_empty()
    }

    /// What the server has said went wrong, so far.
    pub(super) fn reported(self) -> Option<Problem> {
        if let Some(report) = self.error {
            return Some(reasons::reported(report));
        }
        let stops: Option<Vec<_>> = self.choices.values().map(|choice| choice.stop).collect();
        stops?.first().map(|stop| stop.problem())
    }

    /// What is wrong with the reply, now that all of it has been read.
    pub(super) fn problem(mut self) -> Option<Problem> {
        if self.has_gap && self.error.is_none() {
            return Some(reasons::cut_off());
        }
        let unfinished = (self.streamed || self.torn) && !self.closed;
        let started = !self.choices.is_empty();
        self.choices.retain(|_, choice| choice.ended || choice.stop.is_some() || !unfinished);
        if self.error.is_some() || !self.choices.is_empty() {
            let is_empty = self.has_place
                && !self.has_content
                && self.choices.values().all(|it| it.ended_naturally);
            self.reported().or(is_empty.then(reasons::empty))
        } else if started || self.torn || self.lists_choices && unfinished {
            Some(reasons::cut_off())
        } else {
            (!self.seen || self.lists_choices).then(reasons::no_answer)
        }
    }

    fn read(&mut self, part: &Object) {
        let kind = part.text("type").or_else(|| part.text("object")).unwrap_or_default();
        self.tokens = usage::read(part, self.tokens);
        self.seen |= !part.is_empty() && kind != "ping";
        let is_bare_error = part.has("message")
            && kind.ends_with("_error")
            && implied_status(&Report::of_envelope(part)).is_some();
        let is_fastapi = part.keys().eq(["detail"]);
        if kind == "error"
            || part.text("object").as_deref() == Some("error")
            || is_bare_error
            || is_fastapi
        {
            return self.fail(Report::of_envelope(part));
        }
        self.read_error(part);
        self.read_exception(part);
        if let Some(groq) = part.object("x_groq") {
            self.read_error(&groq);
        }
        // An `object` such as `response.compaction` is a whole answer, not an event.
        if let Some(event) = kind.strip_prefix("response.").filter(|_| part.has("type")) {
            self.read_response_event(part, event);
        } else if let Some(event) = part
            .text("event_type")
            .filter(|it| it.starts_with("interaction.") || it.starts_with("step."))
        {
            self.streamed = true;
            self.choice(0);
            self.has_content |= event.starts_with("step.");
            self.read_interaction(part.object("interaction").as_ref().unwrap_or(part));
        } else if kind == "interaction"
            || part.has("status") && part.has("model") && (part.has("steps") || part.has("outputs"))
        {
            self.lists_choices = true;
            self.read_interaction(part);
        } else if kind == "response" || part.has("incomplete_details") {
            self.read_response(part, &part.text("status").unwrap_or_default());
        } else if part.has("choices") || part.has("candidates") || part.has("promptFeedback") {
            self.read_choices(part);
        } else {
            self.read_single(part, &kind);
        }
    }

    /// Only an envelope's own `error` counts. Azure puts one among a good answer's filter results.
    fn read_error(&mut self, envelope: &Object) {
        if envelope.text("error").is_some() || envelope.object("error").is_some() {
            let report = Report::of_envelope(envelope);
            if !report.is_blank() {
                self.fail(report);
            }
        }
    }

    /// In a Bedrock stream, an error is an event whose only key is its name.
    fn read_exception(&mut self, part: &Object) {
        let mut keys = part.keys();
        if let (Some(name), None) = (keys.next(), keys.next())
            && name.ends_with("Exception")
            && let Some(error) = part.object(name)
        {
            self.fail(Report { aws_code: Some(name.to_owned()), ..Report::of_envelope(&error) });
        }
    }

    /// OpenAI's chat completions, and Gemini.
    fn read_choices(&mut self, part: &Object) {
        self.lists_choices = true;
        let blocked = part.object("promptFeedback").and_then(|prompt| prompt.text("blockReason"));
        if blocked.is_some_and(|reason| !reason.ends_with("_UNSPECIFIED")) {
            self.choice(0).stop = Some(Stop::Filtered);
        }
        for (position, item) in (0..).zip(part.objects("choices").chain(part.objects("candidates")))
        {
            self.read_error(&item);
            self.look_for_content(&item, &["message", "delta", "content", "text"]);
            // To fill a gap in code, a line end may be the whole answer.
            self.has_content |= item.get::<String>("text").is_some_and(|text| !text.is_empty());
            self.has_place |= part.has("candidates");
            self.streamed |= item.has("delta") && !item.has("message");
            let choice = self.choice(item.get("index").unwrap_or(position));
            let mut messages = item.objects("message").chain(item.objects("delta"));
            if messages.any(|message| message.text("refusal").is_some()) {
                choice.stop = Some(Stop::Refused);
            }
            choice.end(item.text("finish_reason").or_else(|| item.text("finishReason")));
        }
    }

    fn read_response_event(&mut self, part: &Object, event: &str) {
        self.streamed = true;
        if !event.starts_with("reasoning") {
            self.look_for_content(part, &["delta", "item"]);
        }
        let choice = self.choice(0);
        if event.starts_with("refusal.") {
            choice.stop = Some(Stop::Refused);
        } else if matches!(event, "completed" | "incomplete" | "failed" | "cancelled") {
            let response = part.object("response");
            let response = response.as_ref().unwrap_or(part);
            // Some servers end every stream with `completed`, and leave the truth to the status.
            let status = response.text("status").filter(|status| status != "in_progress");
            self.read_response(
                response,
                status.as_deref().filter(|_| event == "completed").unwrap_or(event),
            );
        }
    }

    /// OpenAI's Responses.
    fn read_response(&mut self, response: &Object, status: &str) {
        self.read_error(response);
        self.look_for_content(response, &["output"]);
        let mut content = response.objects("output").flat_map(|item| item.objects("content"));
        let refused = content.any(|piece| piece.text("refusal").is_some());
        let stop = match status {
            "queued" | "in_progress" => return self.lists_choices = true,
            "cancelled" => Some(Stop::Cancelled),
            "failed" | "incomplete" => {
                let reason = response.object("incomplete_details").and_then(|it| it.text("reason"));
                Some(reason.and_then(|reason| Stop::named(&reason)).unwrap_or(Stop::Unexplained))
            }
            _ => refused.then_some(Stop::Refused),
        };
        let choice = self.choice(0);
        *choice = Choice { ended: true, ended_naturally: true, stop: choice.stop.or(stop) };
    }

    /// Gemini's Interactions.
    fn read_interaction(&mut self, interaction: &Object) {
        self.look_for_content(interaction, &["steps", "outputs"]);
        match interaction.text("status").map(|status| status.to_ascii_lowercase()).as_deref() {
            None | Some("queued" | "in_progress") => {}
            Some("incomplete") => self.choice(0).end(Some("length".into())),
            Some("failed") => {
                interaction
                    .objects("errors")
                    .for_each(|error| self.fail(Report::of_envelope(&error)));
                self.choice(0).end(Some("error".into()));
            }
            status => self.choice(0).end(status.map(Into::into)),
        }
    }

    fn look_for_content(&mut self, holder: &Object, keys: &[&str]) {
        self.has_place |= holder.keys().any(|key| keys.contains(&key));
        self.has_content = self.has_content || content::is_under(holder, keys);
    }

    /// Anthropic, Bedrock, Ollama, and llama.cpp's own endpoint.
    fn read_single(&mut self, part: &Object, kind: &str) {
        if kind != "message_start" && kind != "message_delta" {
            self.look_for_content(part, CONTENT_KEYS);
        }
        let mut inner = REASON_HOLDERS.iter().filter_map(|key| part.objects(key).next());
        let reason = |holder: &Object| REASON_KEYS.iter().find_map(|key| holder.text(key));
        if let Some(reason) = reason(part).or_else(|| inner.find_map(|holder| reason(&holder))) {
            self.choice(0).end(Some(reason));
        }
        let is_ollama = self.streamed || part.has("response") || part.has("message");
        let done = part.get::<bool>("done").filter(|_| is_ollama);
        let done = done.or_else(|| part.get("stop").filter(|_| part.has("content")));
        // Text Generation Inference, Cohere's first version, and Workers AI.
        let is_piece = part.object("token").is_some()
            || part.has("is_finished")
            || self.streamed && part.get::<String>("response").is_some();
        let is_event =
            is_piece || EVENT_TYPES.contains(&kind) || EVENT_KEYS.iter().any(|key| part.has(key));
        if done.is_some() || is_event {
            self.choice(0);
            self.streamed = true;
            self.closed |= done == Some(true) || kind == "message_stop";
        }
    }

    fn choice(&mut self, index: u64) -> &mut Choice {
        self.choices.entry(index.min(LAST_CHOICE)).or_default()
    }

    fn fail(&mut self, report: Report) {
        self.error.get_or_insert(report);
    }
}

impl Choice {
    fn end(&mut self, reason: Option<String>) {
        if let Some(reason) = reason.filter(|reason| !reason.ends_with("_UNSPECIFIED")) {
            (self.ended, self.ended_naturally) = (true, is_among(&reason, NATURAL_ENDS));
            self.stop = self.stop.or(Stop::named(&reason));
        }
    }
}
