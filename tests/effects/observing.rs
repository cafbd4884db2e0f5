//! `observe`, `explain`, `no_wait`, and the form and size of a record.

use std::{error::Error, io};

use retry_runtime::{
    Classify, Effect, Outcome::*, Record, Retrier, Verdict, explain, observe, observe_blocking,
    retry, testing::no_wait,
};
use serde_json::json;
use tokio::time::Instant;

use crate::{
    script::{Reply, Script},
    support::{Ending, down, lost, outcomes, refused, secs, slowly},
};

#[retry(transient = 2, jitter = "none", retry_for = "1h", effect = "pure")]
async fn read(script: &Script) -> Reply {
    script.call()
}

#[tokio::test(start_paused = true)]
async fn a_record_has_the_documented_serde_form() {
    #[retry(name = "billing::charge", jitter = "none", effect = "effectful")]
    async fn charge(script: &Script, idempotency_key: &str) -> Reply {
        let _ = idempotency_key;
        slowly(script, &[3]).await
    }
    let record = Ending::of(charge(&Script::new([lost(), refused()]), "order-17")).await.record;
    let written = serde_json::to_value(&record).unwrap();
    let started_at = written["started_at"].as_str().unwrap();
    assert_eq!(started_at.replace(char::is_numeric, "0"), "0000-00-00T00:00:00.000Z");
    let expected = json!({
        "function": "billing::charge", "effect": "effectful", "started_at": started_at,
        "outcome": "exhausted", "needs_review": true, "in_doubt": true,
        "idempotency_key": "order-17", "tag": "lost", "attempt_count": 2,
        "failures": [
            {"attempt": 1, "class": "transient", "tag": "lost", "message": "attempt 1 failed",
             "took_ms": 3000, "waited_ms": 1000},
            {"attempt": 2, "class": "transient", "tag": "refused", "message": "attempt 2 failed",
             "took_ms": 0, "waited_ms": 0},
        ],
    });
    assert_eq!(written, expected);
    assert_eq!(serde_json::from_value::<Record>(written).unwrap(), record);
}

#[tokio::test(start_paused = true)]
async fn a_first_attempt_that_nobody_timed_has_no_duration() {
    #[retry(transient = 1, jitter = "none", effect = "pure")]
    async fn plain(script: &Script) -> Reply {
        script.call()
    }
    let script = down();
    let mut call = Box::pin(plain(&script));
    assert!(futures::poll!(&mut call).is_pending());
    let record = Ending::of(call).await.record;
    let took: Vec<_> = record.failures().iter().map(|failure| failure.took()).collect();
    assert_eq!(took, [None, Some(secs(0))]);
    assert_eq!(record.function(), "effects::observing::plain");
}

#[tokio::test(start_paused = true)]
async fn a_hundred_thousand_failures_and_megabyte_messages_leave_a_few_kilobytes() {
    #[retry(transient = 99_999, base_delay = "0s", classify = |_| lost(), effect = "pure")]
    async fn flood(message: &str) -> Result<(), &str> {
        // Most are short only because an unoptimized build would take half a minute.
        let is_long = !(20..99_980).contains(&attempt!().number());
        Err(if is_long { message } else { &message[..9] })
    }
    let (_, records) = observe(flood(&"x".repeat(1 << 20))).await;
    assert_eq!(records[0].attempt_count(), 100_000);
    assert_eq!(records[0].failures().last().unwrap().attempt(), 100_000);
    assert!(serde_json::to_string(&records[0]).unwrap().len() < 6000);
}

#[test]
fn a_name_a_key_and_a_tag_of_any_length_are_cut_short() {
    let long = "x\n".repeat(1 << 19);
    let (_, records) = observe_blocking(|| {
        let mut retrier = Retrier::new(long.clone(), Effect::Effectful).key(&long);
        retrier.failed_as(&Verdict::unknown().with_tag(long.clone()), &long)
    });
    let written = serde_json::to_string(&records[0]).unwrap();
    assert!(written.len() < 2000 && !written.contains("\\n"), "{written}");
}

