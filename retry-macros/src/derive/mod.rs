//! `#[derive(Classify)]`: attributes -> marks -> one case for each variant -> expansion.

mod case;
mod expand;
mod marks;

use proc_macro2::TokenStream;
use syn::{DeriveInput, Error, parse_quote};

use marks::Marks;

/// The impl. Beside any mistakes it is a stub, so that they are the only errors shown.
pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let mut mistakes = Vec::new();
    let marks = Marks::read(&input.attrs, &mut mistakes);
    let runtime = marks.runtime.clone().unwrap_or_else(|| parse_quote!(::retry_runtime));
    let cases = case::cases(input, &marks, &mut mistakes);
    let mut output =
        expand::expand(input, &runtime, if mistakes.is_empty() { &cases } else { &[] });
    output.extend(mistakes.into_iter().map(Error::into_compile_error));
    output
}
