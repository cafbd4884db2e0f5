//! An effect inside a call is neither repeated nor hidden, however the call ends.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    panic::AssertUnwindSafe,
    thread,
};

use futures::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use retry_runtime::{Effect, Outcome::*, Retrier, Verdict, explain, observe, retry};
use tokio::{task::LocalSet, time::timeout};
use uuid::Uuid;

use crate::{
    script::{Reply, Script},
    support::{Ending, lost, refused, reviewed, secs, slowly},
};

#[retry(transient = 0, name = "charge", key = key, effect = "effectful")]
async fn charge(script: &Script, key: &str) -> Reply {
    script.send(key)
}

#[retry(effect = "at_most_once")]
async fn send(script: &Script, seconds: u64) -> Reply {
    slowly(script, &[seconds]).await
}

#[retry(effect = "idempotent")]
async fn order(body: &impl AsyncFn() -> Reply) -> Reply {
    body().await
}

fn fail(verdict: Verdict) -> Reply {
    Script::new([verdict]).call()
}

#[tokio::test(start_paused = true)]
async fn a_call_that_fails_after_a_keyed_effect_is_in_doubt_and_names_the_key() {
    for verdict in
        [refused(), Verdict::deterministic().not_applied().expected(), Verdict::cancelled()]
    {
        let body = async || charge(&Script::new([]), "order-17").await.and(fail(verdict.clone()));
        let record = Ending::of(order(&body)).await.in_doubt().record;
        assert_eq!(record.idempotency_key(), Some("order-17"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_or_panics_after_a_keyed_effect_is_in_doubt_and_names_the_key() {
    for (ending, tag) in [(0, "dropped"), (1, "panic"), (2, "refused")] {
        let body = async || {
            charge(&Script::new([]), "order-17").await?;
            match ending {
                0 => pending().await,
                1 => panic!("after the charge"),
                _ => fail(refused().with_retry_after(secs(9))),
            }
        };
        let call = AssertUnwindSafe(timeout(secs(1), order(&body))).catch_unwind();
        let [record] = observe(call).await.1.try_into().unwrap();
        assert_eq!((record.outcome(), record.in_doubt(), record.tag()), (Dropped, true, Some(tag)));
        assert_eq!(record.idempotency_key(), Some("order-17"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_does_not_hide_that_the_same_effect_succeeded_in_an_earlier_attempt() {
    let (attempt, in_doubt) = (Cell::new(0), Cell::new(false));
    let body = async || {
        attempt.update(|number| number + 1);
        let provider = Script::new((attempt.get() == 2).then(refused));
        match explain(charge(&provider, "k")).await {
            Ok(_) => fail(lost()),
            Err(error) => Ok(usize::from(in_doubt.replace(error.in_doubt()))),
        }
    };
    assert!(order(&body).await.is_ok() && in_doubt.get());
}

#[tokio::test(start_paused = true)]
async fn a_record_names_what_applied_before_what_may_have_and_leaves_out_what_was_refused() {
    #[retry(transient = 0, name = "send", effect = "at_most_once")]
    async fn send(script: Script, seconds: u64) -> Reply {
        slowly(&script, &[seconds]).await
    }
    let body = async || {
        _ = charge(&Script::new([lost()]), "a").await;
        _ = charge(&Script::new([refused()]), "b").await;
        // The refusal of one call says nothing of another with the same name.
        _ = tokio::join!(send(Script::new([refused()]), 1), send(Script::new([]), 2));
        fail(Verdict::unknown())
    };
    let record = observe(order(&body)).await.1.pop().unwrap();
    assert_eq!(record.inner_effects().collect::<Vec<_>>(), [("send", None), ("charge", Some("a"))]);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_no_doubt_because_a_like_call_succeeded_in_the_same_attempt() {
    let body = async || {
        send(&Script::new([]), 0).await?;
        send(&Script::new([Verdict::deterministic().not_applied()]), 0).await.or(Ok(0))
    };
    assert!(!observe(order(&body)).await.1[0].in_doubt());
}

#[tokio::test(start_paused = true)]
async fn a_key_from_a_random_id_in_the_body_is_sent_once() {
    struct Ulid;
    impl Ulid {
        fn new() -> Self {
            Self
        }
    }
    #[retry(effect = "idempotent")]
    async fn with_v4(script: &Script) -> Reply {
        charge(script, &Uuid::new_v4().to_string()).await.and(fail(lost()))
    }
    #[retry(effect = "idempotent")]
    async fn with_v7(script: &Script) -> Reply {
        let key = Uuid::now_v7().to_string();
        order(&async || charge(script, &key).await).await
    }
    #[retry(base_delay = "0s", effect = "idempotent")]
    fn with_ulid(script: &Script) -> Reply {
        let _ = Ulid::new();
        charge(script, "01H").now_or_never().unwrap().and(fail(lost()))
    }
    let scripts = [(); 3].map(|()| Script::new([]));
    Ending::of(with_v4(&scripts[0])).await.by_attempt(1, NestedEffect).in_doubt();
    let above = async || with_v7(&scripts[1]).await.and(fail(lost()));
    Ending::of(order(&above)).await.by_attempt(1, NestedEffect).in_doubt();
    Ending::of(async { with_ulid(&scripts[2]) }).await.by_attempt(1, NestedEffect).in_doubt();
    assert_eq!(scripts.each_ref().map(Script::calls), [1; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_random_id_that_cannot_be_the_key_stops_nothing() {
    #[retry(key = key, effect = "effectful")]
    async fn traced(script: &Script, key: &str) -> Reply {
        script.send(format!("{key} {}", Uuid::new_v4()))
    }
    #[retry(key = key, effect = "idempotent")]
    async fn with_own_key(own: &Script, key: &str) -> Reply {
        let _trace = Uuid::new_v4();
        charge(&Script::new([]), key).await.and(own.call())
    }
    #[retry(effect = "idempotent")]
    async fn made_above(own: &Script) -> Reply {
        let key = Uuid::new_v4().to_string();
        order(&async || charge(&Script::new([]), &key).await.and(own.call())).await
    }
    let own = Script::new([lost()]);
    assert_eq!(order(&async || traced(&Script::new([]), "k").await.and(own.call())).await, Ok(2));
    assert_eq!(with_own_key(&Script::new([lost()]), "k").await, Ok(2));
    assert_eq!(made_above(&Script::new([lost()])).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_changes_for_a_hidden_reason_is_reviewed_even_after_a_success() {
    let cases: [(&[&[&str]], bool); 4] = [
        (&[&["a"], &["b"], &["c"]], true),
        (&[&["a", "b"], &["a", "c"]], true),
        (&[&["a"], &["b"], &["b", "a", "c"]], false),
        (&[&["a"], &[]], false),
    ];
    for (attempts, needs_review) in cases {
        let own = Script::new(vec![lost(); attempts.len() - 1]);
        let body = async || {
            for key in attempts[own.calls()] {
                charge(&Script::new([]), key).await?;
            }
            own.call()
        };
        let (reply, records) = observe(order(&body)).await;
        assert_eq!((reply, reviewed(&records)), (Ok(attempts.len()), needs_review.into()));
        assert_eq!(records[0].tag() == Some("key_changed"), needs_review);
    }
}

type Pool<'a> = RefCell<FuturesUnordered<LocalBoxFuture<'a, Reply>>>;

async fn drive(pool: &Pool<'_>) {
    let mut busy = pool.take();
    let _ = tokio::task::coop::unconstrained(timeout(secs(1), busy.by_ref().count())).await;
    *pool.borrow_mut() = busy;
}

#[tokio::test(start_paused = true)]
async fn an_effect_left_running_under_a_retrier_is_sent_once() {
    let (script, pool) = (Script::new([]), Pool::default());
    let body = async || {
        let by_hand = async {
            let retrier = Retrier::new("send", Effect::AtMostOnce);
            slowly(&script, &[99; 9]).await.inspect(|_| retrier.succeeded())
        };
        pool.borrow().push(by_hand.boxed_local());
        drive(&pool).await;
        fail(lost())
    };
    Ending::of(order(&body)).await.by_attempt(1, NestedEffect).in_doubt();
    assert_eq!(script.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_effect_left_running_among_forty_thousand_is_sent_once() {
    let scripts: Vec<_> = (0..40_000).map(|_| Script::new([])).collect();
    let pool = Pool::default();
    let body = async || {
        pool.borrow_mut().extend(scripts.iter().map(|script| send(script, 99).boxed_local()));
        drive(&pool).await;
        fail(lost())
    };
    Ending::of(order(&body)).await.by_attempt(1, NestedEffect);
    assert!(scripts.iter().all(|script| script.calls() == 1));
}

#[tokio::test(start_paused = true)]
async fn an_effect_left_running_is_sent_once_though_an_older_one_ends_meanwhile() {
    #[retry(transient = 0, effect = "at_most_once")]
    async fn older(script: &Script) -> Reply {
        tokio::time::sleep(crate::script::ms(1500)).await;
        script.call()
    }
    let (script, refusing, pool) = (Script::new([]), Script::new([refused()]), Pool::default());
    pool.borrow().push(older(&refusing).boxed_local());
    drive(&pool).await;
    let body = async || {
        pool.borrow().push(send(&script, 99).boxed_local());
        drive(&pool).await;
        fail(lost())
    };
    assert!(order(&body).await.is_err());
    assert_eq!((refusing.calls(), script.calls()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn an_older_effect_that_succeeds_inside_an_attempt_is_inside_it() {
    for begins_in_a_call in [false, true] {
        let (script, pool) = (Script::new([]), Pool::default());
        pool.borrow().push(send(&script, 2).boxed_local());
        let begin = async || Ok(drive(&pool).map(|()| 0).await);
        if begins_in_a_call { order(&begin).await } else { begin().await }.unwrap();
        let body = async || {
            drive(&pool).await;
            fail(lost())
        };
        Ending::of(order(&body)).await.by_attempt(1, NestedEffect).in_doubt();
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_on_a_scoped_thread_stops_the_calls_around_it() {
    #[retry(effect = "pure")]
    fn stream(script: &Script) -> Reply {
        thread::scope(|scope| scope.spawn(|| commit!()).join().unwrap());
        script.call()
    }
    let script = Script::new([]);
    Ending::of(order(&async || stream(&script).and(fail(lost())))).await.by_attempt(1, Committed);
    assert_eq!(script.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_the_body_drives_is_outside_and_a_future_that_it_blocks_on_is_inside() {
    let (tasks, own) = (LocalSet::new(), Script::new([lost()]));
    let beside = tasks.spawn_local(async { send(&Script::new([]), 1).await });
    let body = async || tasks.run_until(slowly(&own, &[5])).await;
    assert_eq!((order(&body).await, beside.await.unwrap()), (Ok(2), Ok(1)));

    let body = async || futures::executor::block_on(send(&Script::new([]), 0)).and(fail(lost()));
    Ending::of(order(&body)).await.by_attempt(1, NestedEffect);
}
