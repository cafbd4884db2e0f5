//! The compile-time rules, apart from the key's. Each leaves the options in a state that still expands.

use proc_macro2::Span;

use super::{
    Mistakes,
    function::Function,
    options::{Effect, Given, Options},
    values::Value,
};

pub fn check(options: &mut Options, function: &Function, mistakes: &mut Mistakes) {
    effect_is_declared(options, mistakes);
    only_pure_is_repaired(options, function, mistakes);
    attempts_of_an_effect_are_alike(options, function, mistakes);
    lent_arguments_exist(options, function, mistakes);
    twins_can_run(options, function, mistakes);
    mutable_borrows_are_lent(options, function, mistakes);
    delays_agree(options, mistakes);
    settings_are_constant(options, function, mistakes);
    interruptions_are_possible(options, function, mistakes);
    cost_has_an_upstream(options, mistakes);
}

fn effect_is_declared(options: &Options, mistakes: &mut Mistakes) {
    if options.effect.is_none() && !options.is_unreadable("effect") {
        mistakes.at(
            Span::call_site(),
            "say what a second run of this function would do, by adding one of these:\n\
             `effect = \"pure\"` if it leaves nothing behind (a read, a completion)\n\
             `effect = \"idempotent\"` if twice is the same as once (a PUT, an upsert)\n\
             `effect = \"effectful\"` if twice is twice, and it sends an idempotency key (a charge)\n\
             `effect = \"at_most_once\"` if twice is twice, and there is no key (a transaction)",
        );
    }
}

fn only_pure_is_repaired(options: &mut Options, function: &Function, mistakes: &mut Mistakes) {
    let impure = options.impure_effect();
    match (options.repair(), impure, function.mentions.feedback) {
        (Some(repairable), Some(effect), _) => {
            let message = format!(
                "a repair sends a different request, which is safe only if the first left nothing behind, and this function is \"{effect}\"\n\
                 remove `repairable`, or move the part that can be repaired into a function with `effect = \"pure\"`"
            );
            mistakes.at(repairable.span, message);
            options.repairable = None;
        }
        (None, _, Some(feedback)) if !options.is_unreadable("repairable") => {
            let fix = if impure.is_some() {
                "only a pure function can be repaired, so remove it"
            } else if options.repairable.is_some() {
                "raise `repairable` above 0"
            } else {
                "add `repairable = 1` to the attribute"
            };
            mistakes.at(feedback, format!("`feedback!()` would always be `None`, because this function is never repaired; {fix}"));
        }
        _ => {}
    }
}

fn attempts_of_an_effect_are_alike(
    options: &Options,
    function: &Function,
    mistakes: &mut Mistakes,
) {
    if let (Some(Effect::Effectful), Some(attempt)) = (options.effect(), function.mentions.attempt)
    {
        mistakes.at(
            attempt,
            "`attempt!()` lets a retry differ from the request that may already have been applied under the same key\n\
             remove it; to log retries, use `on_retry`",
        );
    }
}

fn lent_arguments_exist(options: &mut Options, function: &Function, mistakes: &mut Mistakes) {
    for lent in &mut options.lend {
        let written = syn::ext::IdentExt::unraw(&*lent).to_string();
        if function.arguments.iter().all(|argument| argument.name != written) {
            let (meant, advice) = function.did_you_mean(&written);
            mistakes.on(
                &*lent,
                format!("`lend` names arguments, and this function has no `{written}`{advice}"),
            );
            if let Some(meant) = meant {
                *lent = meant.ident.clone();
            }
        }
    }
}

fn twins_can_run(options: &mut Options, function: &Function, mistakes: &mut Mistakes) {
    let Some(hedge) = &options.hedge else { return };
    let impure = options.impure_effect();
    let shared = function.arguments.iter().find(|argument| {
        options.lends(argument) || argument.is_mutable_borrow() && function.mentions.names(argument)
    });
    let argument = match &hedge.value {
        Some(Value::Constant(expr)) => {
            function.arguments_in(&**expr).first().map(|it| it.written())
        }
        _ => None,
    };
    let (span, message) = if let Some(effect) = impure {
        (
            hedge.span,
            format!(
                "`hedge` runs two attempts at once and drops one in mid-flight, which is safe only if they leave nothing behind, and this function is \"{effect}\"\n\
             remove `hedge`, or move the slow read into a function with `effect = \"pure\"`"
            ),
        )
    } else if !function.is_async {
        (hedge.span, "a blocking function cannot run two attempts at once, so it cannot have `hedge`; make it `async`".into())
    } else if let Some(commit) = function.mentions.commit {
        (commit, "`commit!()` says that output has gone out, and with `hedge` two attempts would both send it\n\
                  remove `hedge`, or hedge an inner function that returns once it has the first of the output".into())
    } else if let Some(shared) = shared {
        options.lend.push(shared.ident.clone());
        if options.is_unreadable("lend") {
            return options.hedge = None;
        }
        (
            hedge.span,
            format!(
                "`hedge` runs two attempts at once, and they cannot both have `{}` to themselves\n\
             take it by value or by shared reference, without `lend`, or remove `hedge`",
                shared.written()
            ),
        )
    } else if let Some(argument) = argument {
        (
            hedge.span,
            format!(
                "`hedge` is a literal or a constant, and `{argument}` is an argument; to choose it at run time, use `Retrier`"
            ),
        )
    } else {
        return;
    };
    mistakes.at(span, message);
    options.hedge = None;
}

