//! Gives `self` another name where it must be bound again, which a keyword cannot be.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::{FnArg, Signature, parse_quote};

use super::{
    arguments::{Holding, receiver_holding},
    body::{Body, is_punct, is_word, nested_item, refill},
    wrappers::Rebinding,
};

/// Lets each attempt have a fresh reborrow of a mutable `self`, if the body may use it up.
pub fn rebind(
    signature: &mut Signature,
    body: &mut Body,
    options: &TokenStream,
) -> Option<Rebinding> {
    let Some(FnArg::Receiver(receiver)) = signature.inputs.first_mut() else { return None };
    let may_be_consumed = match receiver_holding(receiver) {
        // Nearly every method of `Pin` consumes it.
        Holding::PinMut => true,
        Holding::Mut => {
            let mut uses = Uses::default();
            uses.scan(body.attempt().stream(), false);
            // A macro may turn the name into text, as `tracing::info!(self.id)` does.
            uses.may_move && !uses.in_macro && receiver.mutability.is_none()
        }
        _ => false,
    };
    // A format string that captures `self` cannot be renamed.
    if !may_be_consumed || format!("{options}{}", body.attempt().stream()).contains("{self") {
        return None;
    }
    let source = Ident::from(receiver.self_token);
    let (mutability, renamed) = (receiver.mutability.take(), Ident::new("__self", source.span()));
    let attempt = rename_self(body.attempt().stream(), &renamed);
    body.rewrite(quote!(let #mutability #renamed = #source;), attempt);
    Some(Rebinding { source, pattern: parse_quote!(#mutability #renamed) })
}

#[derive(Default)]
struct Uses {
    may_move: bool,
    in_macro: bool,
}

impl Uses {
    fn scan(&mut self, code: TokenStream, in_macro: bool) {
        let tokens: Vec<TokenTree> = code.into_iter().collect();
        for (at, token) in tokens.iter().enumerate() {
            let before = tokens[..at].last();
            match token {
                TokenTree::Group(group) => {
                    self.scan(group.stream(), in_macro || is_punct(before, '!'))
                }
                TokenTree::Ident(word) if word == "self" => {
                    self.may_move |= !is_punct(tokens.get(at + 1), '.') && !is_punct(before, '*');
                    self.in_macro |= in_macro;
                }
                _ => self.may_move |= is_word(Some(token), "move"),
            }
        }
    }
}

pub fn rename_self(tokens: TokenStream, renamed: &Ident) -> TokenStream {
    let mut tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut at = 0;
    while at < tokens.len() {
        match &tokens[at] {
            TokenTree::Group(group) => {
                tokens[at] = refill(group, rename_self(group.stream(), renamed)).into();
            }
            TokenTree::Ident(word) if word == "self" && !is_punct(tokens.get(at + 1), ':') => {
                let span = renamed.span().located_at(word.span());
                tokens[at] = Ident::new(&renamed.to_string(), span).into();
            }
            _ => {}
        }
        at += nested_item(&tokens[at..]).unwrap_or(1);
    }
    tokens.into_iter().collect()
}
