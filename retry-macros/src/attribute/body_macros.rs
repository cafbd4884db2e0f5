//! `feedback!()`, `attempt!()` and `commit!()`, defined in the body so that they need no import.

use proc_macro2::{Ident, TokenStream};

use super::{blamed_on, function::Function, options::Options};

#[derive(Default)]
pub struct BodyMacros {
    /// The values that the macros read.
    pub before_attempt: TokenStream,
    pub in_attempt: TokenStream,
}

pub fn reads_past(options: &Options, function: &Function) -> bool {
    function.mentions.attempt.or(function.mentions.feedback).is_some() || options.repair().is_some()
}

/// `past` gives the call's earlier failures.
pub fn define(
    options: &Options,
    function: &Function,
    past: &TokenStream,
    runtime: &TokenStream,
) -> BodyMacros {
    let mentions = &function.mentions;
    let BodyMacros { mut before_attempt, mut in_attempt } = BodyMacros::default();
    let repairable = options.repair().map(|repairable| repairable.span);
    // Each macro reads a `Copy` local, so that it also works inside `move` closures and blocks.
    if reads_past(options, function) {
        before_attempt.extend(code!(let past = #past;));
        in_attempt.extend(code!(let _attempt = #runtime::Attempt::after(past.as_deref());));
    }
    if mentions.attempt.is_some() {
        in_attempt.extend(code!(
            macro_rules! attempt {
                () => {
                    _attempt
                };
            }
        ));
    }
    // Named by the `repairable` token, the macro makes rustc warn there if the body never reads it.
    if let Some(span) = mentions.feedback.or(repairable) {
        let is_unread = mentions.feedback.or(mentions.attempt).is_none();
        let feedback = Ident::new("feedback", if is_unread { span } else { blamed_on(span) });
        let warning = is_unread.then(|| {
            code! {
                #[warn(
                    unused_macros,
                    reason = "a repair would send the same request again: put `feedback!()` in the prompt, or choose a model by `attempt!()`"
                )]
            }
        });
        in_attempt.extend(code!(#warning macro_rules! #feedback { () => { _attempt.feedback() } }));
    }
    if mentions.commit.is_some() {
        before_attempt.extend(code!(let commit = &#runtime::Commit::new();));
        in_attempt.extend(code!(
            macro_rules! commit {
                () => {
                    commit.set()
                };
            }
        ));
    }
    if mentions.makes_keys {
        in_attempt.extend(code!(#runtime::makes_keys();));
    }
    BodyMacros { before_attempt, in_attempt }
}
