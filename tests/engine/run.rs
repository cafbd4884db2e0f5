//! `Retrier::run` and `run_blocking`: the attribute's loop, with options known only at run time.

use std::{future::pending, sync::Arc, time::Duration};

use retry_runtime::{
    Effect, Interrupted, Jitter, Outcome, Policy, Retrier, Upstream, Verdict, observe,
    observe_blocking, testing::no_wait_blocking,
};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::script::{Error, Reply, Script, ms};

const EXACT: Policy = Policy::new().jitter(Jitter::None);

fn pure() -> Retrier {
    Retrier::new("tool", Effect::Pure).policy(&EXACT)
}

#[tokio::test(start_paused = true)]
async fn it_can_be_spawned_with_every_option_and_feeds_back() {
    let script = Arc::new(Script::new([Verdict::repairable("shorter"), Verdict::transient()]));
    let own = Arc::clone(&script);
    let task = tokio::spawn(async move {
        let (upstream, token) = (Arc::new(Upstream::new("tools")), CancellationToken::new());
        let (script, mut told) = (&own, Vec::new());
        let reply = (pure().upstream(&upstream).key(7).cancel(&token).policy(&EXACT.repairable(1)))
            .on_retry(|error: &Error, retry| told.push((error.attempt(), retry.wait())))
            .run(|attempt| async move {
                let reason = attempt.feedback().map(ToString::to_string).unwrap_or_default();
                script.send(format!(
                    "{} {reason} {}",
                    attempt.number(),
                    attempt.previous().is_some()
                ))
            })
            .await;
        (reply, told)
    });
    assert_eq!(task.await.unwrap(), (Ok(3), vec![(1, ms(0)), (2, ms(1000))]));
    assert_eq!(script.requests(), ["1  false", "2 shorter true", "3 shorter true"]);
}

#[tokio::test(start_paused = true)]
async fn it_honours_a_policys_timeout_and_deadline_from_its_first_poll() {
    for (policy, why, millis) in [
        (EXACT.timeout(ms(500)).transient(1), Interrupted::Timeout, 2000),
        (EXACT.deadline(ms(700)), Interrupted::Deadline, 700),
    ] {
        let call = pure().policy(&policy).policy(&Policy::new()).run(|_| pending::<Reply>());
        sleep(ms(9000)).await;
        let start = Instant::now();
        assert_eq!((call.await, start.elapsed()), (Err(why.into()), ms(millis)));
    }
}

#[tokio::test(start_paused = true)]
async fn an_effect_needs_its_key_and_is_in_doubt_only_once_it_has_started() {
    let charge = || Retrier::new("charge", Effect::Effectful);
    let ((), records) = observe(async {
        drop(charge().run(|_| pending::<Reply>()));
        let script = Script::transient(2);
        assert!(charge().run(|_| async { script.call() }).await.is_err());
        assert_eq!(charge().key("k").run(|_| async { script.call() }).await, Ok(3));
        assert!(tokio::time::timeout(ms(1), charge().run(|_| pending::<Reply>())).await.is_err());
    })
    .await;
    let endings: Vec<_> = records.iter().map(|it| (it.outcome(), it.in_doubt())).collect();
    assert_eq!(
        endings,
        [(Outcome::NoKey, true), (Outcome::Recovered, false), (Outcome::Dropped, true)]
    );
}

#[tokio::test(start_paused = true)]
async fn it_shares_an_upstream_and_heeds_a_token() {
    let (upstream, token, start) = (
        Upstream::builder("tools").cost_rate(1000, ms(60_000)).build(),
        CancellationToken::new(),
        Instant::now(),
    );
    let script = Script::new([]);
    assert_eq!(pure().upstream(&upstream).cost(500).run(|_| async { script.call() }).await, Ok(1));
    assert_eq!(pure().upstream(&upstream).run(|_| async { script.call() }).await, Ok(2));
    assert!((ms(29_990)..=ms(30_000)).contains(&start.elapsed()), "{:?}", start.elapsed());

    let cancelling = |_| async { (token.cancel(), pending::<Reply>().await).1 };
    assert_eq!(pure().cancel(&token).run(cancelling).await, Err(Interrupted::Cancelled.into()));
}

#[test]
fn the_other_options_work_in_blocking_code() {
    let run = |retrier: Retrier, script: &Script| {
        no_wait_blocking(|| retrier.run_blocking(|_| script.call()))
    };
    assert_eq!(run(pure().report_first(), &Script::transient(9)).unwrap_err().attempt(), 1);
    assert_eq!(
        run(pure().policy(&EXACT.deadline(ms(2500))), &Script::transient(9)).unwrap_err().attempt(),
        2
    );

    let script = Script::transient(6);
    let insisting = || pure().retry_nested().run_blocking(|_| run(pure(), &script));
    assert_eq!(no_wait_blocking(insisting), Ok(7));

    let never = pure().classify(|_: &Error| Verdict::deterministic());
    let script = Script::transient(9);
    assert_eq!(never.run_blocking(|_| script.call()).unwrap_err().attempt(), 1);
}

#[test]
fn nothing_is_retried_after_a_commit() {
    let script = Script::transient(9);
    let (_, records) =
        observe_blocking(|| pure().run_blocking(|attempt| (attempt.commit(), script.call()).1));
    assert_eq!((records[0].outcome(), script.calls()), (Outcome::Committed, 1));
}

#[test]
fn a_commit_from_another_thread_stops_its_call_and_those_around() {
    for failures in [0, 9] {
        let script = Script::transient(failures);
        let stream = |attempt: retry_runtime::OwnedAttempt| {
            std::thread::spawn(move || attempt.commit()).join().unwrap();
            script.call()
        };
        let around = |_| pure().run_blocking(stream).and(Script::transient(1).call());
        assert!(no_wait_blocking(|| pure().run_blocking(around)).is_err());
        assert_eq!(script.calls(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_operators_absurd_value_is_an_error_and_an_extreme_one_works() {
    let policy = Policy::new();
    let refused = [
        ("`max_attempts`", policy.try_max_attempts(0)),
        ("`factor`", policy.try_factor(f64::NAN)),
        ("`timeout`", policy.try_timeout(Duration::ZERO)),
        ("`deadline`", policy.try_deadline(Duration::ZERO)),
    ];
    for (name, policy) in refused {
        assert!(policy.unwrap_err().to_string().starts_with(name));
    }
    let extreme =
        (policy.transient(u32::MAX).retry_for(Duration::MAX).max_retry_after(Duration::MAX))
            .try_max_attempts(u32::MAX)
            .and_then(|policy| {
                policy.try_factor(f64::MAX)?.try_timeout(Duration::MAX)?.try_deadline(Duration::MAX)
            });
    let script = Script::transient(3);
    assert_eq!(pure().policy(&extreme.unwrap()).run(|_| async { script.call() }).await, Ok(4));
}