#[tokio::test(start_paused = true)]
async fn observers_nest_and_see_only_their_own_calls_in_order_of_ending() {
    let scripts = [down(), Script::new([lost()]), Script::new([]), down()];
    let calls = async {
        let (_, (_, inner), _) =
            tokio::join!(read(&scripts[0]), observe(read(&scripts[1])), read(&scripts[2]));
        inner
    };
    let ((inner, outer), _) = tokio::join!(observe(calls), read(&scripts[3]));
    assert_eq!((outcomes(&inner), outcomes(&outer)), (vec![Recovered], vec![Recovered, Exhausted]));
}

#[tokio::test(start_paused = true)]
async fn explain_adds_the_last_failed_calls_record() {
    let calls = async {
        let failed = read(&down()).await;
        read(&Script::new([lost()])).await.and(failed)
    };
    let error = explain(calls).await.unwrap_err();
    assert_eq!((error.record().unwrap().outcome(), error.in_doubt()), (Exhausted, false));
    assert_eq!(error.source().unwrap().to_string(), "attempt 3 failed");
    assert_eq!(error.into_inner().attempt(), 3);
    assert_eq!(explain(async { down().call() }).await.unwrap_err().record(), None);
}

#[tokio::test(start_paused = true)]
async fn an_explained_error_passes_to_anyhow_with_its_verdict_and_shows_once() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("saving")]
    struct Saving(#[source] io::Error);

    async fn chain<E>(error: E) -> (String, Option<String>)
    where
        E: std::fmt::Debug + std::fmt::Display + Send + Sync + 'static,
    {
        let work = async { read(&down()).await.map_err(|_| error) };
        let error = async { anyhow::Ok(explain(work).await?) }.await.unwrap_err();
        let shown = format!("{error:#}");
        let rest =
            shown.strip_prefix("effects::observing::read stopped after 3 attempts (exhausted): ");
        (rest.unwrap().to_owned(), error.classify().tag().map(str::to_owned))
    }
    let reset = || io::Error::new(io::ErrorKind::ConnectionReset, "reset");
    let known = |text: &str| (text.to_owned(), Some("io_connection_reset".to_owned()));
    assert_eq!(chain(reset()).await, known("reset"));
    assert_eq!(chain(Saving(reset())).await, known("saving: reset"));
    assert_eq!(chain(anyhow::Error::from(reset()).context("saving")).await, known("saving: reset"));
    assert_eq!(chain(Box::<dyn Error + Send + Sync>::from(reset())).await, known("reset"));
    assert_eq!(chain("no error at all").await, ("no error at all".to_owned(), None));
    let unregistered = async { anyhow::Ok(explain(read(&down())).await?) }.await.unwrap_err();
    assert_eq!(unregistered.classify(), lost());

    let error = explain(async { Err::<(), _>(Saving(reset())) }).await.unwrap_err();
    assert!(error.source().unwrap().is::<Saving>());
    assert_eq!(format!("{error:#}"), "the work failed: saving");
}

#[tokio::test(start_paused = true)]
async fn no_wait_skips_and_records_only_the_waits_inside_it() {
    let (skipping, beside, start) = (down(), down(), Instant::now());
    let (ending, _) = tokio::join!(Ending::of(no_wait(read(&skipping))), read(&beside));
    let record = ending.after(3, 0).record;
    let waits: Vec<_> = record.failures().iter().map(|failure| failure.waited()).collect();
    assert_eq!((waits, start.elapsed()), (vec![secs(1), secs(2), secs(0)], secs(3)));
}

#[tokio::test(start_paused = true)]
async fn skipped_waits_count_against_time_limits() {
    #[retry(transient = 99, jitter = "none", retry_for = "5s", effect = "pure")]
    async fn brief(script: &Script) -> Reply {
        script.call()
    }
    Ending::of(no_wait(brief(&down()))).await.by_attempt(3, OutOfTime).after(3, 0);
}
