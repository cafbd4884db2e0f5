//! Gathers lines into server-sent events.

use std::mem;

use crate::classify::http::object;

/// Unlike a browser, this keeps a last event that has no blank line after it, llama.cpp's `error:`
/// field, and the bare JSON in which Gemini reports an error in mid-stream. Dropping any of them
/// would lose the end of an answer or the cause of a failure.
#[derive(Default)]
pub(super) struct Sse {
    data: String,
    lines: usize,
    is_error: bool,
    is_named_late: bool,
    is_bare: bool,
    /// Whether the first line was a field.
    is_stream: Option<bool>,
}

impl Sse {
    /// Calls `read` with the data of any event that `line` ends, and whether it is named `error`.
    pub fn line(&mut self, line: &str, read: &mut impl FnMut(&str, bool)) {
        let is_field = |name: &&str| line.starts_with(name);
        let is_stream = *self
            .is_stream
            .get_or_insert_with(|| [":", "data:", "event:", "id:", "retry:"].iter().any(is_field));
        // Some servers leave out the blank line between events.
        if self.lines == 1
            && ["data:", "event:", "{"].iter().any(is_field)
            && !line.ends_with("error")
            && self.holds_object()
        {
            // A name between two pieces of data is the second one's.
            let names_next = mem::take(&mut self.is_named_late) && line.starts_with("data:");
            self.is_error &= !names_next;
            self.line("", read);
            self.is_error = names_next;
        }
        match line.split_once(':') {
            Some(("data", more)) => self.add(more),
            Some(("event", name)) => {
                self.is_error = name.trim() == "error";
                self.is_named_late = self.is_error && self.lines > 0;
            }
            Some(("error", error)) => read(error, true),
            None if line.trim().is_empty() => {
                if self.is_error || !self.data.is_empty() {
                    read(&self.data, self.is_error);
                }
                self.data.clear();
                (self.is_error, self.is_named_late, self.is_bare, self.lines) =
                    (false, false, false, 0);
            }
            Some(("", _comment)) => {}
            _ if self.is_bare || is_stream && line.starts_with('{') => {
                self.is_bare = true;
                self.add(line);
            }
            _ => {}
        }
    }

    /// The bytes of the event so far.
    #[cfg(any(feature = "reqwest", feature = "reqwest012"))]
    pub const fn len(&self) -> usize {
        self.data.len()
    }

    fn add(&mut self, line: &str) {
        self.data.extend([line, "\n"]);
        self.lines += 1;
    }

    fn holds_object(&mut self) -> bool {
        // Asked once, however many fields follow.
        self.lines += 1;
        object::documents(&self.data)
            .next()
            .is_some_and(|it| it.is_ok_and(|it| it.get().starts_with('{')))
    }
}
