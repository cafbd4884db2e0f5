//! Finds the idempotency key, and holds an effectful function to it.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, Type, spanned::Spanned};

use super::{
    Mistakes,
    arguments::{Argument, Holding},
    blamed_on,
    body::{is_group, is_punct, is_word, refill},
    function::Function,
    mentions::Mentions,
    options::{Effect, Options},
    values::{is_part_of_a_temporary, ungrouped},
    wrappers::last_type_argument,
};

pub struct Key {
    pub expr: TokenStream,
    pub span: Span,
    /// Whether rustc should also prove that the body uses the key, rather than one that shadows it.
    pub must_be_used: bool,
}

impl Key {
    /// Binds `key` for the whole call, to a copy if the arguments cannot stay borrowed.
    pub fn bind(&self, must_copy: bool, runtime: &TokenStream) -> TokenStream {
        let Self { expr, span, .. } = self;
        if must_copy || is_part_of_a_temporary(expr) {
            let value = self.value(runtime);
            return code!(let key = #value.into_owned(););
        }
        // The `let` keeps alive a key that the expression makes, such as `order.key()`.
        quote_spanned!(blamed_on(*span)=> let key = &(#expr); let key = #runtime::key(key);)
    }

    /// Tells the call what the key is after a success, and after a failure. There it is a copy, so
    /// that any lock is free again when `on_retry` runs.
    pub fn read_again(&self, runtime: &TokenStream) -> (TokenStream, TokenStream) {
        let (value, copy) = (self.value(runtime), self.bind(true, runtime));
        (code!(key_changed: key != #value,), code!(key_changed: key != { #copy key },))
    }

    fn value(&self, runtime: &TokenStream) -> TokenStream {
        let Self { expr, span, .. } = self;
        quote_spanned!(blamed_on(*span)=> #runtime::key(&(#expr)))
    }
}

pub fn find(options: &mut Options, function: &Function, mistakes: &mut Mistakes) -> Option<Key> {
    let is_effectful = options.effect() == Some(Effect::Effectful);
    let (expr, span, is_whole_argument) = match &options.key {
        Some(given) => (
            given.value.to_token_stream(),
            given.value.span(),
            matches!(ungrouped(&given.value), Expr::Path(_)),
        ),
        None if options.is_unreadable("key") => return None,
        None => match candidates(function)[..] {
            [only] => (only.ident.to_token_stream(), only.ident.span(), true),
            [] if is_effectful && options.retries_transient() => return missing(options, mistakes),
            [first, second, ..] if is_effectful => {
                let message = format!(
                    "`{}` and `{}` could each be the idempotency key; say which with `key = {0}`",
                    first.name, second.name
                );
                mistakes.on(&second.ident, message);
                return None;
            }
            _ => return None,
        },
    };
    let key = Key { expr, span, must_be_used: is_effectful };
    if is_effectful && let Some(mistake) = fault(&key, is_whole_argument, function) {
        mistakes.0.push(mistake);
        // The fix for a `&mut` key is not to lend it, so the rule about that must not suggest so.
        let borrows = function
            .arguments_in(&key.expr)
            .into_iter()
            .filter(|source| source.is_mutable_borrow() && !source.is_receiver);
        options.lend.extend(borrows.map(|source| source.ident.clone()));
        // A misspelt name must not be reported twice, but a call stays, so that its imports are used.
        let is_call = matches!(options.key.as_ref().map(|given| &given.value), Some(Expr::Call(_)));
        return is_call.then_some(Key { must_be_used: false, ..key });
    }
    Some(key)
}

/// The parameter named as a key, or else those typed as one.
fn candidates(function: &Function) -> Vec<&Argument> {
    match function
        .arguments
        .iter()
        .find(|argument| argument.name.trim_start_matches('_') == "idempotency_key")
    {
        Some(named) => vec![named],
        None => function
            .arguments
            .iter()
            .filter(|argument| argument.ty.as_ref().is_some_and(is_key_type))
            .collect(),
    }
}

fn is_key_type(ty: &Type) -> bool {
    match ty {
        Type::Group(group) => is_key_type(&group.elem),
        Type::Reference(reference) => is_key_type(&reference.elem),
        Type::Path(path) => path.path.segments.last().is_some_and(|last| {
            last.ident == "IdempotencyKey"
                || last.ident == "Option" && last_type_argument(last).is_some_and(is_key_type)
        }),
        _ => false,
    }
}

fn missing(options: &Options, mistakes: &mut Mistakes) -> Option<Key> {
    let off = match (&options.policy, &options.transient) {
        (Some(_), _) => {
            "or turn retries off: remove `policy`, which can turn them on, and write `transient = 0`"
        }
        (_, Some(count)) if count.value.literal().is_none() => {
            "or turn retries off with `transient = 0`; a constant does not, whatever its value"
        }
        _ => "or turn retries off with `transient = 0`",
    };
    let message = format!(
        "this function is effectful and has no idempotency key, so a retry could do it twice\n\
         add a parameter `idempotency_key: &IdempotencyKey` and send it with the request\n\
         or name a key that it has already, as in `key = order.id`\n\
         or write `effect = \"at_most_once\"`, which retries only when nothing was applied\n\
         {off}"
    );
    mistakes.at(options.effect.as_ref()?.span, message);
    None
}

/// The first reason why this key would not protect a retry.
fn fault(key: &Key, is_whole_argument: bool, function: &Function) -> Option<syn::Error> {
    let sources = function.arguments_in(&key.expr);
    if sources.is_empty() {
        let first = key.expr.clone().into_iter().next().map(|first| first.to_string());
        let advice = function.did_you_mean(&first.unwrap_or_default()).1;
        let message = format!(
            "the idempotency key must come from an argument, so that every attempt sends the same one and no other call does{advice}"
        );
        return Some(syn::Error::new_spanned(&key.expr, message));
    }
    for source in sources {
        let name = source.written();
        let what = if is_whole_argument {
            "the idempotency key".to_owned()
        } else {
            format!("`{name}`, which holds the idempotency key,")
        };
        let risk = "so an attempt could change the key and be taken for a new request";
        let message = match source.holding {
            // Methods have no other way to change their state, so a lent `self` is checked at run time.
            _ if source.is_receiver && source.holding != Holding::Owned => continue,
            _ if source.is_mutable_borrow() => {
                format!("{what} is a `&mut`, {risk}; take the key by shared reference")
            }
            _ if source.mutability.is_some() => {
                let message = format!("{what} is `mut`, {risk}; remove `mut`");
                return Some(syn::Error::new(source.mutability?.span, message));
            }
            _ if name.starts_with('_') => {
                let plain = name.trim_start_matches('_');
                format!(
                    "the leading `_` says that {what} is never used, but it protects a retry only if it is sent; name it `{plain}` and send it"
                )
            }
            _ => {
                let Some(shadow) = shadow_of(source, key, function) else { continue };
                let message = format!(
                    "this hides the caller's `{name}` before anything has used the key, and a key made here is new at each attempt\n\
                     remove this `let`, and send the key that the function was given"
                );
                return Some(syn::Error::new(shadow, message));
            }
        };
        return Some(syn::Error::new(source.ident.span(), message));
    }
    let is_used = is_used_in(function.body.attempt().stream(), key, function);
    let message = "the body never uses the idempotency key, so the server could not tell a retry from a new request; send the key with the request";
    (!is_used).then(|| syn::Error::new_spanned(&key.expr, message))
}

fn is_used_in(code: TokenStream, key: &Key, function: &Function) -> bool {
    let scan = |code| Mentions::scan(code, &function.arguments);
    scan(code).covers(&scan(key.expr.clone()))
}

/// A plain `let` that hides `source` from every use of the key. rustc finds the other ways.
fn shadow_of(source: &Argument, key: &Key, function: &Function) -> Option<Span> {
    let mut shadow = None;
    let visible = unshadowed(function.body.attempt().stream(), &source.name, &mut shadow);
    shadow.filter(|_| !is_used_in(visible, key, function))
}

/// `code` without what follows a `let` of `name` in each block. `shadow` gets the first such `let`.
fn unshadowed(code: TokenStream, name: &str, shadow: &mut Option<Span>) -> TokenStream {
    let mut visible: Vec<TokenTree> = Vec::new();
    let mut is_hidden = false;
    for token in code.into_iter().filter(|token| !is_word(Some(token), "mut")) {
        if is_hidden && is_punct(Some(&token), ';') {
            break;
        }
        if is_word(Some(&token), name) && starts_a_let(&visible) {
            shadow.get_or_insert(token.span());
            is_hidden = true;
        }
        visible.push(match token {
            TokenTree::Group(group) => {
                refill(&group, unshadowed(group.stream(), name, shadow)).into()
            }
            token => token,
        });
    }
    visible.into_iter().collect()
}

/// Whether `before` ends in the `let` of a statement, with no `cfg` that may take it away.
fn starts_a_let(before: &[TokenTree]) -> bool {
    let mut back = before.iter().rev();
    let (word, end) = (back.next(), back.next());
    is_word(word, "let") && (end.is_none() || is_punct(end, ';') || is_group(end, Delimiter::Brace))
}
