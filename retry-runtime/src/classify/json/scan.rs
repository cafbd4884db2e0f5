//! Finds the outermost pieces of a reply that are, or try to be, JSON. It only moves forward.

use serde::de::IgnoredAny;

use super::{
    brackets,
    digest::digest,
    reasoning::{self, is_fence},
};

/// A reply may hold this many pieces, and one more for every so many bytes. That bounds the memory.
const FEW_PIECES: usize = 100;
const BYTES_A_PIECE: usize = 32;

/// A possible answer, with the text on either side of it.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub before: &'a str,
    pub text: &'a str,
    pub after: &'a str,
}

impl Piece<'_> {
    /// Whether it has its lines, its fence or its tags to itself.
    pub fn stands_alone(&self) -> bool {
        let before = self.before.trim_end_matches(is_blank);
        let before_language = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
        let starts_block = before.is_empty()
            || before.ends_with(['\n', '\r', '>', '▷'])
            || before.ends_with("THINK]")
            || ["```", "~~~"].iter().any(|fence| before_language.ends_with(fence));
        starts_block && ends_block(self.after)
    }

    /// Whether it is part of something larger, whose brackets were lost or closed too soon.
    pub fn is_fragment(&self) -> bool {
        let (before, after) = (self.before.trim_end(), self.after.trim_start());
        let follows_key = || {
            let (ahead, _) =
                before.strip_suffix(':')?.trim_end().strip_suffix('"')?.rsplit_once('"')?;
            let ahead = ahead.trim_end();
            Some(ahead.is_empty() || ahead.ends_with([',', '{']))
        };
        let precedes_key = || {
            let (_, rest) =
                after.strip_prefix(',')?.trim_start().strip_prefix('"')?.split_once('"')?;
            Some(rest.trim_start().starts_with(':'))
        };
        follows_key() == Some(true)
            || precedes_key() == Some(true)
            || before.ends_with(',') && after.starts_with(']')
    }

    /// Whether the reply ends in the middle of it.
    pub fn is_cut_off(&self) -> bool {
        // serde_json takes a number cut after its sign, point or `e` for a fault of syntax.
        let text = self.text.trim_end_matches(['-', '+', '.', 'e', 'E']);
        self.after.is_empty()
            && text.starts_with(['{', '[', '"'])
            && digest(text).is_err_and(|error| error.is_eof())
    }
}

pub(super) enum Unreadable {
    /// The reply ended in its reasoning, or in a number that may have had more digits.
    CutOff,
    TooManyPieces,
}

pub(super) fn pieces(reply: &str) -> Result<Vec<Piece<'_>>, Unreadable> {
    let reply = reasoning::after_bare_channel(reply).unwrap_or(reply);
    let mut scanner = Scanner { reply, ..Scanner::default() };
    scanner.scalar()?;
    while let Some(skipped) =
        scanner.rest().bytes().position(|byte| b"{[<`~\n\r\xE2".contains(&byte))
    {
        scanner.at += skipped;
        match reply.as_bytes()[scanner.at] {
            b'<' | b'[' | 0xE2 if scanner.pass_reasoning()? => scanner.scalar()?,
            b'<' => scanner.pass_response_tag()?,
            // The first byte of `◁`, and of other characters as long.
            0xE2 => scanner.at += '◁'.len_utf8(),
            b'{' | b'[' => scanner.bracket(),
            b'`' | b'~' => scanner.fence()?,
            _ => {
                scanner.at += 1;
                if let Some(after) = reasoning::closing_line(scanner.rest()) {
                    scanner.forget(0, after);
                }
                scanner.scalar()?;
            }
        }
    }
    if scanner.is_full() { Err(Unreadable::TooManyPieces) } else { Ok(scanner.pieces) }
}

