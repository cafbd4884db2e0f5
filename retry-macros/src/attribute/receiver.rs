//! Gives `self` another name where it must be bound again, which a keyword cannot be.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::{FnArg, ReceiverKind, Signature, parse_quote};

use super::{
    arguments::{Holding, holding},
    body::{Body, is_punct, nested_item, refill},
    wrappers::Rebinding,
};

/// Nearly every use of a `self: Pin<&mut Self>` consumes it, so each attempt needs a fresh reborrow.
pub fn rebind_pinned(signature: &mut Signature, body: &mut Body) -> Option<Rebinding> {
    let Some(FnArg::Receiver(receiver)) = signature.inputs.first_mut() else { return None };
    let is_pinned =
        matches!(&receiver.kind, ReceiverKind::Typed(_, ty) if holding(ty) == Holding::PinMut);
    // A format string that captures `self` cannot be renamed.
    if !is_pinned || body.attempt().to_string().contains("{self") {
        return None;
    }
    let source = Ident::from(receiver.self_token);
    let (mutability, renamed) = (receiver.mutability.take(), Ident::new("__self", source.span()));
    let attempt = rename_self(body.attempt().stream(), &renamed);
    body.rewrite(quote!(let #mutability #renamed = #source;), attempt);
    Some(Rebinding { source, pattern: parse_quote!(#mutability #renamed) })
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
