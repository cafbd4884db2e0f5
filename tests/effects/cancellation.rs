//! The `cancel` token.

use std::sync::{Arc, Mutex};

use retry_runtime::{
    Interrupted,
    Outcome::{Cancelled, CircuitOpen},
    Upstream, retry,
};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{
    script::{Reply, Script},
    support::{Ending, down, lost, refused, secs, slowly},
};

#[retry(cancel = token, base_delay = "2s", jitter = "none", report = "first", effect = "idempotent")]
async fn put(script: &Script, delays: &[u64], token: CancellationToken) -> Reply {
    slowly(script, delays).await
}

#[retry(cancel = token, base_delay = "2s", jitter = "none", key = script.id, effect = "effectful")]
async fn charge(script: &Script, delays: &[u64], token: CancellationToken) -> Reply {
    slowly(script, delays).await
}

fn cancelled_after(seconds: u64) -> CancellationToken {
    let token = CancellationToken::new();
    let guard = token.clone().drop_guard();
    tokio::spawn(async move {
        sleep(secs(seconds)).await;
        drop(guard);
    });
    token
}

fn cancelled(ending: Ending) -> Ending {
    ending.interrupted(Interrupted::Cancelled, Cancelled).unreviewed()
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_makes_no_attempt() {
    let (script, token) = (down(), CancellationToken::new());
    token.cancel();
    cancelled(Ending::of(put(&script, &[], token.clone())).await).after(0, 0);
    cancelled(Ending::of(charge(&script, &[], token)).await).after(0, 0);
    assert_eq!(script.calls(), 0);
}

#[tokio::test(start_paused = true)]
async fn cancellation_ends_a_wait_at_once() {
    cancelled(Ending::of(put(&down(), &[], cancelled_after(1))).await).after(1, 1);
    let script = Script::new([refused()]);
    cancelled(Ending::of(charge(&script, &[], cancelled_after(1))).await).after(1, 1);
}

#[tokio::test(start_paused = true)]
async fn cancellation_just_as_a_wait_ends_starts_no_attempt() {
    let (script, token) = (down(), CancellationToken::new());
    let mut call = Box::pin(put(&script, &[], token.clone()));
    assert!(futures::poll!(&mut call).is_pending());
    sleep(secs(2)).await;
    token.cancel();
    cancelled(Ending::of(call).await).after(1, 0);
}

#[tokio::test(start_paused = true)]
async fn cancellation_from_the_hook_starts_no_attempt_even_with_no_wait_to_end() {
    #[retry(cancel = token, base_delay = "0s", on_retry = |_, _| token.cancel(), effect = "pure")]
    async fn read(script: &Script, token: &CancellationToken) -> Reply {
        script.call()
    }
    cancelled(Ending::of(read(&down(), &CancellationToken::new())).await).after(1, 0);
}

#[tokio::test(start_paused = true)]
async fn cancellation_drops_a_repeatable_attempt() {
    cancelled(Ending::of(put(&down(), &[9], cancelled_after(1))).await).after(1, 1);
}

#[tokio::test(start_paused = true)]
async fn cancellation_lets_an_effect_finish() {
    assert_eq!(charge(&Script::new([]), &[9], cancelled_after(1)).await, Ok(1));
    let script = Script::new([refused()]);
    cancelled(Ending::of(charge(&script, &[9], cancelled_after(1))).await).after(1, 9);
}

#[tokio::test(start_paused = true)]
async fn doubt_comes_before_cancellation() {
    for (delay, took) in [(0, 1), (9, 9)] {
        let ending = Ending::of(charge(&Script::new([lost()]), &[delay], cancelled_after(1))).await;
        ending.by_attempt(1, Cancelled).after(1, took).in_doubt();
    }
}

#[tokio::test(start_paused = true)]
async fn other_tasks_run_between_retries_that_do_not_wait() {
    #[retry(transient = u32::MAX, base_delay = "0s", cancel = token, effect = "pure")]
    async fn spin(token: &CancellationToken) -> Reply {
        Script::transient(1).call()
    }
    let token = CancellationToken::new();
    let guard = token.clone().drop_guard();
    tokio::spawn(async { drop(guard) });
    cancelled(Ending::of(spin(&token)).await);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_is_never_cancelled_changes_nothing() {
    assert_eq!(put(&Script::transient(2), &[1], CancellationToken::new()).await, Ok(3));
    assert_eq!(charge(&Script::transient(1), &[1], CancellationToken::new()).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_comes_before_an_upstreams_refusal() {
    #[retry(transient = 0, cancel = token, upstream = upstream, effect = "pure")]
    async fn read(script: &Script, upstream: &Upstream, token: &CancellationToken) -> Reply {
        script.call()
    }
    let upstream = Upstream::builder("api").breaker(1, secs(60)).build();
    let (script, token) = (down(), CancellationToken::new());
    let call = async || Ending::of(read(&script, &upstream, &token)).await;
    call().await.after(1, 0);
    call().await.interrupted(Interrupted::CircuitOpen, CircuitOpen).after(0, 0);
    token.cancel();
    cancelled(call().await).after(0, 0);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_both_cancelled_and_late_ends_once() {
    #[retry(cancel = token, deadline = "5s", jitter = "none", effect = "pure")]
    async fn read(script: &Script, token: CancellationToken) -> Reply {
        script.call()
    }
    let script = down();
    let mut call = Box::pin(read(&script, cancelled_after(3)));
    assert!(futures::poll!(&mut call).is_pending());
    sleep(secs(6)).await;
    cancelled(Ending::of(call).await).after(1, 0);
}

#[tokio::test(start_paused = true)]
async fn a_token_behind_a_lock_leaves_it_free_and_still_cancels() {
    struct State {
        token: CancellationToken,
        upstream: Arc<Upstream>,
    }
    #[retry(
        cancel = state.lock().unwrap().token,
        upstream = state.lock().unwrap().upstream.clone(),
        effect = "pure"
    )]
    async fn stop(state: &Mutex<State>) -> Reply {
        state.try_lock().expect("the lock is free").token.cancel();
        std::future::pending().await
    }
    let upstream = Arc::new(Upstream::new("locked"));
    let state = Mutex::new(State { token: CancellationToken::new(), upstream });
    assert_eq!(stop(&state).await, Err(Interrupted::Cancelled.into()));
}
