//! An attempt is not retried once an effect inside it may have applied.

use std::{cell::RefCell, panic::AssertUnwindSafe};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use retry_runtime::{
    Decision, Effect, IdempotencyKey, Interrupted, Outcome, Outcome::*, Retrier, explain, observe,
    retry,
};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{
    script::{Reply, Script},
    support::{Ending, down, lost, outcomes, refused, secs, slowly},
};

#[retry(transient = 0, effect = "effectful")]
async fn charge(script: &Script, idempotency_key: Option<&str>) -> Reply {
    let _ = idempotency_key;
    slowly(script, &[5, 5, 5]).await
}

#[retry(transient = 1, nested = "retry", effect = "pure")]
async fn pure(body: &impl AsyncFn() -> Reply) -> Reply {
    body().await
}

#[retry(transient = 1, effect = "idempotent")]
async fn idempotent(body: &impl AsyncFn() -> Reply) -> Reply {
    body().await
}

fn fail() -> Reply {
    Script::new([refused()]).call()
}

/// How the outermost call ended, and how many requests `script` had.
async fn ending(script: &Script, call: impl Future<Output = Reply>) -> (Outcome, usize) {
    let record = observe(call).await.1.pop().unwrap();
    assert_eq!(record.in_doubt(), record.outcome() == NestedEffect);
    (record.outcome(), script.calls())
}

