//! What the `#[classify(..)]` attributes of one type or variant say.

use proc_macro2::TokenTree;
use syn::{
    Attribute, Error, ExprPath, Ident, LitStr, Member, Meta, Path, Result, Token,
    ext::IdentExt,
    parse::{Parse, ParseStream},
};

use crate::spelling::nearest;

const CLASSES: [&str; 6] =
    ["transient", "throttled", "repairable", "deterministic", "cancelled", "unknown"];
const DETAILS: [&str; 6] = ["retry_after", "tag", "not_applied", "expected", "with", "crate"];
/// What other libraries call our classes.
const SYNONYMS: [(&str, &str); 7] = [
    ("retry", "transient"),
    ("retryable", "transient"),
    ("temporary", "transient"),
    ("rate_limited", "throttled"),
    ("permanent", "deterministic"),
    ("fatal", "deterministic"),
    ("invalid", "repairable"),
];

/// Where a verdict comes from.
#[derive(Clone)]
pub(super) enum Decider {
    /// The name of one of `Verdict`'s constructors.
    Class(Ident),
    Function(ExprPath),
}

#[derive(Clone, Default)]
pub(super) struct Marks {
    pub decider: Option<Decider>,
    pub retry_after: Option<Member>,
    pub tag: Option<LitStr>,
    pub not_applied: bool,
    pub expected: bool,
    pub runtime: Option<Path>,
    seen: Vec<Ident>,
}

impl Marks {
    pub fn read(attributes: &[Attribute], mistakes: &mut Vec<Error>) -> Self {
        let mut marks = Self::default();
        for attribute in attributes.iter().filter(|attribute| is_classify(attribute)) {
            let read = match &attribute.meta {
                Meta::List(list) if !list.tokens.is_empty() => {
                    list.parse_args_with(|input: ParseStream| marks.read_list(input, mistakes))
                }
                _ => Err(Error::new_spanned(
                    attribute,
                    "name a class in parentheses, as in `#[classify(transient)]`",
                )),
            };
            mistakes.extend(read.err());
        }
        marks
    }

    /// A variant's marks, completed by those of its type.
    pub fn or(self, of_type: &Self) -> Self {
        // The type's details describe the type's class. `not_applied` must not pass to another.
        if self.decider.is_some() && of_type.decider.is_some() {
            return self;
        }
        let of_type = of_type.clone();
        Self {
            decider: self.decider.or(of_type.decider),
            retry_after: self.retry_after.or(of_type.retry_after),
            tag: self.tag.or(of_type.tag),
            not_applied: self.not_applied || of_type.not_applied,
            expected: self.expected || of_type.expected,
            ..self
        }
    }

    fn read_list(&mut self, input: ParseStream, mistakes: &mut Vec<Error>) -> Result<()> {
        while !input.is_empty() {
            if let Err(mistake) = self.read_mark(input) {
                mistakes.push(mistake);
                while !at_end_of_mark(input) {
                    input.parse::<TokenTree>()?;
                }
            }
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(())
    }

    fn read_mark(&mut self, input: ParseStream) -> Result<()> {
        let name = input.call(Ident::parse_any).map_err(|error| {
            Error::new(error.span(), "expected a bare word, as in `#[classify(transient)]`")
        })?;
        if self.seen.contains(&name) {
            return Err(Error::new(name.span(), format!("`{name}` is given twice; remove one")));
        }
        self.seen.push(name.clone());
        match name.to_string().as_str() {
            "not_applied" => self.not_applied = true,
            "expected" => self.expected = true,
            "tag" => self.tag = Some(value(input, &name, "a string", "\"quota\"")?),
            "crate" => self.runtime = Some(value(input, &name, "a path", "my_runtime")?),
            "retry_after" => {
                self.retry_after = Some(value(input, &name, "a field's name or index", "wait")?);
            }
            "with" => {
                let function = value(input, &name, "a function's path, unquoted", "my_verdict")?;
                self.decide(&name, Decider::Function(function))?;
            }
            class if CLASSES.contains(&class) => {
                self.decide(&name, Decider::Class(name.clone()))?
            }
            _ => return Err(unknown_mark(&name)),
        }
        if at_end_of_mark(input) {
            Ok(())
        } else if input.peek(Token![=]) {
            Err(input.error(format!("`{name}` takes no value; write it alone")))
        } else {
            Err(input.error(format!("expected a comma after `{name}`")))
        }
    }

    fn decide(&mut self, name: &Ident, decider: Decider) -> Result<()> {
        let earlier = match self.decider.replace(decider) {
            None => return Ok(()),
            Some(Decider::Class(class)) => class.to_string(),
            Some(Decider::Function(_)) => "with".to_owned(),
        };
        let message = format!("`{earlier}` and `{name}` both decide the class; keep one");
        Err(Error::new(name.span(), message))
    }
}

pub(super) fn is_classify(attribute: &Attribute) -> bool {
    attribute.path().is_ident("classify")
}

fn at_end_of_mark(input: ParseStream) -> bool {
    input.is_empty() || input.peek(Token![,])
}

fn value<T: Parse>(input: ParseStream, name: &Ident, what: &str, example: &str) -> Result<T> {
    let message = format!("`{name}` takes {what}, as in `{name} = {example}`");
    if input.parse::<Token![=]>().is_err() || at_end_of_mark(input) {
        return Err(Error::new(name.span(), message));
    }
    let span = input.span();
    input.parse().map_err(|_| Error::new(span, message))
}

fn unknown_mark(name: &Ident) -> Error {
    let spellings = CLASSES.into_iter().chain(DETAILS).map(|mark| (mark, mark)).chain(SYNONYMS);
    let advice = match nearest(&name.to_string(), spellings) {
        Some(mark) => format!("did you mean `{mark}`?"),
        None => format!(
            "the classes are `{}`, and the other marks `{}`",
            CLASSES.join("`, `"),
            DETAILS.join("`, `")
        ),
    };
    Error::new(name.span(), format!("`{name}` is not a mark of `#[classify]`; {advice}"))
}
