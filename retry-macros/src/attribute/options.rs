//! The options between the attribute's parentheses.

use std::time::Duration;

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::{
    Error, Expr, Ident, Path, Result, Token,
    ext::IdentExt,
    parse::{ParseStream, Parser, discouraged::Speculative},
    punctuated::Punctuated,
    token::Paren,
};

use super::{
    Mistakes,
    arguments::Argument,
    guesses,
    receiver::rename_self,
    values::{self, Value},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Pure,
    Idempotent,
    Effectful,
    AtMostOnce,
}

pub const EFFECTS: [(&str, Effect); 4] = [
    ("pure", Effect::Pure),
    ("idempotent", Effect::Idempotent),
    ("effectful", Effect::Effectful),
    ("at_most_once", Effect::AtMostOnce),
];

/// An option's value, and the span of its name.
pub struct Given<T> {
    pub span: Span,
    pub value: T,
}

#[derive(Default)]
pub struct Options {
    pub effect: Option<Given<Effect>>,
    pub transient: Option<Given<Value<u32>>>,
    pub repairable: Option<Given<Value<u32>>>,
    pub max_attempts: Option<Given<Value<u32>>>,
    pub base_delay: Option<Given<Value<Duration>>>,
    pub factor: Option<Given<Value<f64>>>,
    pub max_delay: Option<Given<Value<Duration>>>,
    /// The name of a variant of `Jitter`.
    pub jitter: Option<&'static str>,
    pub max_retry_after: Option<Given<Value<Duration>>>,
    pub retry_for: Option<Given<Value<Duration>>>,
    pub timeout: Option<Given<Value<Duration>>>,
    pub deadline: Option<Given<Value<Duration>>>,
    pub cancel: Option<Given<Expr>>,
    pub key: Option<Given<Expr>>,
    pub lend: Vec<Ident>,
    pub classify: Option<Given<Expr>>,
    pub on_retry: Option<Given<Expr>>,
    pub policy: Option<Given<Expr>>,
    pub upstream: Option<Given<Expr>>,
    pub cost: Option<Given<Expr>>,
    /// With no duration if it is "auto".
    pub hedge: Option<Given<Option<Value<Duration>>>>,
    pub report_first: bool,
    pub retry_nested: Option<bool>,
    pub name: Option<Given<Value<String>>>,
    pub runtime: Option<Path>,
    /// Options that the user tried to give. What depends on them is not checked, so that one mistake
    /// gives one error.
    unreadable: Vec<&'static str>,
    seen: Vec<&'static str>,
}

