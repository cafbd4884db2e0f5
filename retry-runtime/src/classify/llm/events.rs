//! Reads a completion as it comes, however its bytes are split.

use std::{collections::VecDeque, mem};

use super::{reasons, reply::Reply, sse::Sse};
use crate::{classify::http::error::Problem, model::Tokens};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Default)]
pub(crate) struct Events {
    /// `None` until the first byte that is not space.
    framing: Option<Framing>,
    /// The line or the document that has not ended.
    partial: Vec<u8>,
    reading: Reading,
}

enum Framing {
    Lines {
        sse: Sse,
        follows_return: bool,
    },
    /// NDJSON, one whole reply, or the array that Gemini streams.
    Documents(Nesting),
}

#[derive(Default)]
struct Nesting {
    in_array: bool,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

#[derive(Default)]
struct Reading {
    reply: Reply,
    ready: VecDeque<String>,
    /// The event that reported an error.
    failure: String,
    /// The latest event was no JSON: a sign of life, or else an error in words.
    ends_in_text: bool,
}

impl Reading {
    const fn is_over(&self) -> bool {
        self.reply.closed || self.reply.has_failed() || self.reply.has_gap
    }

    fn take(&mut self, data: &str, read: impl FnOnce(&mut Reply)) {
        if self.is_over() {
            return;
        }
        read(&mut self.reply);
        match data.trim() {
            data if self.reply.has_failed() => self.failure = data.to_owned(),
            "" | "[DONE]" => {}

            _ if self.reply.is_garbled => self.ends_in_text = true,
            data => {
                self.ends_in_text = false;
                self.ready.push_back(data.to_owned());
            }
        }
    }

    fn event(&mut self, data: &str, is_error: bool) {
        self.take(data, |reply| reply.read_event(data, is_error));
    }
}

impl Events {
    pub fn push(&mut self, mut bytes: &[u8]) {
        if self.framing.is_none() {
            let is_lead = |byte: &u8| byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(byte);
            bytes = &bytes[bytes.iter().take_while(|byte| is_lead(byte)).count()..];
            self.framing = bytes.first().map(|byte| match byte {
                b'{' | b'[' => Framing::Documents(Nesting::default()),
                _ => Framing::Lines { sse: Sse::default(), follows_return: false },
            });
        }
        let Self { framing, partial, reading } = self;
        match framing {
            None => {}
            Some(Framing::Lines { sse, follows_return }) => {
                for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
                    if mem::replace(follows_return, piece.ends_with(b"\r")) && piece == b"\n" {
                        continue;
                    }
                    partial.extend_from_slice(piece);
                    if let Some((b'\r' | b'\n', line)) = partial.split_last() {
                        let line = String::from_utf8_lossy(line);
                        sse.line(&line, &mut |data, is_error| reading.event(data, is_error));
                        partial.clear();
                    }
                }
            }
            Some(Framing::Documents(nesting)) => {
                for &byte in bytes {
                    let was_inside = nesting.depth > 0;
                    nesting.step(byte);
                    partial.extend((was_inside || nesting.depth > 0).then_some(byte));
                    if was_inside && nesting.depth == 0 {
                        let document = String::from_utf8_lossy(partial);
                        reading.take(&document, |reply| reply.read_part(&document));
                        partial.clear();
                    }
                }
            }
        }
    }

    /// Takes the end of the body.
    pub fn finish(&mut self) {
        match &self.framing {
            Some(Framing::Documents(nesting)) if !self.is_over() => {
                self.reading.reply.has_gap =
                    (nesting.depth > 0 || nesting.in_array) && !self.has_ended();
            }
            _ => self.push(b"\n\n\n"),
        }
    }

    pub fn pop(&mut self) -> Option<String> {
        self.reading.ready.pop_front()
    }

    /// The bytes of the event that has not ended.
    pub fn held(&self) -> usize {
        match &self.framing {
            Some(Framing::Lines { sse, .. }) => self.partial.len() + sse.len(),
            _ => self.partial.len(),
        }
    }

    pub const fn tokens(&self) -> Tokens {
        self.reading.reply.tokens
    }

    /// Whether the rest of the body does not matter.
    pub const fn is_over(&self) -> bool {
        self.reading.is_over()
    }

    /// Whether a broken connection would lose none of the answer.
    pub fn has_ended(&self) -> bool {
        let Reading { reply, ends_in_text, .. } = &self.reading;
        reply.has_failed() || reply.has_reasons() || reply.closed && !ends_in_text
    }

    /// What is wrong with the stream, now that it has ended, and the event that said so if any did.
    pub fn problem(&mut self) -> Option<(Problem, String)> {
        let is_cut = !self.has_ended() && self.reading.reply.is_begun();
        let reply = mem::take(&mut self.reading.reply);
        let problem = if is_cut { Some(reasons::cut_off()) } else { reply.problem() };
        problem.map(|problem| (problem, mem::take(&mut self.reading.failure)))
    }
}

impl Nesting {
    fn step(&mut self, byte: u8) {
        match byte {
            _ if mem::take(&mut self.is_escaped) => {}
            b'\\' if self.in_string => self.is_escaped = true,
            b'"' if self.depth > 0 => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'[' | b']' if self.depth == 0 => self.in_array = byte == b'[',
            b'{' => self.depth += 1,
            b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}
