//! Work that `in_this_attempt` keeps inside, and what a record says of the effects there.

use std::{future::pending, sync::Arc, thread};

use retry_runtime::{
    Outcome::*, Record, in_this_attempt, in_this_attempt_blocking, observe, retry, testing::no_wait,
};
use tokio::time::{Instant, sleep};

use crate::{
    script::{Reply, Script},
    support::{Ending, down, lost, outcomes, secs},
};

#[retry(name = "send", key = key, effect = "effectful")]
fn send(script: &Script, key: Option<u32>) -> Reply {
    script.send(format!("{key:?}"))
}

#[retry(effect = "pure")]
async fn read(script: Arc<Script>) -> Reply {
    script.call()
}

#[retry(effect = "idempotent")]
async fn order(body: &impl AsyncFn() -> Reply) -> Reply {
    body().await
}

fn fail() -> Reply {
    down().call()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_effect_on_another_task_or_thread_stops_every_call_around_it() {
    for way in 0..3 {
        let script = Arc::new(Script::new([]));
        let body = async || {
            let own = Arc::clone(&script);
            let work = move || send(&own, None);
            match way {
                0 => tokio::spawn(in_this_attempt(async move { work() })).await.unwrap(),
                1 => tokio::task::spawn_blocking(in_this_attempt_blocking(work)).await.unwrap(),
                _ => thread::spawn(in_this_attempt_blocking(work)).join().unwrap(),
            }
        };
        let above = async || order(&body).await.and(fail());
        Ending::of(order(&above)).await.by_attempt(1, NestedEffect).in_doubt();
        assert_eq!(script.calls(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn work_counts_as_running_from_its_wrapping_until_its_end_or_drop() {
    let kept = std::cell::RefCell::new(Vec::new());
    let body = async || {
        kept.borrow_mut().push(in_this_attempt(pending::<()>()));
        fail()
    };
    Ending::of(order(&body)).await.by_attempt(1, NestedEffect).in_doubt();

    let own = Script::new([lost()]);
    let body = async || {
        drop((in_this_attempt(pending::<()>()), in_this_attempt_blocking(|| ())));
        let mut finished = Box::pin(in_this_attempt(async {}));
        finished.as_mut().await;
        std::mem::forget(finished);
        own.call()
    };
    assert_eq!(order(&body).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_begins_after_its_caller_has_failed_is_filed_by_itself() {
    for fails in [true, false] {
        let body = async || {
            tokio::spawn(in_this_attempt(async { send(&Script::new([]), Some(7)) }));
            if fails { fail() } else { Ok(0) }
        };
        let (_, records) = observe(async { (order(&body).await, sleep(secs(1)).await) }).await;
        let filed: Vec<_> =
            records.iter().map(|it| (it.idempotency_key(), it.in_doubt())).collect();
        assert_eq!(filed, if fails { vec![(None, true), (Some("7"), true)] } else { vec![] });
    }
}

#[tokio::test(start_paused = true)]
async fn observers_no_wait_and_the_adding_of_attempts_reach_it() {
    let (script, start) = (Arc::new(down()), Instant::now());
    let body = async || tokio::spawn(in_this_attempt(read(script.clone()))).await.unwrap();
    let (_, records) = observe(no_wait(order(&body))).await;
    assert_eq!((script.calls(), records.len(), start.elapsed()), (7, 5, secs(0)));
}

#[tokio::test(start_paused = true)]
async fn work_that_is_awaited_in_place_is_observed_once() {
    let (_, records) = observe(order(&async || in_this_attempt(read(down().into())).await)).await;
    assert_eq!(outcomes(&records), [Exhausted, Nested]);
    assert_eq!(in_this_attempt(async { 7 }).await, 7, "outside any attempt it changes nothing");
}

#[tokio::test(start_paused = true)]
async fn a_record_names_the_first_inner_effects_and_counts_them_all() {
    #[retry(transient = 0, key = id, effect = "idempotent")]
    fn pay_all(id: &str, payments: u32) -> Reply {
        (0..payments).try_for_each(|key| send(&Script::new([]), Some(key)).map(drop))?;
        fail()
    }
    for (payments, named) in [(2, 2), (10_050, 32)] {
        let record = Ending::of(async { pay_all("payroll", payments) }).await.in_doubt().record;
        assert_eq!(record.idempotency_key(), Some("payroll"));
        assert_eq!(record.inner_effects().next(), Some(("send", Some("0"))));
        assert_eq!(
            (record.inner_effects().len(), record.inner_effect_count()),
            (named, payments.into())
        );
        let written = serde_json::to_string(&record).unwrap();
        assert_eq!(serde_json::from_str::<Record>(&written).unwrap(), record);
    }
}

#[tokio::test(start_paused = true)]
async fn an_effect_with_no_key_does_not_borrow_one() {
    #[retry(effect = "at_most_once")]
    async fn unkeyed() -> Reply {
        send(&Script::new([]), Some(7)).and(fail())
    }
    let record = Ending::of(unkeyed()).await.in_doubt().record;
    assert_eq!((record.idempotency_key(), record.inner_effects().len()), (None, 1));
}

#[test]
fn the_tasks_of_a_runtime_that_a_blocking_body_owns_leave_nothing_behind() {
    #[retry(effect = "idempotent")]
    fn job() -> Reply {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let task =
            |key| runtime.block_on(runtime.spawn(async move { send(&Script::new([]), Some(key)) }));
        let left = allocation_counter::measure(|| (0..1000).for_each(|key| drop(task(key))));
        Ok(left.bytes_current.try_into().unwrap())
    }
    assert!(job().unwrap() < 10_000);
}

#[tokio::test(start_paused = true)]
async fn work_that_is_wrapped_at_every_level_of_a_recursion_ends() {
    #[retry(effect = "pure")]
    async fn walk(depth: usize) -> Reply {
        if depth == 0 { Ok(0) } else { Ok(1 + Box::pin(in_this_attempt(walk(depth - 1))).await?) }
    }
    assert_eq!(walk(40).await, Ok(40));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_while_its_work_runs_on_is_in_doubt() {
    let kept = std::cell::RefCell::new(Vec::new());
    let body = async || {
        kept.borrow_mut().push(in_this_attempt(pending::<()>()));
        pending().await
    };
    let (_, records) = observe(tokio::time::timeout(secs(1), order(&body))).await;
    assert!(matches!(&records[..], [only] if only.outcome() == Dropped && only.in_doubt()));
}
