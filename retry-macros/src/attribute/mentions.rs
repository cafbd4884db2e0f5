//! Which arguments and body macros some code names, judged from its tokens alone.
//!
//! A wrong guess cannot make a retry unsafe. A use that is missed is a move that the compiler refuses,
//! and a false one costs a clone.

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};

use super::{
    arguments::Argument,
    body::{is_group, is_punct, is_word, nested_item},
};

#[derive(Default)]
pub struct Mentions {
    /// Each use of an argument, with the fields that follow it: `order.id` is `["order", "id"]`.
    places: Vec<Vec<String>>,
    pub feedback: Option<Span>,
    pub attempt: Option<Span>,
    pub commit: Option<Span>,
    /// It names a function that makes a random id.
    pub makes_keys: bool,
}

impl Mentions {
    pub fn scan(code: TokenStream, arguments: &[Argument]) -> Self {
        let mut mentions = Self::default();
        mentions.walk(code, arguments, false);
        mentions
    }

    pub fn names(&self, argument: &Argument) -> bool {
        self.places.iter().any(|place| place[0] == argument.name)
    }

    /// Whether every place in `other` is used here: itself, a part of it, or a whole that holds it.
    pub fn covers(&self, other: &Self) -> bool {
        other.places.iter().all(|wanted| {
            self.places.iter().any(|used| used.starts_with(wanted) || wanted.starts_with(used))
        })
    }

    fn walk(&mut self, code: TokenStream, arguments: &[Argument], in_macro: bool) {
        let is_argument = |name: &str| arguments.iter().any(|argument| argument.name == name);
        let tokens: Vec<TokenTree> = code.into_iter().collect();
        let mut skip_until = 0;
        for (at, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..at], &tokens[at + 1..]);
            self.makes_keys |= makes_key(&tokens[at..]);
            let item = (at >= skip_until).then(|| nested_item(&tokens[at..])).flatten();
            match token {
                // A nested function sees no argument, but the body may get a key from it.
                TokenTree::Group(group) if at < skip_until => {
                    self.makes_keys |= Self::scan(group.stream(), &[]).makes_keys;
                }
                _ if at < skip_until => {}
                _ if item.is_some() => skip_until = at + item.unwrap_or(0),
                TokenTree::Group(group) => {
                    self.walk(group.stream(), arguments, in_macro || is_punct(before.last(), '!'));
                }
                TokenTree::Literal(literal) => {
                    let text = literal.to_string();
                    self.places.extend(
                        format_captures(&text)
                            .filter(|name| is_argument(name))
                            .map(|name| vec![name.to_owned()]),
                    );
                }
                TokenTree::Ident(ident)
                    if !is_member(before) && !starts_with_path_separator(after) =>
                {
                    let spelling = ident.to_string();
                    let name = spelling.trim_start_matches("r#");
                    // `name: value` labels a field, except in a macro such as `json!`.
                    let is_label = !in_macro && is_punct(after.first(), ':');
                    let is_new = is_word(before.last(), "let");
                    if is_punct(after.first(), '!')
                        && let Some(TokenTree::Group(input)) = after.get(1)
                    {
                        // Ours take no input, so one that does is the user's own.
                        if input.stream().is_empty() {
                            self.note_macro(name, ident.span());
                        }
                    } else if is_argument(name) && !is_label && !is_new {
                        self.places.push([vec![name.to_owned()], fields(after)].concat());
                    }
                }
                _ => {}
            }
        }
    }

    fn note_macro(&mut self, name: &str, span: Span) {
        match name {
            "feedback" => self.feedback.get_or_insert(span),
            "attempt" => self.attempt.get_or_insert(span),
            "commit" => self.commit.get_or_insert(span),
            _ => return,
        };
    }
}

fn starts_with_path_separator(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Punct(first), second, ..] if first.as_char() == ':' && first.spacing() == Spacing::Joint && is_punct(Some(second), ':'))
}

/// Whether what follows `before` is a field, a method, a label or the rest of a path.
fn is_member(before: &[TokenTree]) -> bool {
    let last_two = &before[before.len().saturating_sub(2)..];
    let is_range = last_two.len() == 2 && is_punct(last_two.first(), '.');
    is_punct(before.last(), '.') && !is_range
        || is_punct(before.last(), '\'')
        || starts_with_path_separator(last_two)
}

