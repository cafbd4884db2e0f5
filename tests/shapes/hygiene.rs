//! The user's names and ours never meet.

use retry_runtime::{Policy, Upstream, observe};
use tokio_util::sync::CancellationToken;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn parameters_may_have_any_name() {
    #[retry(
        effect = "idempotent", key = call, policy = key, upstream = settings, cancel = upstream,
        timeout = "1s", on_retry = |_, _| retrying.note(delay)
    )]
    #[allow(clippy::too_many_arguments)]
    async fn f(
        result: &Script,
        (attempt, feedback, error, delay): (u8, u8, u8, u8),
        (call, past, commit, cancel): (u8, u8, u8, u8),
        key: Policy,
        settings: &Upstream,
        upstream: &CancellationToken,
        retrying: &Log,
    ) -> Reply {
        let _attempt = attempt!().number();
        result.send(format!("{attempt}{feedback}{error}{delay}{call}{past}{commit}{cancel}"))
    }
    let (script, log) = (flaky(), Log::default());
    let (upstream, token) = (Upstream::new("u"), CancellationToken::new());
    f(&script, (1, 2, 3, 4), (5, 6, 7, 8), Policy::new(), &upstream, &token, &log).await.unwrap();
    assert_eq!(script.requests(), ["12345678"; 3]);
    assert_eq!(log.take(), "4, 4");
}

#[allow(dead_code, unused_macros, non_camel_case_types)]
mod shadowed {
    #![no_implicit_prelude]

    struct Ok;
    struct Err;
    struct Some;
    struct None;
    struct Result;
    struct Box;
    trait Clone {}
    mod core {}
    mod std {}
    mod retry_runtime {}
    macro_rules! concat {
        () => {};
    }

    static UPSTREAM: ::retry_runtime::Upstream = ::retry_runtime::Upstream::new("shadowed");
    const RETRIES: usize = 2;

    #[::retry_runtime::retry(
        effect = "effectful", transient = RETRIES, timeout = "1s", upstream = UPSTREAM,
        cancel = token, lend(count), on_retry = |_, _| {}
    )]
    pub async fn f(
        script: &crate::script::Script,
        idempotency_key: ::std::string::String,
        token: ::tokio_util::sync::CancellationToken,
        count: &mut u8,
    ) -> crate::script::Reply {
        *count += 1;
        script.send(idempotency_key)
    }
}

#[tokio::test(start_paused = true)]
async fn no_name_in_scope_is_relied_on() {
    assert_eq!(shadowed::f(&flaky(), "k".into(), CancellationToken::new(), &mut 0).await, Ok(3));
}

#[tokio::test(start_paused = true)]
async fn the_users_own_macros_keep_their_names() {
    macro_rules! commit {
        ($script:expr) => {
            $script.call()
        };
    }
    macro_rules! attempt {
        ($work:expr) => {
            $work
        };
    }
    #[retry(transient = 2, effect = "effectful")]
    async fn f(script: &Script, idempotency_key: u8) -> Reply {
        attempt!(script.send(idempotency_key)).and_then(|_| commit!(script))
    }
    assert_eq!(f(&flaky(), 1).await, Ok(4));
}

#[tokio::test(start_paused = true)]
async fn any_part_may_come_from_a_macro() {
    macro_rules! parts {
        ($vis:vis $name:ident($($argument:ident: $ty:ty),*) -> $out:ty, $count:expr, $effect:literal, $lent:ident, $body:block) => {
            #[retry(transient = $count, effect = $effect, lend($lent))]
            $vis async fn $name($($argument: $ty),*) -> $out $body
        };
    }
    macro_rules! whole {
        (#[$attribute:meta] $function:item) => {
            #[$attribute]
            $function
        };
    }
    macro_rules! pattern {
        ($script:ident, $pattern:pat, $sent:expr) => {
            #[retry(effect = "pure")]
            async fn h($script: &Script, $pattern: (String, u8), text: String) -> Reply {
                $script.send(text + &$sent)
            }
        };
    }
    parts!(pub(crate) f(script: &Script, idempotency_key: String, count: &mut u8) -> Reply, 2, "effectful", count, {
        *count += 1;
        script.send(idempotency_key)
    });
    whole! {
        #[retry(effect = "pure")]
        async fn g(script: &Script, text: String) -> Reply { script.send(text + &attempt!().number().to_string()) }
    }
    pattern!(script, (text, _), text);

    assert_eq!(f(&flaky(), "k".into(), &mut 0).await, Ok(3));
    assert_eq!(g(&flaky(), String::new()).await, Ok(3));
    let script = flaky();
    h(&script, ("b".into(), 0), "a".into()).await.unwrap();
    assert_eq!(script.requests(), ["ab"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_record_has_the_functions_name_or_the_given_one() {
    #[retry(effect = "pure")]
    async fn r#match(script: &Script) -> Reply {
        script.call()
    }
    #[cfg_attr(test, retry(name = concat!("billing", "::charge"), effect = "pure",))]
    async fn named(script: &Script) -> Reply {
        script.call()
    }
    let (_, records) = observe(async { (r#match(&flaky()).await, named(&flaky()).await) }).await;
    let names: Vec<_> = records.iter().map(|record| record.function()).collect();
    assert_eq!(names, ["shapes::hygiene::match", "billing::charge"]);
}
