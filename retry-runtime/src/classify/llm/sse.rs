//! Splits a whole body into server-sent events.

/// Calls `read` with each event's data, and whether the event is named `error`.
///
/// Unlike a browser, this keeps a last event that has no blank line after it, llama.cpp's `error:`
/// field, and the bare JSON in which Gemini reports an error in mid-stream. Dropping any of them
/// would lose the end of an answer or the cause of a failure.
pub(super) fn each_event(body: &str, mut read: impl FnMut(&str, bool)) {
    let mut data = String::new();
    let mut is_error = false;
    let is_stream = [":", "data:", "event:", "id:", "retry:"].iter().any(|it| body.starts_with(it));
    let mut is_bare = false;
    let lines = body.lines().flat_map(|line| line.split('\r'));
    for line in lines.chain([""]) {
        match line.split_once(':') {
            Some(("data", more)) => data.extend([more, "\n"]),
            Some(("event", name)) => is_error = name.trim() == "error",
            Some(("error", error)) => read(error, true),
            None if line.trim().is_empty() => {
                if is_error || !data.is_empty() {
                    read(&data, is_error);
                }
                data.clear();
                (is_error, is_bare) = (false, false);
            }
            Some(("", _comment)) => {}
            _ if is_bare || is_stream && line.starts_with('{') => {
                is_bare = true;
                data.extend([line, "\n"]);
            }
            _ => {}
        }
    }
}
