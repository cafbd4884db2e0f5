//! The `#[retry]` attribute and the `Classify` derive. Use them through `retry-runtime`.

mod attribute;
mod derive;
mod spelling;

/// Turns a function into a classified retry loop, and leaves its signature as it is.
#[proc_macro_attribute]
pub fn retry(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    attribute::retry(options.into(), item.into()).into()
}

/// Implements `Classify` from `#[classify(..)]` marks on a type or its variants.
///
/// | Mark | Meaning |
/// |---|---|
/// | `transient`, `throttled`, `repairable`, `deterministic`, `cancelled`, `unknown` | the class; a repairable error's feedback is its `Display` |
/// | `with = path` | a function gives the verdict, from the variant's wrapped or only field, or from the whole error |
/// | `retry_after = field` | the server's hint, a `Duration` or an `Option` of one |
/// | `tag = ".."` | the tag, in place of the variant's name |
/// | `not_applied` | this failure proves that nothing was applied |
/// | `expected` | an everyday failure, kept out of review |
/// | `crate = path` | on the type: the runtime's path, if it was renamed |
///
/// A variant with no class takes the type's. If the type has none either, a variant that wraps an
/// error (`#[from]`, `#[source]`, a field named `source`, `#[error(transparent)]`) takes that
/// error's verdict, and any other is `Unknown`.
#[proc_macro_derive(Classify, attributes(classify))]
pub fn derive_classify(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    derive::derive(&syn::parse_macro_input!(input)).into()
}
