//! `#[retry]`: tokens -> options and function -> rules -> expansion.
//!
//! A mistake never stops the pipeline. Each step reports it and carries on with its best reading,
//! so that independent mistakes are reported together and callers still find the function.

/// `quote!`, with `mixed_site` spans so that its locals never meet the user's names.
macro_rules! code {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}

mod arguments;
mod body;
mod body_macros;
mod expand;
mod function;
mod guesses;
mod key;
mod mentions;
mod options;
mod output;
mod passing;
mod receiver;
mod rules;
mod settings;
#[cfg(test)]
mod soup;
mod values;
mod wrappers;

use std::fmt::Display;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, spanned::Spanned};

use function::Function;
use options::Options;

pub fn retry(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut mistakes = Mistakes::default();
    let mut output = match Function::parse(item.clone(), &options, &mut mistakes) {
        Some(mut function) => {
            let options = std::iter::once(options).chain(function.repeats.clone());
            let mut options = Options::parse(options, function.renamed_self(), &mut mistakes);
            let key = key::find(&mut options, &function, &mut mistakes);
            rules::check(&mut options, &function, &mut mistakes);
            if !mistakes.0.is_empty() {
                // What only a refused option uses is not the user's to fix.
                let head = function.head;
                function.head = quote!(#[allow(unused)] #head);
            }
            expand::expand(&options, function, key.as_ref())
        }
        None => item,
    };
    output.extend(mistakes.0.iter().map(syn::Error::to_compile_error));
    output
}

/// The compile errors found so far.
#[derive(Default)]
struct Mistakes(Vec<syn::Error>);

impl Mistakes {
    fn at(&mut self, span: Span, message: impl Display) {
        self.0.push(syn::Error::new(span, message));
    }

    fn on(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }
}

/// The span of generated code that an error should blame on the user's token at `span`. Lints still
/// see that a macro wrote it.
fn blamed_on(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// A reference to an option's value. If its type is wrong, the error points at the value.
fn borrowed(value: &Expr) -> TokenStream {
    quote_spanned!(blamed_on(value.span())=> &(#value))
}