fn mutable_borrows_are_lent(options: &mut Options, function: &Function, mistakes: &mut Mistakes) {
    if !options.retries() {
        return;
    }
    for argument in &function.arguments {
        let name = argument.written();
        let is_ignored = name.starts_with('_') && !function.mentions.names(argument);
        if argument.is_mutable_borrow() && !is_ignored && !options.lends(argument) {
            let message = format!(
                "`{name}` is borrowed mutably, so a retry would start from whatever the failed attempt left in it, such as a drained reader\n\
                 if that is safe, add `lend({name})` to the attribute; if not, take it by value or by shared reference"
            );
            mistakes.on(&argument.ident, message);
            options.lend.push(argument.ident.clone());
        }
    }
}

fn delays_agree(options: &Options, mistakes: &mut Mistakes) {
    if let (Some(base), Some(max)) = (&options.base_delay, &options.max_delay)
        && let (Some(first), Some(longest)) = (base.value.literal(), max.value.literal())
        && first > longest
    {
        mistakes.at(max.span, "`max_delay` caps every wait, and it is below `base_delay`, the first; raise it, or lower `base_delay`");
    }
}

fn settings_are_constant(options: &mut Options, function: &Function, mistakes: &mut Mistakes) {
    fn check<T>(
        option: &mut Option<Given<Value<T>>>,
        fix: &str,
        function: &Function,
        mistakes: &mut Mistakes,
    ) {
        if let Some(Given { value: Value::Constant(expr), .. }) = option
            && let [argument, ..] = function.arguments_in(&**expr)[..]
        {
            mistakes.on(
                expr,
                format!(
                    "this option is a literal or a constant, and `{}` is an argument; {fix}",
                    argument.written()
                ),
            );
            *option = None;
        }
    }
    let fix = "to choose it at run time, pass a `Policy` with `policy = ..`";
    for count in [&mut options.transient, &mut options.repairable, &mut options.max_attempts] {
        check(count, fix, function, mistakes);
    }
    let Options { base_delay, max_delay, max_retry_after, retry_for, timeout, deadline, .. } =
        options;
    for duration in [base_delay, max_delay, max_retry_after, retry_for, timeout, deadline] {
        check(duration, fix, function, mistakes);
    }
    check(&mut options.factor, fix, function, mistakes);
    check(
        &mut options.name,
        "for a name that is known only at run time, use `Retrier`",
        function,
        mistakes,
    );
}

fn interruptions_are_possible(options: &mut Options, function: &Function, mistakes: &mut Mistakes) {
    if !function.is_async {
        let refused = [
            (
                options.timeout.take().map(|given| given.span),
                "timeout",
                "set a timeout on the client that it calls",
            ),
            (
                options.deadline.take().map(|given| given.span),
                "deadline",
                "use `retry_for`, which only stops new attempts",
            ),
            (
                options.cancel.take().map(|given| given.span),
                "cancel",
                "check the token in the body and return a `cancelled` error",
            ),
        ];
        for (span, option, fix) in refused {
            if let Some(span) = span {
                mistakes.at(span, format!("a blocking function cannot be interrupted, so it cannot have `{option}`; make it `async`, or {fix}"));
            }
        }
    }
    if let Some(cancel) = options.cancel.take_if(|_| !cfg!(feature = "cancel")) {
        mistakes.at(cancel.span, r#"`cancel` needs a Cargo feature: add `features = ["cancel"]` to the `retry-runtime` dependency"#);
    }
}

fn cost_has_an_upstream(options: &mut Options, mistakes: &mut Mistakes) {
    let is_alone = options.upstream.is_none() && !options.is_unreadable("upstream");
    if let Some(cost) = options.cost.take_if(|_| is_alone) {
        mistakes.at(cost.span, "`cost` counts against the limit of an upstream, and this function has none; add `upstream = SERVICE`");
    }
}
