//! The marks that models put around their reasoning, in which a draft is no answer.

/// A tag with one of these in its name, as in `<seed:think>` or `<|END_THINKING|>`, marks reasoning.
const WORDS: [&str; 7] =
    ["think", "thinking", "thought", "thoughts", "reasoning", "scratchpad", "monologue"];
/// A prompt may also ask for the answer in one of these.
const NOTES: [&str; 5] = ["analysis", "reflection", "draft", "reason", "details"];
const OPENINGS: [&str; 3] = ["<|channel>", "<|inner_prefix|>", "<unused94>"];
const CLOSINGS: [&str; 8] = [
    "<channel|>",
    "<|inner_suffix|>",
    "<unused95>",
    "<|content|>",
    "<|channel|>final<|message|>",
    "<|channel|>final",
    "<|channel|>commentary",
    "[BEGIN FINAL RESPONSE]",
];
/// Granite and Ollama's terminal end the reasoning with words.
const CLOSING_LINES: [&str; 2] = ["Here is my response:", "...done thinking."];
const LONGEST_TAG: usize = 80;

/// The characters that a tag can start with.
pub(super) const TAG_STARTS: [char; 3] = ['<', '[', '◁'];

/// What follows, if `text` starts with the start of a reasoning block.
pub(super) fn opening_tag(text: &str) -> Option<&str> {
    // Any channel but those of the answer.
    let channel = || text.strip_prefix("<|channel|>").filter(|_| closing_tag(text).is_none());
    let tag = Tag::read(text, &WORDS).filter(|tag| !tag.closes).map(|tag| tag.after);
    tag.or_else(channel).or_else(|| OPENINGS.iter().find_map(|mark| text.strip_prefix(mark)))
}

/// What follows, if `text` starts with the end of a reasoning block.
pub(super) fn closing_tag(text: &str) -> Option<&str> {
    let tag = Tag::read(text, &WORDS).filter(|tag| tag.closes).map(|tag| tag.after);
    tag.or_else(|| CLOSINGS.iter().find_map(|mark| text.strip_prefix(mark)))
}

/// What follows, if the line that starts `text` says that the reasoning is over.
pub(super) fn closing_line(text: &str) -> Option<&str> {
    CLOSING_LINES.iter().find_map(|line| text.strip_prefix(line))
}

/// What follows gpt-oss's reasoning, if a server has stripped the marks from around its channels' names.
pub(super) fn after_bare_channel(reply: &str) -> Option<&str> {
    Some(reply.strip_prefix("analysis")?.split_once("assistantfinal")?.1)
}

/// A tag around notes, which are reasoning if the reply goes on after them.
pub(super) fn notes_tag(text: &str) -> Option<Tag<'_>> {
    Tag::read(text, &NOTES)
}

pub(super) struct Tag<'a> {
    pub closes: bool,
    pub after: &'a str,
}

impl<'a> Tag<'a> {
    fn read(text: &'a str, names: &[&str]) -> Option<Self> {
        let (start, end) =
            [('<', '>'), ('[', ']'), ('◁', '▷')].into_iter().find(|it| text.starts_with(it.0))?;
        let rest = text[start.len_utf8()..].trim_start_matches(['|', '｜']);
        let (is_slashed, rest) = rest.strip_prefix('/').map_or((false, rest), |rest| (true, rest));
        let is_name = |c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '-' | ':' | '▁');
        let (name, rest) = rest.split_at(rest.find(|c| !is_name(c))?);
        let has = |wanted: &str| {
            name.split(['_', '-', ':', '▁']).any(|word| word.eq_ignore_ascii_case(wanted))
        };
        if name.is_empty() || !names.iter().any(|wanted| has(wanted)) {
            return None;
        }
        let (length, _) = rest.char_indices().take(LONGEST_TAG).find(|(_, c)| *c == end)?;
        let (more, after) = (rest[..length].trim(), &rest[length + end.len_utf8()..]);
        // `<reasoning goes here>` and `[thinking]` are prose.
        let is_plain =
            ["", "|", "｜"].contains(&more) || more.contains('=') && !more.ends_with('/');
        let is_prose = start == '[' && !is_slashed && name.contains(char::is_lowercase);
        (is_plain && !is_prose).then(|| Self { closes: is_slashed || has("end"), after })
    }
}

/// Whether the text around a tag only speaks of it.
pub(super) fn is_mention(before: &str, after: &str) -> bool {
    before.ends_with('`') && after.starts_with('`') && !is_fence(after)
        || before.ends_with(' ') && after.starts_with(" tag")
}

/// Whether `text`, which follows an opening fence, names reasoning as the fence's language.
pub(super) fn is_language(text: &str) -> bool {
    WORDS.iter().filter_map(|word| strip_word(text, word)).any(|it| it.starts_with(['\r', '\n']))
}

pub(super) fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}

pub(super) fn is_fence(text: &str) -> bool {
    text.starts_with("```") || text.starts_with("~~~")
}
