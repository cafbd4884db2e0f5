//! Writes the loop. It only moves values about: the runtime makes every decision.

use std::time::Duration;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprClosure, FnArg, Token, Type, spanned::Spanned};

use super::{
    blamed_on,
    body_macros::{self, BodyMacros},
    borrowed,
    function::Function,
    key::Key,
    options::{Effect, Options},
    output::{erase_impl_trait, has_foreign_error},
    passing::{Passing, Statements},
    settings,
    values::{Value, is_computed, is_part_of_a_temporary, ungrouped},
};

pub fn expand(options: &Options, mut function: Function, key: Option<&Key>) -> TokenStream {
    // Through one import, a wrong path gives one error.
    let path =
        options.runtime.as_ref().map_or_else(|| quote!(::retry_runtime), ToTokens::to_token_stream);
    let runtime = &quote!(__retry);
    let statements = match function.output.clone() {
        Some(mut output) => {
            let is_opaque = erase_impl_trait(&mut output);
            let arguments = Statements::new(options, &function, key, runtime);
            if let Some(FnArg::Receiver(receiver)) =
                function.signature.inputs.first_mut().filter(|_| arguments.needs_mut_self)
            {
                receiver.mutability.get_or_insert_with(<Token![mut]>::default);
            }
            let (define_settings, settings) = settings::define(options, &function, runtime);
            let expansion = Expansion {
                options,
                function: &function,
                key,
                runtime,
                output,
                is_opaque,
                arguments,
                macros: body_macros::define(options, &function, &code!(call.past()), runtime),
                settings,
            };
            let call = expansion.call();
            quote!(#define_settings #call)
        }
        // There is no loop to write, but the body should still compile.
        None => {
            let BodyMacros { before_attempt, in_attempt } =
                body_macros::define(options, &function, &quote!(#runtime::None::<&_>), runtime);
            let body = function.body.attempt().stream();
            quote!(#before_attempt #in_attempt #body)
        }
    };
    let Function { head, signature, body, .. } = function;
    let body = body.with(quote!(use #path::__private as #runtime; #statements));
    quote!(#head #signature #body)
}

struct Expansion<'a> {
    options: &'a Options,
    function: &'a Function,
    key: Option<&'a Key>,
    runtime: &'a TokenStream,
    output: Type,
    /// The output has gaps for inference to fill, so it may be written only once.
    is_opaque: bool,
    arguments: Statements,
    macros: BodyMacros,
    settings: TokenStream,
}

impl Expansion<'_> {
    fn call(&self) -> TokenStream {
        let Self { options, runtime, output, .. } = self;
        let before_loop = &self.arguments.before_loop;
        let returns = self.is_opaque.then(|| code!(let returns = #runtime::returns::<#output>();));
        let (values, begin, pause, attempt) =
            (self.values(), self.begin(), self.pause(), self.attempt());
        let attempts = if !options.retries() {
            let (pause, finish) =
                (self.is_gated().then_some(pause), self.wait(&code!(call.finish())));
            // The hook is never called, but it is still checked, and what it names is still used.
            let hook = options.on_retry.as_ref().map(|hook| {
                let hook = callable(&hook.value, &code!(error, retrying));
                code!(if false { call.check_hook(#hook); })
            });
            code!(#hook #pause #attempt #finish)
        } else if self.is_gated() {
            code!(loop { #pause #attempt })
        } else {
            code!(loop { #attempt #pause })
        };
        code!(#before_loop #returns #values let mut call = #begin; #attempts)
    }

    /// Evaluates the options that hold for the whole call.
    fn values(&self) -> TokenStream {
        let Self { options, runtime, .. } = self;
        let key = self.key.map(|key| key.bind(!self.stays_borrowable(&key.expr), runtime));
        let cancel = options.cancel.as_ref().map(|cancel| {
            let mut token = borrowed(&cancel.value);
            if !self.stays_borrowable(&cancel.value) || is_part_of_a_temporary(&cancel.value) {
                token = quote!(&<#runtime::CancellationToken as #runtime::Clone>::clone(#token));
            }
            code!(let cancel: &#runtime::CancellationToken = #token;)
        });
        let upstream = options
            .upstream
            .as_ref()
            .map(|upstream| &upstream.value)
            .filter(|upstream| self.stays_borrowable(upstream));
        let upstream = upstream
            .map(borrowed)
            .map(|upstream| code!(let upstream: &#runtime::Upstream = #upstream;));
        let cost = options.cost.as_ref().map(|cost| {
            let value = borrowed(&cost.value);
            quote_spanned!(blamed_on(cost.value.span())=> let cost = #runtime::Cost::cost(#value);)
        });
        code!(#key #cancel #upstream #cost)
    }

    fn begin(&self) -> TokenStream {
        let Self { options, runtime, output, settings, .. } = self;
        let key = self.optional(self.key.map(|_| code!(&key)));
        let waits_holding_error = options.retries()
            && (self.is_effect() || options.report_first || options.deadline.is_some());
        let method = if waits_holding_error || !self.function.is_async {
            quote!(holding_call)
        } else {
            quote!(call)
        };
        let returns =
            if self.is_opaque { code!(returns) } else { quote!(#runtime::returns::<#output>()) };
        // Inference has yet to find an opaque value's type, so nothing can ask whether it is `Send`.
        let value = (self.function.is_async && !self.is_opaque).then(|| quote!(.hold_value()));
        let begin = located(quote!(.must_be_a_result() #value.#method), output.span());
        code!({
            #[allow(unused_imports)]
            use #runtime::Unsendable as _;
            #returns #begin(#settings, #key)
        })
    }

    fn pause(&self) -> TokenStream {
        let (runtime, live) = (self.runtime, self.live(None));
        let interrupt = self.optional(self.interrupt());
        let paused = self.wait(&code!(call.pause(#live, #interrupt)));
        let pause = code!(if let #runtime::Some(result) = #paused { return result; });
        if self.is_gated() { code!(if call.must_pause(#live) { #pause }) } else { pause }
    }

    /// One attempt, in a scope of its own so that its error is gone before the wait.
    fn attempt(&self) -> TokenStream {
        let Self { runtime, .. } = self;
        let macros = &self.macros.before_attempt;
        let (macros, run) = match self.options.hedge.as_ref() {
            Some(hedge) => (None, self.race(hedge.value.as_ref())),
            None => (Some(macros), self.with_arguments(self.run())),
        };
        let (succeeded, failed) = self.settle();
        code!({
            #macros
            match #run {
                #runtime::Ok(value) => if #succeeded { return call.ok(value); } else { call.hold(value); },
                #runtime::Err(error) => if let #runtime::Some(error) = #failed { return call.err(error); },
            }
        })
    }

    fn with_arguments(&self, attempt: TokenStream) -> TokenStream {
        let Statements { before_attempt, after_attempt, .. } = &self.arguments;
        if before_attempt.is_empty() {
            return attempt;
        }
        // The copies shadow the caller's values only here, since the options use those.
        code!({ #(#before_attempt)* let result = #attempt; #after_attempt result })
    }

    /// A hedged attempt.
    fn race(&self, delay: Option<&Value<Duration>>) -> TokenStream {
        let (runtime, macros, block) = (self.runtime, &self.macros.before_attempt, self.block());
        let hedge = match delay {
            None => quote!(#runtime::Hedge::Auto),
            Some(Value::Constant(delay)) => quote!(#runtime::Hedge::After(const { #delay })),
            Some(Value::Literal(delay)) => {
                let delay = settings::duration(delay, runtime);
                quote!(#runtime::Hedge::After(#delay))
            }
        };
        let (live, interrupt) = (self.live(None), self.optional(self.interrupt()));
        let cancel = self.cancel();
        let (body, classify) = (self.with_arguments(code!(async move #block)), self.classify());
        code!({
            let mut race = #runtime::pin!(#runtime::Race::new(#hedge));
            loop {
                match call.race(race.as_mut(), #live, #interrupt, || false).await {
                    #runtime::Step::Start => {
                        #macros
                        let body = #body;
                        call.start(race.as_mut(), #live, #cancel, body);
                    }
                    #runtime::Step::Lost(error) => {
                        call.lost(race.as_mut(), error, #classify, |error| #runtime::first_cause!(error), #live);
                    }
                    #runtime::Step::Ended(result) => break result,
                }
            }
        })
    }

    /// The user's body, as the block of one attempt.
    fn block(&self) -> TokenStream {
        let Self { runtime, output, .. } = self;
        let (macros, arguments) = (&self.macros.in_attempt, &self.arguments.in_attempt);
        let body = self.function.body.attempt();
        // The dead `return` gives the block its type before `?` and coercions in the body need it.
        // It must be a statement of its own, or the tail is checked before the type is known.
        // As a match arm, the body keeps its braces without `unused_braces` firing.
        let never =
            if self.is_opaque { code!(returns.never) } else { quote!(#runtime::never::<#output>) };
        quote!({ #macros #arguments if false { return #never(); } match () { _ => #body } })
    }

    fn run(&self) -> TokenStream {
        let runtime = self.runtime;
        let (capture, block) = ((!self.arguments.borrows).then(|| quote!(move)), self.block());
        if !self.function.is_async {
            code!(call.attempt_blocking(#capture || #block))
        } else if self.is_limited() {
            let (cancel, interrupt) = (self.cancel(), self.interrupt());
            code!(match call.attempt_limited(#cancel, async #capture #block).await {
                #runtime::Ok(result) => result,
                #runtime::Err(why) => call.interrupted(why, #interrupt),
            })
        } else {
            code!(call.attempt(async #capture #block).await)
        }
    }

    /// What tells the call of a success, and what tells it of an `error`.
    fn settle(&self) -> (TokenStream, TokenStream) {
        let options = self.options;
        let on_retry = options.on_retry.as_ref().filter(|_| options.retries());
        let (classify, interrupt) = (self.classify(), self.optional(self.interrupt()));
        let runtime = self.runtime;
        let source = code!(|error| #runtime::first_cause!(error));
        let commit = self.function.mentions.commit.map(|_| code!(committed: commit.is_set(),));
        let may_change = |key: &&Key| {
            self.uses(&key.expr, Passing::Lent) || is_computed(&key.expr) && options.retries()
        };
        let key_now = self.key.filter(|key| key.must_be_used).filter(may_change);
        let (key_now, key_copy) = key_now.map(|key| key.read_again(self.runtime)).unzip();
        let on_retry = on_retry.map_or_else(
            || quote!(|_, _| {}),
            |hook| callable(&hook.value, &code!(error, retrying)),
        );
        let (succeeded, failed) = (self.live(key_now), self.live(Some(quote!(#commit #key_copy))));
        (
            code!(call.succeeded(#succeeded)),
            quote_spanned!(blamed_on(self.output.span())=> call.failed(error, #classify, #source, #failed, #interrupt, #on_retry)),
        )
    }

    /// The options that are values, and any `other` fields of a `Live`.
    fn live(&self, other: Option<TokenStream>) -> TokenStream {
        let Self { options, runtime, .. } = self;
        let cancel = options.cancel.as_ref().map(|_| code!(cancel: #runtime::Some(cancel),));
        let upstream = options.upstream.as_ref().map(|upstream| match &upstream.value {
            upstream if self.stays_borrowable(upstream) => {
                code!(upstream: #runtime::Some(upstream),)
            }
            upstream => {
                let upstream = borrowed(upstream);
                quote!(upstream: #runtime::Some::<&#runtime::Upstream>(#upstream),)
            }
        });
        let cost = options.cost.as_ref().map(|_| code!(cost: #runtime::Some(cost),));
        quote!(#runtime::Live { #cancel #upstream #cost #other ..#runtime::Live::NONE })
    }

    fn cancel(&self) -> TokenStream {
        self.optional(self.options.cancel.as_ref().map(|_| code!(cancel)))
    }

    fn optional(&self, value: Option<TokenStream>) -> TokenStream {
        let runtime = self.runtime;
        value.map_or_else(|| quote!(#runtime::None), |value| quote!(#runtime::Some(#value)))
    }

    fn classify(&self) -> TokenStream {
        let runtime = self.runtime;
        match &self.options.classify {
            Some(classify) => callable(&classify.value, &code!(error)),
            None if self.options.is_unreadable("classify") => {
                quote!(|_| #runtime::Verdict::unknown())
            }
            None if has_foreign_error(&self.output) => {
                located(quote!(#runtime::classify_foreign), self.output.span())
            }
            None => located(quote!(#runtime::classify), self.output.span()),
        }
    }

    /// The conversion from `Interrupted`, blamed on the first option that needs it.
    fn interrupt(&self) -> Option<TokenStream> {
        let Self { options, runtime, .. } = self;
        let times = options.timeout.iter().chain(&options.deadline).map(|given| given.span);
        let span = times
            .chain(options.cancel.iter().chain(&options.upstream).map(|given| given.span))
            .next()?;
        Some(located(quote!(#runtime::interrupt), span))
    }

    fn wait(&self, future: &TokenStream) -> TokenStream {
        let runtime = self.runtime;
        if self.function.is_async {
            quote!(#future.await)
        } else {
            quote!(#runtime::block_on(#future))
        }
    }

    fn is_effect(&self) -> bool {
        matches!(self.options.effect(), Some(Effect::Effectful | Effect::AtMostOnce))
    }

    /// Whether even the first attempt may have to wait. An effect waits to be written down.
    fn is_gated(&self) -> bool {
        self.is_effect() || self.options.cancel.is_some() || self.options.upstream.is_some()
    }

    const fn is_limited(&self) -> bool {
        self.options.timeout.is_some()
            || self.options.deadline.is_some()
            || self.options.cancel.is_some()
    }

    fn stays_borrowable(&self, expr: impl ToTokens) -> bool {
        self.function
            .arguments_in(expr)
            .iter()
            .all(|source| Passing::of(source, self.options, self.function).stays_borrowable(source))
    }

    fn uses(&self, expr: impl ToTokens, passing: Passing) -> bool {
        self.function
            .arguments_in(expr)
            .iter()
            .any(|source| Passing::of(source, self.options, self.function) == passing)
    }
}

/// A closure that calls `function`, so that it is borrowed rather than moved and its arguments coerce.
fn callable(function: &Expr, parameters: &TokenStream) -> TokenStream {
    match ungrouped(function) {
        // It is made again for each failure, so it must not take what it captures.
        Expr::Closure(closure) => {
            ExprClosure { capture: None, ..closure.clone() }.into_token_stream()
        }
        _ => quote_spanned!(blamed_on(function.span())=> |#parameters| (#function)(#parameters)),
    }
}

/// `tokens`, moved to where an error about them should point.
fn located(tokens: TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: proc_macro2::TokenTree| {
        token.set_span(blamed_on(span));
        token
    };
    tokens.into_iter().map(relocate).collect()
}