/// Whether `code` starts with the name of a function that makes a random id.
fn makes_key(code: &[TokenTree]) -> bool {
    const ANYWHERE: [&str; 6] = ["new_v4", "new_v7", "now_v7", "now_v6", "now_v1", "nanoid"];
    const OF_ULID: [&str; 2] = ["new", "generate"];
    let is_any = |token, names: &[&str]| names.iter().any(|name| is_word(token, name));
    is_any(code.first(), &ANYWHERE)
        || is_word(code.first(), "Ulid")
            && starts_with_path_separator(&code[1..])
            && is_any(code.get(3), &OF_ULID)
}

/// The fields that `after` starts with. A method may read any of them, so it ends the list.
fn fields(mut after: &[TokenTree]) -> Vec<String> {
    let mut fields = Vec::new();
    while let [dot, field @ (TokenTree::Ident(_) | TokenTree::Literal(_)), rest @ ..] = after
        && is_punct(Some(dot), '.')
        && !is_group(rest.first(), Delimiter::Parenthesis)
        && !starts_with_path_separator(rest)
    {
        // `pair.0.1` has one literal, `0.1`.
        fields.extend(field.to_string().split('.').map(str::to_owned));
        after = rest;
    }
    fields
}

/// The names that a format string could capture: `{name}`, `{name:?}` and `{:width$}`.
fn format_captures(literal: &str) -> impl Iterator<Item = &str> {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    literal
        .split("{{")
        .flat_map(|text| text.split('{').skip(1))
        .filter_map(|rest| rest.split_once('}'))
        .flat_map(move |(spec, _)| {
            let (name, format) = spec.split_once(':').unwrap_or((spec, ""));
            let widths = format.split_inclusive('$').filter_map(move |part| {
                part.strip_suffix('$')?.rsplit(|character| !is_word(character)).next()
            });
            std::iter::once(name.trim_end())
                .chain(widths.map(|width| width.trim_start_matches('0')))
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::attribute::arguments;

    fn arguments() -> Vec<Argument> {
        arguments::of(&syn::parse_quote!(fn f(a: A, b_2: B)), &[])
    }

    fn scan(code: &str) -> Mentions {
        Mentions::scan(code.parse().unwrap(), &arguments())
    }

    #[test]
    fn uses_are_told_from_other_words() {
        for (code, expected) in [
            ("f(a, [r#b_2], c)", "a b_2"),
            ("a.id.len() + a.0.1 + a.parse::<u8>()", "a.id a.0.1 a"),
            ("a + x; b_2 as u8", "a b_2"),
            ("x.a; x::a; a::x; 'a; a!(); let a", ""),
            ("0..a; ..b_2", "a b_2"),
            ("X { a: 1 }; json!({ b_2: 1 })", "b_2"),
            ("json!(a: ::x); json!(a:-1); json!(b_2::x)", "a a"),
            ("a != x; if !b_2 {}", "a b_2"),
            ("x; y; z; fn g(a: A) { a } b_2; use x::{a};", "b_2"),
            (r#""a {{a}} {c}""#, ""),
            (r#""{a:?} {:>b_2$} {:0a$}""#, "a b_2 a"),
        ] {
            let places: Vec<_> = scan(code).places.iter().map(|place| place.join(".")).collect();
            assert_eq!(places.join(" "), expected, "{code}");
        }
    }

    #[test]
    fn a_maker_of_random_ids_is_found_wherever_it_is_named() {
        for code in
            ["Uuid::new_v4()", "f(uuid::Uuid::now_v7)", "ulid::Ulid::new()", "fn k() { new_v4() }"]
        {
            assert!(scan(code).makes_keys, "{code}");
        }
        for code in ["Uuid::new_v5(a)", "Ulid::from_string(a)", "Ulid, new", r#""new_v4""#] {
            assert!(!scan(code).makes_keys, "{code}");
        }
    }

    #[test]
    fn a_place_is_covered_by_its_parts_and_wholes() {
        let covers = |code| scan(code).covers(&scan("a.id"));
        assert_eq!(["a", "a.id", "a.id.0", "a.cents"].map(covers), [true, true, true, false]);
    }

    #[test]
    fn a_body_macro_takes_no_input() {
        let found = |code| {
            let Mentions { feedback, attempt, commit, .. } = scan(code);
            [feedback, attempt, commit].map(|span| span.is_some())
        };
        assert_eq!(found("feedback!(); attempt![]; commit!{}"), [true; 3]);
        assert_eq!(found("feedback!(x); attempt(); commit; other!()"), [false; 3]);
    }
}