#[tokio::test(start_paused = true)]
async fn a_wrong_pure_label_cannot_charge_twice() {
    for key in [None, Some("k")] {
        for script in [Script::new([]), down()] {
            let body = async || charge(&script, key).await.and(fail());
            assert_eq!(ending(&script, pure(&body)).await, (NestedEffect, 1));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_outer_call_that_is_not_pure_repeats_only_an_effect_with_a_key() {
    for (key, expected) in
        [(Some("k"), (Exhausted, 2)), (None, (NestedEffect, 1)), (Some(" "), (NestedEffect, 1))]
    {
        let script = Script::new([]);
        let body = async || charge(&script, key).await.and(fail());
        let record = Ending::of(idempotent(&body)).await.in_doubt().record;
        assert_eq!((record.outcome(), script.calls()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_does_not_hide_a_charge_under_a_wrong_label() {
    #[retry(cancel = token, effect = "pure")]
    async fn buy(script: &Script, token: &CancellationToken) -> Reply {
        charge(script, None).await?;
        token.cancel();
        std::future::pending().await
    }
    let ending = Ending::of(buy(&Script::new([]), &CancellationToken::new())).await;
    ending.interrupted(Interrupted::Cancelled, Cancelled).in_doubt();
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_was_refused_may_be_tried_again() {
    let script = Script::new([refused()]);
    assert_eq!(ending(&script, pure(&async || charge(&script, None).await)).await, (Recovered, 2));
}

#[tokio::test(start_paused = true)]
async fn an_effect_counts_through_a_layer_that_succeeded() {
    let script = Script::new([]);
    let body = async || idempotent(&async || charge(&script, Some("k")).await).await.and(fail());
    assert_eq!(ending(&script, pure(&body)).await, (NestedEffect, 1));
}

#[tokio::test(start_paused = true)]
async fn an_effect_beside_a_call_does_not_stop_it() {
    let (script, own) = (Script::new([]), Script::new([lost()]));
    let body = async || slowly(&own, &[9]).await;
    assert_eq!(tokio::join!(pure(&body), charge(&script, None)), (Ok(2), Ok(1)));
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_is_cut_off_may_have_applied() {
    #[retry(transient = 1, timeout = "1s", effect = "idempotent")]
    async fn hasty(script: &Script, key: Option<&str>) -> Reply {
        charge(script, key).await
    }
    for (key, expected) in [(None, (NestedEffect, 1)), (Some("k"), (Exhausted, 2))] {
        let script = Script::new([]);
        assert_eq!(ending(&script, hasty(&script, key)).await, expected);
        let script = Script::new([]);
        let body = async || timeout(secs(1), charge(&script, key)).await.unwrap_or(fail());
        assert_eq!(ending(&script, idempotent(&body)).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_around_a_retriers_watch_does_not_hide_the_effect() {
    for (key, stops) in [(None, true), (Some("k"), false)] {
        let mut retrier = Retrier::new("by hand", Effect::Idempotent);
        assert!(timeout(secs(1), retrier.watch(charge(&down(), key))).await.is_err());
        assert_eq!(retrier.failed(&Interrupted::Timeout) == Decision::Stop(NestedEffect), stops);
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_retriers_watch_does_not_hide_the_effect() {
    let mut retrier = Retrier::new("by hand", Effect::Pure);
    let attempt = retrier.watch(async {
        Retrier::new("send", Effect::AtMostOnce).succeeded();
        panic!("after the effect")
    });
    assert!(AssertUnwindSafe(attempt).catch_unwind().await.is_err());
    assert_eq!(retrier.failed_as(&lost(), &"it panicked"), Decision::Stop(NestedEffect));
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_outlives_its_attempt_is_not_begun_again() {
    let (script, refusing) = (Script::new([]), Script::new(vec![refused(); 9]));
    let running = RefCell::new(FuturesUnordered::new());
    let body = async || {
        running.borrow().push(charge(&script, None));
        assert!(running.borrow_mut().next().now_or_never().is_none());
        charge(&refusing, None).await
    };
    assert_eq!(ending(&script, pure(&body)).await, (NestedEffect, 1));
}

#[tokio::test(start_paused = true)]
async fn a_key_made_in_the_attempt_protects_nothing() {
    let script = Script::new([]);
    let body = async || charge(&script, Some(IdempotencyKey::random().as_str())).await.and(fail());
    assert_eq!(ending(&script, idempotent(&body)).await, (NestedEffect, 1));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_a_failed_call_changed_protects_nothing() {
    struct Till(u32);
    impl Till {
        #[retry(key = self.0, lend(self), effect = "effectful")]
        async fn ring(&mut self, script: &Script) -> Reply {
            self.0 += 1;
            script.send(self.0)
        }
        #[retry(lend(self), effect = "idempotent")]
        async fn sell(&mut self, script: &Script) -> Reply {
            self.ring(script).await.and(fail())
        }
    }
    let script = down();
    assert_eq!(ending(&script, Till(0).sell(&script)).await, (NestedEffect, 1));
}

#[tokio::test(start_paused = true)]
async fn commit_stops_the_calls_around_it() {
    #[retry(effect = "pure")]
    async fn stream(script: &Script) -> Reply {
        commit!();
        script.call()
    }
    for script in [down(), Script::new([])] {
        let body = async || stream(&script).await.and(fail());
        assert_eq!(ending(&script, pure(&body)).await, (Committed, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn explain_tells_of_doubt_at_any_depth() {
    let script = Script::new([lost(), refused()]);
    let body = async || charge(&script, Some("k")).await;
    let (result, records) = observe(explain(idempotent(&body))).await;
    assert_eq!(outcomes(&records), [Exhausted; 3]);
    let error = result.unwrap_err();
    assert_eq!((error.in_doubt(), error.record()), (true, records.last()));
    assert!(error.to_string().contains("in doubt"));
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_says_it_was_refused_is_in_doubt_if_something_inside_it_was_not() {
    #[retry(transient = 0, effect = "effectful")]
    async fn order(body: &impl AsyncFn() -> Reply) -> Reply {
        body().await.and(fail())
    }
    for (key, outcome) in [(Some("k"), Exhausted), (None, NestedEffect)] {
        let body = async || charge(&Script::new([]), key).await;
        Ending::of(order(&body)).await.by_attempt(1, outcome).in_doubt();
    }
    let stream = async || {
        Retrier::new("stream", Effect::Pure).commit();
        Ok(0)
    };
    Ending::of(order(&stream)).await.by_attempt(1, Committed).in_doubt();
    Ending::of(order(&async || Ok(0))).await.by_attempt(1, Exhausted).reviewed();
}
