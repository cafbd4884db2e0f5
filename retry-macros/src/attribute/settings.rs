//! The constant options, as the runtime's `Settings`.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{Expr, ext::IdentExt};

use super::{
    body_macros::reads_past,
    borrowed,
    function::Function,
    options::{Effect, Given, Options},
    values::Value,
};

/// The statement that defines the settings, and an expression for a reference to them.
pub fn define(
    options: &Options,
    function: &Function,
    runtime: &TokenStream,
) -> (TokenStream, TokenStream) {
    let mut fields = Fields { runtime, tokens: TokenStream::new(), has_constants: false };
    fields.counts(options);
    fields.delays(options);
    fields.flag("clock", !function.is_async, &quote!(#runtime::Clock::Blocking));
    fields.flag("report_first", options.report_first, &quote!(true));
    let mentions = &function.mentions;
    fields.flag("reads_past", reads_past(options, function), &quote!(true));
    // A body that reads its attempt number can do something else next time.
    fields.flag(
        "retry_nested",
        options.retry_nested.unwrap_or(mentions.attempt.is_some()),
        &quote!(true),
    );

    let name = options
        .name
        .as_ref()
        .map(|name| fields.value(&name.value, |name| quote!(#name), |name| quote!(#name)))
        .unwrap_or_else(|| {
            let name = format!("::{}", function.signature.ident.unraw());
            quote!(#runtime::concat!(#runtime::module_path!(), #name))
        });
    let effect = match options.effect() {
        Some(Effect::Pure) | None => quote!(Pure),
        Some(Effect::Idempotent) => quote!(Idempotent),
        Some(Effect::Effectful) => quote!(Effectful),
        Some(Effect::AtMostOnce) => quote!(AtMostOnce),
    };
    let Fields { tokens, has_constants, .. } = fields;
    let value = quote!(#runtime::Settings { #tokens ..#runtime::Settings::new(#name, #runtime::Effect::#effect) });

    let local = Ident::new("settings", Span::mixed_site());
    let checked = has_constants.then(|| quote!(.checked()));
    match &options.policy {
        Some(Given { value: policy, .. }) => {
            let policy = borrowed(policy);
            (quote!(let #local = const { &#value #checked }.overlay(#policy);), quote!(&#local))
        }
        // Only an inline constant can name the function's generic parameters.
        None if has_constants => (quote!(let #local = const { &#value #checked };), quote!(#local)),
        // An item takes no room in the future.
        None => (quote!(const __RETRY: &#runtime::Settings = &#value;), quote!(__RETRY)),
    }
}

pub fn duration(duration: &Duration, runtime: &TokenStream) -> TokenStream {
    let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
    quote!(#runtime::Duration::new(#seconds, #nanos))
}

struct Fields<'a> {
    runtime: &'a TokenStream,
    tokens: TokenStream,
    has_constants: bool,
}

impl Fields<'_> {
    fn counts(&mut self, options: &Options) {
        let runtime = self.runtime;
        let counts = [
            ("transient", options.transient.as_ref()),
            ("repairable", options.repair()),
            ("max_attempts", options.max_attempts.as_ref()),
        ];
        for (name, count) in counts {
            if let Some(count) = count {
                let value = self.value(
                    &count.value,
                    |count| quote!(#count),
                    |count| quote!(#runtime::Settings::count((#count) as i128)),
                );
                self.set(name, name != "transient", &value);
            }
        }
    }

    fn delays(&mut self, options: &Options) {
        let runtime = self.runtime;
        let literal = |literal: &Duration| duration(literal, runtime);
        let durations = [
            ("base_delay", false, &options.base_delay),
            ("max_delay", false, &options.max_delay),
            ("max_retry_after", false, &options.max_retry_after),
            ("retry_for", true, &options.retry_for),
            ("timeout", true, &options.timeout),
            ("deadline", true, &options.deadline),
        ];
        for (name, is_optional, duration) in durations {
            if let Some(duration) = duration {
                let value = self.value(&duration.value, literal, |duration| quote!(#duration));
                self.set(name, is_optional, &value);
            }
        }
        if let Some(factor) = &options.factor {
            let value = self.value(
                &factor.value,
                |factor| quote!(#factor),
                |factor| quote!((#factor) as f64),
            );
            self.set("factor", false, &value);
        }
        if let Some(jitter) = options.jitter {
            let jitter = Ident::new(jitter, Span::call_site());
            self.set("jitter", false, &quote!(#runtime::Jitter::#jitter));
        }
    }

    fn value<T>(
        &mut self,
        value: &Value<T>,
        literal: impl Fn(&T) -> TokenStream,
        constant: impl Fn(&Expr) -> TokenStream,
    ) -> TokenStream {
        match value {
            Value::Literal(value) => literal(value),
            Value::Constant(expr) => {
                self.has_constants = true;
                constant(expr)
            }
        }
    }

    fn flag(&mut self, name: &str, is_set: bool, value: &TokenStream) {
        if is_set {
            self.set(name, false, value);
        }
    }

    fn set(&mut self, name: &str, is_optional: bool, value: &TokenStream) {
        let (runtime, name) = (self.runtime, Ident::new(name, Span::call_site()));
        self.tokens.extend(if is_optional {
            quote!(#name: #runtime::Some(#value),)
        } else {
            quote!(#name: #value,)
        });
    }
}
