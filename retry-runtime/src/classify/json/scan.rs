//! Finds the outermost pieces of a reply that are, or try to be, JSON. It only moves forward.

use serde::de::IgnoredAny;

use super::{
    brackets,
    reasoning::{self, is_fence},
};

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
            || before.ends_with(['\n', '\r', '>'])
            || before.ends_with("[/THINK]")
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
            && serde_json::from_str::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
    }
}

/// The reply ended in its reasoning, or in a number that may have had more digits.
pub(super) struct CutOff;

pub(super) fn pieces(reply: &str) -> Result<Vec<Piece<'_>>, CutOff> {
    let mut scanner = Scanner { reply, at: 0, in_fence: false, pieces: Vec::new() };
    scanner.scalar()?;
    while let Some(skipped) = scanner.rest().bytes().position(|byte| b"{[<`~\n\r".contains(&byte)) {
        scanner.at += skipped;
        match reply.as_bytes()[scanner.at] {
            b'<' | b'[' if scanner.pass_reasoning()? => scanner.scalar()?,
            b'<' => scanner.at += 1,
            b'{' | b'[' => scanner.bracket(),
            b'`' | b'~' => scanner.fence()?,
            _ => {
                scanner.at += 1;
                scanner.scalar()?;
            }
        }
    }
    Ok(scanner.pieces)
}

struct Scanner<'a> {
    reply: &'a str,
    at: usize,
    in_fence: bool,
    pieces: Vec<Piece<'a>>,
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
        self.pieces.push(Piece { before: &self.reply[..self.at], text, after });
        self.at += length;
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
    fn scalar(&mut self) -> Result<(), CutOff> {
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
            return Err(CutOff);
        }
        let is_cut_string = after.is_empty() && text.starts_with('"') && !text.contains('\n');
        if is_cut_string || serde_json::from_str::<IgnoredAny>(text).is_ok() {
            self.take(length);
        }
        Ok(())
    }

    fn fence(&mut self) -> Result<(), CutOff> {
        let rest = self.rest();
        self.skip_to(rest.trim_start_matches(['`', '~']));
        if is_fence(rest) {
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

    /// Moves past the reasoning, if it starts or ends here.
    fn pass_reasoning(&mut self) -> Result<bool, CutOff> {
        let (before, rest) = self.reply.split_at(self.at);
        let is_tag = |after: &&str| !reasoning::is_mention(before, after);
        if let Some(inside) = reasoning::opening_tag(rest).filter(is_tag) {
            let mut tags = inside.match_indices(['<', '[']).map(|(at, _)| &inside[at..]);
            self.skip_to(tags.find_map(reasoning::closing_tag).ok_or(CutOff)?);
        } else if let Some(after) = reasoning::closing_tag(rest).filter(is_tag) {
            // Some chat templates write the opening tag themselves, so all so far was reasoning.
            self.pieces.clear();
            self.in_fence = false;
            self.skip_to(after);
        } else {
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
        || is_fence(after)
}
