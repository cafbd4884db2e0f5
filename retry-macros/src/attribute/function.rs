//! The function under the attribute. Only its signature is parsed, so half-typed code still expands.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Ident, ReturnType, Signature, Type};

use super::{
    Mistakes,
    arguments::{self, Argument},
    body::Body,
    mentions::Mentions,
    wrappers,
};

pub struct Function {
    /// Attributes and visibility.
    pub head: TokenStream,
    pub signature: Signature,
    pub body: Body,
    /// What one attempt returns. `None` if that is plainly no `Result`, or there is no attempt to find.
    pub output: Option<Type>,
    pub is_async: bool,
    pub arguments: Vec<Argument>,
    pub mentions: Mentions,
}

impl Function {
    pub fn parse(item: TokenStream, mistakes: &mut Mistakes) -> Option<Self> {
        let mut tokens: Vec<TokenTree> = item.into_iter().collect();
        let last = tokens.pop();
        let start = tokens.iter().position(starts_signature).unwrap_or(tokens.len());
        let signature = syn::parse2::<Signature>(tokens.drain(start..).collect());
        let (signature, block) = match (signature, last.and_then(block)) {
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
        let arguments = arguments::of(&signature, &rebindings.unwrap_or_default());
        let mentions = Mentions::scan(body.attempt().stream(), &arguments);
        Some(Self {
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

    /// Whether the result may borrow from an argument, as far as its spelling tells.
    pub fn returns_borrow(&self) -> bool {
        let spelling = self.output.to_token_stream().to_string();
        spelling
            .replace("& 'static", "")
            .replace("&'static", "")
            .replace("'static", "")
            .contains(['&', '\''])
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

/// Any path may be an alias of `Result`, so only the type checker can refuse one.
fn result_type(returned: &Type, name: &Ident, mistakes: &mut Mistakes) -> Option<Type> {
    let message =
        "`#[retry]` needs a function that returns a `Result`, to tell a failure from a success";
    match returned {
        Type::Path(_) | Type::Macro(_) | Type::Group(_) | Type::Paren(_) => {
            return Some(returned.clone());
        }
        Type::Tuple(unit) if unit.elems.is_empty() => {
            mistakes.on(name, format!("{message}; add `-> Result<(), YourError>`"))
        }
        _ => mistakes.on(returned, message),
    }
    None
}
