//! Answers for options that do not exist: slips, and habits from other libraries.

use crate::spelling::nearest;

pub const OPTIONS: [&str; 25] = [
    "effect",
    "transient",
    "repairable",
    "max_attempts",
    "base_delay",
    "factor",
    "max_delay",
    "jitter",
    "max_retry_after",
    "retry_for",
    "timeout",
    "deadline",
    "cancel",
    "key",
    "lend",
    "classify",
    "on_retry",
    "policy",
    "upstream",
    "cost",
    "hedge",
    "report",
    "nested",
    "name",
    "crate",
];

/// What people write, the option they are after, and how to say it here.
const HABITS: [(&[&str], &str, &str); 15] = [
    (
        &["retries", "max_retries", "retry", "times", "max_times", "count", "num_retries"],
        "transient",
        "retries are counted by class: write `transient = 3` for failures that pass, and `repairable = 1` for invalid output",
    ),
    (
        &["attempts", "tries", "max_tries", "stop", "stop_after_attempt", "limit"],
        "max_attempts",
        "write `transient = 3` for the number of retries, or `max_attempts = 4` to cap attempts of all kinds",
    ),
    (
        &[
            "backoff",
            "strategy",
            "delay",
            "wait",
            "sleep",
            "interval",
            "min_delay",
            "initial_delay",
            "initial_interval",
        ],
        "base_delay",
        r#"the backoff is set by `base_delay = "1s"`, `factor = 2`, `max_delay = "30s"` and `jitter = "full"`"#,
    ),
    (&["multiplier", "exp_base"], "factor", "write `factor = 2`"),
    (&["max_backoff", "max_wait", "max_interval"], "max_delay", r#"write `max_delay = "30s"`"#),
    (
        &["when", "if", "retry_if", "retry_on", "on", "condition", "predicate", "should_retry"],
        "classify",
        "an error's class decides whether it is retried: derive `Classify` on the error, or write `classify = path` to a `fn(&E) -> Verdict`",
    ),
    (
        &["notify", "before_sleep", "on_error", "hook"],
        "on_retry",
        "write `on_retry = |error, retrying| ..`",
    ),
    (
        &["total_delay", "max_elapsed", "max_elapsed_time", "max_time", "stop_after_delay"],
        "retry_for",
        r#"write `retry_for = "1m"`, or `deadline = "1m"` to interrupt a running attempt too"#,
    ),
    (
        &["idempotency_key", "idempotency"],
        "key",
        "write `key = order.id`, or name the parameter `idempotency_key`",
    ),
    (
        &["weight", "tokens"],
        "cost",
        "write `cost = ..`, beside the `upstream` whose limit it counts against",
    ),
    (
        &["hedging", "hedged", "hedge_after", "speculate"],
        "hedge",
        r#"write `hedge = "auto"`, or a duration"#,
    ),
    (&["repair", "repairs", "reask"], "repairable", "write `repairable = 1`"),
    (&["borrow", "share", "skip"], "lend", "write `lend(argument)`"),
    (
        &["cancellation", "cancellation_token", "cancel_token", "token"],
        "cancel",
        "write `cancel = token`",
    ),
    (
        &["breaker", "circuit_breaker", "budget", "rate_limit"],
        "upstream",
        "pace, budget and breaker belong to an `Upstream`: write `upstream = SERVICE`",
    ),
];

/// Other words for the four effects.
pub const EFFECTS: [(&str, &str); 10] = [
    ("none", "pure"),
    ("read", "pure"),
    ("readonly", "pure"),
    ("read_only", "pure"),
    ("effect", "effectful"),
    ("write", "effectful"),
    ("impure", "effectful"),
    ("side_effect", "effectful"),
    ("once", "at_most_once"),
    ("transactional", "at_most_once"),
];

/// The option that `written` was probably meant to be, and the error to give.
pub fn answer(written: &str) -> (Option<&'static str>, String) {
    let effects = super::options::EFFECTS.map(|(word, _)| word);
    if effects.contains(&written) {
        return (
            Some("effect"),
            format!(r#"`{written}` is a value, not an option; write `effect = "{written}"`"#),
        );
    }
    let options = OPTIONS.into_iter().map(|option| (option, (option, None)));
    let habits = HABITS.into_iter().flat_map(|(words, option, advice)| {
        words.iter().map(move |word| (*word, (option, Some(advice))))
    });
    let (meant, advice) = match nearest(written, options.chain(habits)) {
        Some((option, None)) => (Some(option), format!("did you mean `{option}`?")),
        Some((option, Some(advice))) => (Some(option), advice.to_owned()),
        None => (None, format!("the options are `{}`", OPTIONS.join("`, `"))),
    };
    (meant, format!("`#[retry]` has no option `{written}`; {advice}"))
}
