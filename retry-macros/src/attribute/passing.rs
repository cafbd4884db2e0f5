//! How each argument reaches an attempt.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};

use super::{
    arguments::{Argument, Holding},
    blamed_on,
    function::Function,
    key::Key,
    options::Options,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    /// A shared reference, or something that the body never names. The call keeps it as it is.
    Untouched,
    Cloned,
    /// Given to the only attempt.
    Moved,
    Lent,
}

impl Passing {
    pub fn of(argument: &Argument, options: &Options, function: &Function) -> Self {
        let is_upstream = || {
            let sources =
                options.upstream.as_ref().map(|upstream| function.arguments_in(&upstream.value));
            sources.is_some_and(|sources| sources.iter().any(|source| source.name == argument.name))
        };
        if !function.mentions.names(argument)
            || argument.holding == Holding::Shared && argument.mutability.is_none()
        {
            Self::Untouched
        } else if options.retries() {
            if options.lends(argument) { Self::Lent } else { Self::Cloned }
        } else if is_upstream() {
            // The upstream is needed again after the attempt.
            Self::Lent
        } else {
            Self::Moved
        }
    }

    /// Whether an option may hold a borrow of `argument` while an attempt runs.
    pub fn stays_borrowable(self, argument: &Argument) -> bool {
        self == Self::Untouched || self == Self::Cloned && !argument.is_keyword()
    }
}

/// The statements that pass the arguments, by where they go.
#[derive(Default)]
pub struct Statements {
    pub before_loop: TokenStream,
    pub before_attempt: Vec<TokenStream>,
    pub in_attempt: TokenStream,
    pub after_attempt: TokenStream,
    /// A `move` block would take a lent argument away from later attempts.
    pub borrows: bool,
    pub needs_mut_self: bool,
}

impl Statements {
    pub fn new(
        options: &Options,
        function: &Function,
        key: Option<&Key>,
        runtime: &TokenStream,
    ) -> Self {
        let passings: Vec<_> = function
            .arguments
            .iter()
            .map(|argument| Passing::of(argument, options, function))
            .collect();
        let key_sources = key
            .filter(|key| key.must_be_used)
            .map(|key| function.arguments_in(&key.expr))
            .unwrap_or_default();
        let mut statements = Self { borrows: passings.contains(&Passing::Lent), ..Self::default() };
        for (argument, passing) in function.arguments.iter().zip(passings) {
            let is_key = !argument.is_receiver
                && key_sources.iter().any(|source| source.name == argument.name);
            match passing {
                Passing::Lent => statements.lend(argument, function),
                Passing::Cloned => {
                    statements.clone(argument, is_key, runtime);
                    if !function.is_async {
                        statements.consume(argument);
                    }
                }
                Passing::Moved if statements.borrows => {
                    statements.rebind(argument, is_key, &quote!(), true)
                }
                Passing::Moved | Passing::Untouched if is_key => {
                    statements.rebind(argument, is_key, &quote!(), false)
                }
                Passing::Moved | Passing::Untouched => {}
            }
        }
        statements
    }

    fn clone(&mut self, argument: &Argument, is_key: bool, runtime: &TokenStream) {
        let Argument { ident, attributes, .. } = argument;
        let span = blamed_on(ident.span());
        let fresh = Ident::new(if argument.is_compound() { "fresh_whole" } else { "fresh" }, span);
        let copy = quote_spanned!(span=> #runtime::#fresh(&#ident));
        if argument.is_keyword() {
            // The attempt gets the copy, and the caller's value returns for the options that use it.
            self.needs_mut_self = true;
            self.before_attempt.push(code! {
                let copy = #copy;
                let original = #runtime::replace(&mut #ident, copy);
            });
            self.after_attempt.extend(code!(#ident = original;));
        } else if argument.mutability.is_some() {
            // The copy answers for whether the user's `mut` is needed.
            self.before_loop.extend(quote!(#(#attributes)* let _ = &mut #ident;));
        }
        self.rebind(argument, is_key, &copy, self.borrows);
    }

    /// Moves the original, or clippy would say that it need not be passed by value. An `async fn`
    /// moves its arguments anyway.
    fn consume(&mut self, argument: &Argument) {
        let Argument { ident, attributes, .. } = argument;
        if !argument.is_keyword() {
            self.before_loop.extend(quote!(#(#attributes)* let #ident = #ident;));
        }
    }

    /// Binds the argument afresh for one attempt, to `value` or else to itself.
    fn rebind(&mut self, argument: &Argument, is_key: bool, value: &TokenStream, hold: bool) {
        let Argument { ident, attributes, mutability, .. } = argument;
        if argument.is_keyword() {
            if hold {
                self.needs_mut_self = true;
                self.hold(argument, &quote!(#ident));
            }
            return;
        }
        let value = if value.is_empty() { &quote!(#ident) } else { value };
        let must_use = is_key.then(|| {
            quote!(#[deny(unused_variables, reason = "the body must send this idempotency key: one that it makes itself is new at each attempt")])
        });
        let binding = quote!(#(#attributes)* #must_use let #mutability #ident);
        if hold {
            self.before_attempt.push(quote!(#(#attributes)* let mut #ident = #value;));
            self.hold(argument, &quote!(#ident));
            self.in_attempt.extend(quote!(#binding = #ident;));
        } else {
            self.before_attempt.push(quote!(#binding = #value;));
        }
    }

    fn lend(&mut self, argument: &Argument, function: &Function) {
        let Argument { ident, attributes, .. } = argument;
        // A fresh reborrow lets the body pass the reference on, as it could without the attribute.
        let reborrow = match argument.holding {
            _ if argument.is_keyword() => None,
            Holding::PinMut => Some(quote!(#ident.as_mut())),
            // The body may assign to it, and later attempts must see that too.
            _ if argument.mutability.is_some() && !argument.is_receiver => None,
            Holding::Mut => Some(quote!(&mut *#ident)),
            Holding::OptionMut => Some(quote!(#ident.as_deref_mut())),
            Holding::Shared | Holding::Owned => None,
        };
        if argument.holding != Holding::Mut && argument.mutability.is_none() {
            if argument.is_keyword() {
                self.needs_mut_self = true;
            } else {
                self.before_loop.extend(quote!(#(#attributes)* let mut #ident = #ident;));
            }
        }
        // A result that borrows from the argument cannot outlive a unique borrow made in a loop.
        if function.may_return_borrow_of(argument) {
            return;
        }
        match reborrow {
            Some(reborrow) => {
                let mutability =
                    argument.mutability.filter(|_| argument.holding == Holding::PinMut);
                self.in_attempt.extend(quote!(#(#attributes)* let #mutability #ident = #reborrow;));
            }
            None if argument.holding == Holding::Mut => self.hold(argument, &quote!(*#ident)),
            None => self.hold(argument, &quote!(#ident)),
        }
    }

    /// Makes a block that does not `move` borrow `place` uniquely. A shared borrow would need `Sync`.
    fn hold(&mut self, argument: &Argument, place: &TokenStream) {
        let attributes = &argument.attributes;
        self.in_attempt.extend(quote!(#(#attributes)* let _ = &mut #place;));
    }
}