#[derive(Default)]
struct Scanner<'a> {
    reply: &'a str,
    at: usize,
    in_fence: bool,
    pieces: Vec<Piece<'a>>,
    /// How many pieces came before the notes that are open.
    before_notes: Option<usize>,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.reply[self.at..]
    }

    fn skip_to(&mut self, rest: &str) {
        self.at = self.reply.len() - rest.len();
    }

    fn take(&mut self, length: usize) {
        let (text, after) = self.rest().split_at(length);
        if !self.is_full() {
            self.pieces.push(Piece { before: &self.reply[..self.at], text, after });
        }
        self.at += length;
    }

    fn is_full(&self) -> bool {
        self.pieces.len() > FEW_PIECES + self.reply.len() / BYTES_A_PIECE
    }

    /// Goes on at `rest`, having found that all but the first `kept` pieces were reasoning.
    fn forget(&mut self, kept: usize, rest: &str) {
        self.pieces.truncate(kept);
        self.in_fence = false;
        self.skip_to(rest);
    }

    fn bracket(&mut self) {
        let (before, rest) = self.reply.split_at(self.at);
        let is_quoted = ['"', '\''].into_iter().any(|quote| {
            let after_quote = rest[1..].strip_prefix(quote);
            before.ends_with(quote)
                && after_quote.is_some_and(|after| after.starts_with([' ', ',', '.', ')', '\n']))
        });
        // A last bracket is the start of an answer only where one could start.
        let is_stray = rest.len() == 1
            && !self.pieces.is_empty()
            && !before.trim_end_matches(is_blank).ends_with(['\n', ':']);
        if is_quoted || is_stray {
            self.at += 1;
        } else if brackets::opens_json(rest) {
            self.take(brackets::length(rest));
        } else {
            self.skip_to(rest.strip_prefix('{').unwrap_or(brackets::after_array_openers(rest)));
        }
    }

    /// A number or a quotation is an answer only where it stands alone. In a sentence it is prose.
    fn scalar(&mut self) -> Result<(), Unreadable> {
        let rest = self.rest().trim_start_matches(is_blank);
        self.skip_to(rest);
        let length = match rest.bytes().next() {
            Some(b'"') => brackets::string_length(rest),
            Some(b'-' | b'0'..=b'9' | b't' | b'f' | b'n') => rest
                .find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c))
                .unwrap_or(rest.len()),
            _ => return Ok(()),
        };
        let (text, after) = rest.split_at(length);
        if !ends_block(after) {
            return Ok(());
        }
        if self.in_fence && after.is_empty() && text.parse::<f64>().is_ok() {
            return Err(Unreadable::CutOff);
        }
        let is_cut_string = after.is_empty() && text.starts_with('"') && !text.contains('\n');
        // Outside a fence, a quotation over several lines is prose.
        let is_json = serde_json::from_str::<IgnoredAny>(text).is_ok()
            || self.in_fence && digest(text).is_ok();
        if is_cut_string || is_json {
            self.take(length);
        }
        Ok(())
    }

    fn fence(&mut self) -> Result<(), Unreadable> {
        let rest = self.rest();
        self.skip_to(rest.trim_start_matches(['`', '~']));
        if is_fence(rest) && !self.in_fence && reasoning::is_language(self.rest()) {
            let (_, after) = self.rest().split_once(&rest[..3]).ok_or(Unreadable::CutOff)?;
            self.skip_to(after);
        } else if is_fence(rest) {
            self.in_fence = !self.in_fence;
            if self.in_fence {
                self.skip_to(
                    reasoning::strip_word(self.rest(), "json").unwrap_or(self.rest()).trim_start(),
                );
                // The `5` of `json5` is no answer.
                if !self.reply[..self.at].ends_with(char::is_alphabetic) {
                    self.scalar()?;
                }
            }
        }
        Ok(())
    }

    /// Cohere's models put their answer after this.
    fn pass_response_tag(&mut self) -> Result<(), Unreadable> {
        let after = self.rest().strip_prefix("<|START_RESPONSE|>");
        self.skip_to(after.unwrap_or(&self.rest()[1..]));
        after.map_or(Ok(()), |_| self.scalar())
    }

    /// Moves past the reasoning, if it starts or ends here.
    fn pass_reasoning(&mut self) -> Result<bool, Unreadable> {
        let (before, rest) = self.reply.split_at(self.at);
        let is_tag = |after: &&str| !reasoning::is_mention(before, after);
        if let Some(inside) = reasoning::opening_tag(rest).filter(is_tag) {
            let mut tags = inside.match_indices(reasoning::TAG_STARTS).map(|(at, _)| &inside[at..]);
            self.skip_to(tags.find_map(reasoning::closing_tag).ok_or(Unreadable::CutOff)?);
        } else if let Some(after) = reasoning::closing_tag(rest).filter(is_tag) {
            // Some chat templates write the opening tag themselves, so all so far was reasoning.
            self.forget(0, after);
        } else {
            match reasoning::notes_tag(rest).filter(|tag| is_tag(&tag.after)) {
                Some(tag) if !tag.closes => self.before_notes = Some(self.pieces.len()),
                Some(tag) if !tag.after.is_empty() => {
                    if let Some(kept) = self.before_notes.take() {
                        self.forget(kept, tag.after);
                        return Ok(true);
                    }
                }
                _ => {}
            }
            return Ok(false);
        }
        Ok(true)
    }
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() && !matches!(c, '\n' | '\r') || matches!(c, '\u{feff}' | '\u{200b}')
}

fn ends_block(after: &str) -> bool {
    let after = after.trim_start_matches(is_blank);
    after.is_empty()
        || after.starts_with(['\n', '\r'])
        || after.starts_with("</")
        || after.starts_with("<|")
        || is_fence(after)
}
