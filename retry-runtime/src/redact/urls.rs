//! Removes a URL's credentials, query and fragment, which may hold any character.

pub(super) fn without_url_secrets(text: &str, is_cut: bool) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut words = text.split_inclusive(char::is_whitespace).peekable();
    while let Some(word) = words.next() {
        let bare = word.trim_end();
        let unfinished = is_cut && words.peek().is_none() && bare.len() == word.len();
        push_word(&mut clean, bare, unfinished);
        clean.push_str(&word[bare.len()..]);
    }
    clean
}

/// A secret can hold any character but a space, so all from its start to the word's end is suspect.
fn push_word(clean: &mut String, word: &str, unfinished: bool) {
    let mut rest = word;
    let scheme_end =
        ["://", r":\/\/"].iter().filter_map(|mark| Some(word.find(mark)? + mark.len())).min();
    let query = query_start(word, scheme_end);
    if let Some(scheme_end) = scheme_end.filter(|end| query.is_none_or(|query| *end <= query)) {
        clean.push_str(&word[..scheme_end]);
        rest = &word[scheme_end..];
        // The last `@` may lie beyond the cut.
        let last_at = if unfinished { Some(rest.len()) } else { rest.rfind('@') };
        match (last_at, query) {
            // Either a password holds a `?` or a query holds an `@`, so neither side is safe to show.
            (Some(at), Some(query)) if scheme_end + at > query => {
                let before = &word[scheme_end..query];
                let shown = if before.contains([':', '@']) { "" } else { before };
                return clean.extend([shown, closers(word)]);
            }
            _ if unfinished => return,
            (Some(at), _) if has_credentials(&rest[..at]) => rest = &rest[at + 1..],
            _ => {}
        }
    }
    match query {
        Some(query) => {
            clean.extend([&word[word.len() - rest.len()..query], closers(&word[query..])])
        }
        None => clean.push_str(rest),
    }
}

/// Tells `user:pass` and `token` from a path such as `example.com/` before `@scope`.
fn has_credentials(before_at: &str) -> bool {
    before_at.contains([':', '@']) || !before_at.contains('/')
}

/// Where a URL's query or fragment starts. Without a scheme, only `?name=` counts as a query.
fn query_start(word: &str, scheme_end: Option<usize>) -> Option<usize> {
    let last_equals = word.rfind('=');
    word.match_indices(['?', '#']).find_map(|(at, mark)| {
        let in_url = scheme_end.is_some_and(|end| end <= at);
        (in_url || mark == "?" && last_equals.is_some_and(|equals| equals > at)).then_some(at)
    })
}

/// The punctuation that ends `word`, which belongs to the sentence around the URL.
pub(super) fn closers(word: &str) -> &str {
    &word[word.trim_end_matches([')', ']', '}', '>', '"', '\'', '`', ',', '.', ':', ';']).len()..]
}