impl Options {
    /// `renamed_self` is what another macro has turned the body's `self` into.
    pub fn parse(
        lists: impl Iterator<Item = TokenStream>,
        renamed_self: Option<&Ident>,
        mistakes: &mut Mistakes,
    ) -> Self {
        let mut options = Self::default();
        let mut all = |input: ParseStream<'_>| {
            while !input.is_empty() {
                if let Err(mistake) = options.parse_one(input, mistakes) {
                    mistakes.0.push(mistake);
                    skip_to_next_option(input)?;
                }
            }
            Ok(())
        };
        for list in lists {
            let list = match renamed_self {
                Some(renamed) => rename_self(list, renamed),
                None => list,
            };
            // This fails only on leftovers inside a group, whose option has had its error.
            let _ = (&mut all).parse2(list);
        }
        options
    }

    pub fn is_unreadable(&self, option: &str) -> bool {
        self.unreadable.contains(&option)
    }

    pub fn effect(&self) -> Option<Effect> {
        self.effect.as_ref().map(|effect| effect.value)
    }

    /// The effect as it is written, unless it is pure.
    pub fn impure_effect(&self) -> Option<&'static str> {
        let effect = self.effect().filter(|effect| *effect != Effect::Pure)?;
        EFFECTS.into_iter().find(|(_, it)| *it == effect).map(|(word, _)| word)
    }

    /// The `repairable` option, unless it is absent or a literal 0.
    pub fn repair(&self) -> Option<&Given<Value<u32>>> {
        self.repairable.as_ref().filter(|count| count.value.literal() != Some(0))
    }

    /// Whether a transient failure may be retried, as far as the compiler can tell.
    pub fn retries_transient(&self) -> bool {
        let by_count = self.transient.as_ref().is_none_or(|count| count.value.literal() != Some(0));
        self.policy.is_some() || by_count && !self.is_unreadable("transient")
    }

    pub fn retries(&self) -> bool {
        self.retries_transient() || self.repair().is_some() || self.hedge.is_some()
    }

    pub fn lends(&self, argument: &Argument) -> bool {
        self.is_unreadable("lend") || self.lend.iter().any(|lent| lent.unraw() == argument.name)
    }

    fn parse_one(&mut self, input: ParseStream<'_>, mistakes: &mut Mistakes) -> Result<()> {
        let Ok(name) = input.call(Ident::parse_any) else {
            self.unreadable.extend(["effect", "transient"]);
            return Err(input
                .error(r#"options have names, as in `#[retry(transient = 3, effect = "pure")]`"#));
        };
        let written = name.unraw().to_string();
        let Some(option) = guesses::OPTIONS.into_iter().find(|option| *option == written) else {
            let (meant, message) = guesses::answer(&written);
            // A count that was only misnamed still tells the rules whether retries are on.
            let is_read = meant.is_some_and(|meant| {
                matches!(meant, "transient" | "effect" | "crate")
                    && !self.seen.contains(&meant)
                    && self.parse_value(meant, &name, input).is_ok()
            });
            self.unreadable.extend(meant.filter(|_| !is_read));
            return Err(Error::new(name.span(), message));
        };
        if self.seen.contains(&option) {
            return Err(Error::new(name.span(), format!("`{option}` is given twice; keep one")));
        }
        self.seen.push(option);
        self.parse_value(option, &name, input).inspect_err(|_| self.unreadable.push(option))?;
        if !input.is_empty() && input.parse::<Token![,]>().is_err() {
            let mistake = input.error(format!("expected a comma after the value of `{option}`"));
            if !starts_option(input) {
                return Err(mistake);
            }
            mistakes.0.push(mistake);
        }
        Ok(())
    }

    fn parse_value(
        &mut self,
        option: &'static str,
        name: &Ident,
        input: ParseStream<'_>,
    ) -> Result<()> {
        let span = name.span();
        if option == "lend" {
            self.lend = lent_names(input).map_err(|_| {
                Error::new(span, "`lend` lists arguments by name, as in `lend(conn, self)`")
            })?;
            return Ok(());
        }
        let ahead = input.fork();
        if ahead.parse::<Token![=]>().is_err() || ahead.is_empty() || ahead.peek(Token![,]) {
            return Err(Error::new(span, format!("`{option}` needs a value: `{option} = ..`")));
        }
        let expr = &ahead.parse::<Expr>().map_err(|error| {
            // At the end of the input there is no token to point at.
            let span = if ahead.is_empty() { span } else { error.span() };
            Error::new(span, format!("cannot read the value of `{option}`: {error}"))
        })?;
        input.advance_to(&ahead);

        let count = || values::count(option, expr).map(|value| Some(Given { span, value }));
        let duration = || values::duration(option, expr).map(|value| Some(Given { span, value }));
        let code = || values::code(option, expr).map(|value| Some(Given { span, value }));
        let flag = |words| {
            let (meaning, result) = values::word(option, expr, words, &[]);
            result.map(|()| meaning == Some(true))
        };
        match option {
            "effect" => {
                let (effect, result) = values::word(option, expr, &EFFECTS, &guesses::EFFECTS);
                self.effect =
                    effect.map(|value| Given { span: syn::spanned::Spanned::span(expr), value });
                result?;
            }
            "jitter" => {
                let words = [("full", "Full"), ("equal", "Equal"), ("none", "None")];
                let result;
                (self.jitter, result) = values::word(
                    option,
                    expr,
                    &words,
                    &[("true", "full"), ("false", "none"), ("off", "none")],
                );
                result?;
            }
            "transient" => self.transient = count()?,
            "repairable" => self.repairable = count()?,
            "max_attempts" => self.max_attempts = count()?,
            "base_delay" => self.base_delay = duration()?,
            "max_delay" => self.max_delay = duration()?,
            "max_retry_after" => self.max_retry_after = duration()?,
            "retry_for" => self.retry_for = duration()?,
            "timeout" => self.timeout = duration()?,
            "deadline" => self.deadline = duration()?,
            "factor" => self.factor = Some(Given { span, value: values::factor(expr)? }),
            "cancel" => self.cancel = code()?,
            "key" => self.key = code()?,
            "classify" => self.classify = code()?,
            "on_retry" => self.on_retry = code()?,
            "policy" => self.policy = code()?,
            "upstream" => self.upstream = code()?,
            "cost" => self.cost = Some(Given { span, value: values::number(expr)? }),
            "hedge" => self.hedge = Some(Given { span, value: values::hedge(expr)? }),
            "report" => self.report_first = flag(&[("last", false), ("first", true)])?,
            "nested" => self.retry_nested = Some(flag(&[("stop", false), ("retry", true)])?),
            "name" => self.name = Some(Given { span, value: values::text(option, expr)? }),
            _ => self.runtime = Some(values::path(option, expr)?),
        }
        Ok(())
    }
}

fn lent_names(input: ParseStream<'_>) -> Result<Vec<Ident>> {
    let names;
    syn::parenthesized!(names in input);
    Ok(Punctuated::<Ident, Token![,]>::parse_terminated_with(&names, Ident::parse_any)?
        .into_iter()
        .collect())
}

fn starts_option(input: ParseStream<'_>) -> bool {
    input.peek(Ident::peek_any) && (input.peek2(Token![=]) || input.peek2(Paren))
}

/// Skips the rest of a broken option, whose own commas (`|error, retrying|`) start nothing.
fn skip_to_next_option(input: ParseStream<'_>) -> Result<()> {
    while !input.is_empty() {
        if matches!(input.parse()?, TokenTree::Punct(punct) if punct.as_char() == ',')
            && starts_option(input)
        {
            break;
        }
    }
    Ok(())
}
