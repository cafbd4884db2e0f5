//! The function under the attribute. Only its signature is parsed, so half-typed code still expands.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Ident, ReturnType, Signature, Type};

use super::{
    Mistakes,
    arguments::{self, Argument, Holding},
    body::{Body, is_punct},
    mentions::Mentions,
    receiver, wrappers,
};
use crate::spelling::nearest;

pub struct Function {
    /// Attributes and visibility.
    pub head: TokenStream,
    /// The options of any further `#[retry]`.
    pub repeats: Vec<TokenStream>,
    pub signature: Signature,
    pub body: Body,
    /// What one attempt returns. `None` if that is plainly no `Result`, or there is no attempt to find.
    pub output: Option<Type>,
    pub is_async: bool,
    pub arguments: Vec<Argument>,
    pub mentions: Mentions,
}

impl Function {
    pub fn parse(
        item: TokenStream,
        options: &TokenStream,
        mistakes: &mut Mistakes,
    ) -> Option<Self> {
        let mut tokens: Vec<TokenTree> = item.into_iter().collect();
        let last = tokens.pop();
        let start = tokens.iter().position(starts_signature).unwrap_or(tokens.len());
        let signature = syn::parse2::<Signature>(tokens.drain(start..).collect());
        let (mut signature, block) = match (signature, last.and_then(block)) {
            (Ok(signature), Some(block)) => (signature, block),
            (Ok(signature), None) => {
                mistakes.on(&signature.ident, "this method has no body to retry; put `#[retry]` on each implementation, or give it a default body");
                return None;
            }
            (Err(_), _) => {
                mistakes.at(
                    Span::call_site(),
                    "`#[retry]` goes on a function or a method; each one declares its own effect",
                );
                return None;
            }
        };

        let mut body = Body::new(block);
        let future_output = wrappers::future_output(&signature);
        let is_async = signature.asyncness.is_some() || future_output.is_some();
        let rebindings = wrappers::enter(&mut body, future_output.is_some());
        let output = match &signature.output {
            _ if signature.constness.is_some() => {
                mistakes
                    .on(signature.constness, "a `const fn` cannot wait or retry; remove `const`");
                None
            }
            ReturnType::Type(_, returned) if rebindings.is_none() => {
                mistakes.on(returned, "`#[retry]` cannot make this future again; write an `async fn`, or a body that is one `async move` block");
                None
            }
            ReturnType::Type(_, returned) => {
                result_type(future_output.unwrap_or(returned), &signature.ident, mistakes)
            }
            ReturnType::Default => result_type(&syn::parse_quote!(()), &signature.ident, mistakes),
        };
        let mut rebindings = rebindings.unwrap_or_default();
        if rebindings.is_empty() {
            rebindings.extend(receiver::rebind(&mut signature, &mut body, options));
        }
        let arguments = arguments::of(&signature, &rebindings);
        let mentions = Mentions::scan(body.attempt().stream(), &arguments);
        Some(Self {
            repeats: take_repeats(&mut tokens, mistakes),
            head: tokens.into_iter().collect(),
            signature,
            body,
            output,
            is_async,
            arguments,
            mentions,
        })
    }

    pub fn renamed_self(&self) -> Option<&Ident> {
        self.arguments
            .first()
            .filter(|first| first.is_receiver && first.ident != "self")
            .map(|receiver| &receiver.ident)
    }

    /// Whether the result may borrow from `argument`, as far as the spelling of their types tells.
    pub fn may_return_borrow_of(&self, argument: &Argument) -> bool {
        let elided_is_self = self
            .arguments
            .first()
            .is_some_and(|first| first.is_receiver && first.holding != Holding::Owned);
        self.output.iter().flat_map(lifetimes).any(|lifetime| match &*lifetime {
            "static" => false,
            "_" => argument.is_receiver || !elided_is_self,
            _ => argument.ty.as_ref().is_none_or(|ty| lifetimes(ty).contains(&lifetime)),
        })
    }

    /// The argument that `written` may be a slip for, and words that suggest it.
    pub fn did_you_mean(&self, written: &str) -> (Option<&Argument>, String) {
        let meant =
            nearest(written, self.arguments.iter().map(|argument| (argument.written(), argument)));
        (
            meant,
            meant.map(|meant| format!("; did you mean `{}`?", meant.written())).unwrap_or_default(),
        )
    }

    /// The arguments that an option's expression uses.
    pub fn arguments_in(&self, expr: impl ToTokens) -> Vec<&Argument> {
        let mentions = Mentions::scan(expr.to_token_stream(), &self.arguments);
        self.arguments.iter().filter(|argument| mentions.names(argument)).collect()
    }
}

fn starts_signature(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Ident(word) if ["const", "async", "unsafe", "extern", "fn"].contains(&&*word.to_string()))
}

/// The braces in `token`, which `macro_rules!` may have wrapped in an invisible group.
fn block(token: TokenTree) -> Option<Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Some(group),
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            block(group.stream().into_iter().next()?)
        }
        _ => None,
    }
}

const NEVER_A_RESULT: [&str; 6] = ["Option", "Vec", "Box", "Pin", "String", "Cow"];

/// Any other path may be an alias of `Result`, so only the type checker can refuse it.
fn result_type(returned: &Type, name: &Ident, mistakes: &mut Mistakes) -> Option<Type> {
    let message =
        "`#[retry]` needs a function that returns a `Result`, to tell a failure from a success";
    let change = format!("{message}; wrap this type, as in `Result<_, YourError>`");
    match returned {
        Type::Path(path)
            if path.path.segments.len() == 1
                && NEVER_A_RESULT.iter().any(|name| path.path.segments[0].ident == name) =>
        {
            mistakes.on(returned, change);
        }
        Type::Path(_) | Type::Macro(_) | Type::Group(_) | Type::Paren(_) => {
            return Some(returned.clone());
        }
        Type::Tuple(unit) if unit.elems.is_empty() => {
            mistakes.on(name, format!("{message}; add `-> Result<(), YourError>`"))
        }
        _ => mistakes.on(returned, change),
    }
    None
}

/// The names of the lifetimes in `ty`, with `_` for one that is elided.
fn lifetimes(ty: &impl quote::ToTokens) -> Vec<String> {
    let tokens: Vec<_> = ty.to_token_stream().into_iter().collect();
    let names =
        tokens.iter().enumerate().flat_map(|(at, token)| match (token, tokens.get(at + 1)) {
            (TokenTree::Group(group), _) => lifetimes(&group.stream()),
            (_, Some(name)) if is_punct(Some(token), '\'') => vec![name.to_string()],
            (_, next) if is_punct(Some(token), '&') && !is_punct(next, '\'') => {
                vec!["_".to_owned()]
            }
            _ => vec![],
        });
    names.collect()
}

/// Takes any further `#[retry(..)]` out of `head`, and gives its options. Two would make a loop of loops.
fn take_repeats(head: &mut Vec<TokenTree>, mistakes: &mut Mistakes) -> Vec<TokenStream> {
    let mut repeats = Vec::new();
    for at in (1..head.len()).rev() {
        if let Some(TokenTree::Group(attribute)) = head.get(at)
            && attribute.delimiter() == Delimiter::Bracket
            && let [.., TokenTree::Ident(name), TokenTree::Group(options)] =
                &attribute.stream().into_iter().collect::<Vec<_>>()[..]
            && name == "retry"
        {
            mistakes.on(name, "a function takes one `#[retry]`; move these options into the first");
            repeats.push(options.stream());
            head.drain(at - 1..=at);
        }
    }
    repeats
}
