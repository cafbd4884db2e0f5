//! `feedback!()`, `attempt!()` and `commit!()`, defined in the body so that they need no import.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

use super::{blamed_on, function::Function, options::Options};

/// The statements that go before an attempt. `past` gives the call's earlier failures.
pub fn define(
    options: &Options,
    function: &Function,
    past: &TokenStream,
    runtime: &TokenStream,
) -> TokenStream {
    let mentions = &function.mentions;
    let mut statements = TokenStream::new();
    let repairable = options.repair().map(|repairable| repairable.span);
    // Each macro reads a `Copy` local, so that it also works inside `move` closures and blocks.
    if mentions.attempt.or(mentions.feedback).or(repairable).is_some() {
        statements.extend(quote_spanned! {Span::mixed_site()=>
            let past = #past;
            let _attempt = #runtime::Attempt::after(past.as_deref());
        });
    }
    if mentions.attempt.is_some() {
        statements.extend(
            quote_spanned!(Span::mixed_site()=> macro_rules! attempt { () => { _attempt } }),
        );
    }
    // Named by the `repairable` token, the macro makes rustc warn there if the body never reads it.
    if let Some(span) = mentions.feedback.or(repairable) {
        let is_unread = mentions.feedback.or(mentions.attempt).is_none();
        let feedback = Ident::new("feedback", if is_unread { span } else { blamed_on(span) });
        let warning = is_unread.then(|| {
            quote_spanned! {Span::mixed_site()=>
                #[warn(
                    unused_macros,
                    reason = "a repair would send the same request again: put `feedback!()` in the prompt, or choose a model by `attempt!()`"
                )]
            }
        });
        statements.extend(quote_spanned!(Span::mixed_site()=> #warning macro_rules! #feedback { () => { _attempt.feedback() } }));
    }
    if mentions.commit.is_some() {
        statements.extend(quote_spanned! {Span::mixed_site()=>
            let commit = &#runtime::Commit::new();
            macro_rules! commit { () => { commit.set() } }
        });
    }
    statements
}
