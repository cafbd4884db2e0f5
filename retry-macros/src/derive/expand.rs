//! The generated impl. Nothing here can fail.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{DeriveInput, Generics, Ident, Path, parse_quote};

use super::{
    case::{Case, Field},
    marks::Decider,
};

pub(super) fn expand(input: &DeriveInput, runtime: &Path, cases: &[Case]) -> TokenStream {
    let name = &input.ident;
    let generics = bounded_generics(input, runtime, cases);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let body = if cases.is_empty() {
        quote!(#runtime::Verdict::unknown())
    } else {
        let arms = cases.iter().map(|case| arm(case, runtime));
        quote!(match self { #(#arms)* })
    };
    // A generic type has no one `TypeId` for a chain's links to be compared with.
    let registration =
        input.generics.params.is_empty().then(|| quote!(#runtime::__register_derived!(#name);));
    quote! {
        #[automatically_derived]
        impl #impl_generics #runtime::Classify for #name #type_generics #where_clause {
            fn classify(&self) -> #runtime::Verdict {
                #body
            }

            fn first_cause(&self) -> #runtime::__private::Option<&(dyn #runtime::__private::Error + 'static)> {
                #runtime::__private::first_cause!(self)
            }
        }
        #registration
    }
}

fn arm(case: &Case, runtime: &Path) -> TokenStream {
    let Case { path, name, marks, .. } = case;
    let subject = Ident::new("classify_subject", Span::mixed_site());
    let mut bindings = Vec::new();
    if let Some(Field { member, .. }) = &case.subject {
        bindings.push(quote!(#member: #subject));
    }

    let mut verdict = match (&marks.decider, &case.subject) {
        (Some(Decider::Class(class)), _) => {
            // On our own span, so that lints do not take the call for the user's.
            let class = Ident::new(&class.to_string(), Span::call_site());
            let feedback = is_repairable(case).then(|| quote!(#runtime::__derive::feedback(self)));
            quote!(#runtime::Verdict::#class(#feedback).with_tag(#name))
        }
        (Some(Decider::Function(function)), Some(_)) => quote! {{
            use #runtime::__derive::{PickCoerced as _, PickWhole as _};
            let verdict = #function(#runtime::__derive::Argument::of(#function, self, #subject).pick());
            #runtime::__derive::or_tag(verdict, #name)
        }},
        (Some(Decider::Function(function)), None) => {
            quote!(#runtime::__derive::or_tag(#function(self), #name))
        }
        (None, Some(Field { ty, .. })) => {
            quote!(<#ty as #runtime::__derive::Wrapped>::verdict(#subject))
        }
        (None, None) => quote!(#runtime::Verdict::unknown().with_tag(#name)),
    };

    if let Some(Field { member, ty, .. }) = &case.hint {
        let hint = if case.subject.as_ref().is_some_and(|field| field.member == *member) {
            subject
        } else {
            let hint = Ident::new("classify_hint", Span::mixed_site());
            bindings.push(quote!(#member: #hint));
            hint
        };
        verdict = quote!(<#ty as #runtime::__derive::Hint>::add_to(#hint, #verdict));
    }
    if let Some(tag) = &marks.tag {
        verdict = quote!(#runtime::Verdict::with_tag(#verdict, #tag));
    }
    if marks.not_applied {
        verdict = quote!(#runtime::Verdict::not_applied(#verdict));
    }
    if marks.expected {
        verdict = quote!(#runtime::Verdict::expected(#verdict));
    }
    quote!(#path { #(#bindings,)* .. } => #verdict,)
}

fn is_repairable(case: &Case) -> bool {
    matches!(&case.marks.decider, Some(Decider::Class(class)) if class == "repairable")
}

/// Bounds the fields that are read, and not the parameters: a payload need not be `Classify`.
fn bounded_generics(input: &DeriveInput, runtime: &Path, cases: &[Case]) -> Generics {
    let parameters: Vec<_> = input.generics.type_params().map(|param| &param.ident).collect();
    let own_type = [&input.ident, &Ident::new("Self", Span::call_site())];
    // A bound on a field that holds the type itself could only be proved by a cycle.
    let needs_bound = |field: &&Field| {
        mentions(field.ty.to_token_stream(), &parameters)
            && !mentions(field.ty.to_token_stream(), &own_type)
    };
    let mut generics = input.generics.clone();
    let bounds = &mut generics.make_where_clause().predicates;
    for case in cases {
        let wrapped = case.subject.as_ref().filter(|_| case.marks.decider.is_none());
        if let Some(Field { ty, .. }) = wrapped.filter(needs_bound) {
            bounds.push(parse_quote!(#ty: #runtime::__derive::Wrapped));
        }
        if let Some(Field { ty, .. }) = case.hint.as_ref().filter(needs_bound) {
            bounds.push(parse_quote!(#ty: #runtime::__derive::Hint));
        }
    }
    if !parameters.is_empty() && cases.iter().any(is_repairable) {
        bounds.push(parse_quote!(Self: ::core::fmt::Display));
    }
    generics
}

/// Whether a path in `tokens` starts with one of `names`: `Error` is not mentioned by `io::Error`.
fn mentions(tokens: TokenStream, names: &[&Ident]) -> bool {
    let mut after_colon = false;
    tokens.into_iter().any(|token| {
        let found = match &token {
            TokenTree::Ident(ident) => !after_colon && names.contains(&ident),
            TokenTree::Group(group) => mentions(group.stream(), names),
            _ => false,
        };
        after_colon = matches!(token, TokenTree::Punct(punct) if punct.as_char() == ':');
        found
    })
}
