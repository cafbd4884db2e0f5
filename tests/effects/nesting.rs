//! Layers of retries do not multiply, and do not touch their neighbours.

use futures::{StreamExt, future::join_all, stream::FuturesUnordered};
use retry_runtime::{
    Outcome::*,
    Policy, Record, Verdict, observe, observe_blocking, retry,
    testing::{no_wait, no_wait_blocking},
};
use tokio::{
    task::yield_now,
    time::{Instant, timeout},
};

use crate::{
    script::{Error, Reply, Script, hinted},
    support::{down, lost, outcomes, refused, secs, slowly},
};

#[retry(base_delay = "1ms", effect = "pure")]
async fn inner(script: &Script) -> Reply {
    yield_now().await;
    script.call()
}

#[retry(base_delay = "1ms", effect = "pure")]
async fn around(body: &(impl AsyncFn() -> Reply + Sync)) -> Reply {
    body().await
}

#[retry(base_delay = "1ms", effect = "pure")]
async fn middle(script: &Script) -> Reply {
    inner(script).await
}

#[retry(base_delay = "1ms", effect = "pure")]
async fn outer(script: &Script) -> Reply {
    middle(script).await
}

#[track_caller]
fn assert_filed_once(script: &Script, records: &[Record]) {
    assert_eq!((script.calls(), outcomes(records)), (4, vec![Exhausted, Nested, Nested]));
    assert_eq!(records.iter().map(Record::needs_review).collect::<Vec<_>>(), [true, false, false]);
}

async fn three_layers() {
    let script = down();
    assert_filed_once(&script, &observe(outer(&script)).await.1);
}

/// Fails just as the layers beside it do, for as long as they take to give up.
async fn neighbour() {
    #[retry(transient = 30, base_delay = "0s", effect = "pure")]
    async fn read(script: &Script) -> Reply {
        tokio::time::sleep(crate::script::ms(1)).await;
        script.call()
    }
    assert_eq!(read(&Script::new(vec![lost(); 30])).await, Ok(31));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn three_layers_send_four_requests_on_many_threads() {
    let tasks: Vec<_> =
        (0..200).flat_map(|_| [tokio::spawn(three_layers()), tokio::spawn(neighbour())]).collect();
    futures::future::try_join_all(tasks).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn calls_that_share_a_task_do_not_touch_each_other() {
    tokio::join!(three_layers(), neighbour(), three_layers());
    tokio::select! {
        () = async { loop { three_layers().await } } => {}
        () = neighbour() => {}
    }
    let either = async |n| if n % 2 == 0 { three_layers().await } else { neighbour().await };
    assert_eq!((0..50).map(either).collect::<FuturesUnordered<_>>().count().await, 50);
}

#[tokio::test(start_paused = true)]
async fn calls_that_an_attempt_joins_are_inside_it() {
    let scripts = [down(), down(), down()];
    let (_, records) = observe(around(&async || {
        let calls: FuturesUnordered<_> = scripts.iter().map(inner).collect();
        calls.collect::<Vec<_>>().await.remove(0)
    }))
    .await;
    assert_eq!(scripts.each_ref().map(Script::calls), [4; 3]);
    assert_eq!(outcomes(&records), [Exhausted, Exhausted, Exhausted, Nested]);
}

#[test]
fn blocking_layers_send_four_requests() {
    #[retry(effect = "pure")]
    fn layers(script: &Script, depth: u8) -> Reply {
        if depth == 1 { script.call() } else { layers(script, depth - 1) }
    }
    let script = down();
    assert_filed_once(&script, &observe_blocking(|| no_wait_blocking(|| layers(&script, 3))).1);
}

#[tokio::test(start_paused = true)]
async fn another_failure_than_the_inner_one_is_retried() {
    for own in [refused(), Verdict::transient()] {
        let script = down();
        let body = async || inner(&script).await.map_err(|_| Error::Attempt(0, own.clone()));
        assert!(around(&body).await.is_err());
        assert_eq!(script.calls(), 4 + 3);
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_call_that_recovered_or_never_retried_does_not_stop_the_outer() {
    #[retry(transient = 0, effect = "pure")]
    async fn once(script: &Script) -> Reply {
        script.call()
    }
    let script = Script::new([lost(), lost()]);
    assert_eq!(around(&async || once(&script).await).await, Ok(3));
    let own = Script::new([lost()]);
    let body = async || inner(&Script::new([lost()])).await.and_then(|_| own.call());
    assert_eq!(around(&body).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_hint_that_an_inner_call_returned_is_the_bodys_to_pass_on_or_ignore() {
    let own = Script::new([lost()]);
    let body = async || inner(&Script::new([hinted(secs(3600))])).await.or_else(|_| own.call());
    assert_eq!(around(&body).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_give_up_is_remembered_beside_later_ones_of_other_kinds() {
    #[retry(transient = 1, base_delay = "0s", effect = "pure")]
    fn at_once(script: &Script) -> Reply {
        script.call()
    }
    let refusing = || Script::new(vec![refused(); 9]);
    let script = down();
    assert!(around(&async || at_once(&script).and(at_once(&refusing()))).await.is_err());
    assert_eq!(script.calls(), 2);
}

#[tokio::test(start_paused = true)]
async fn repairs_do_not_multiply_either() {
    #[retry(repairable = 1, policy = Policy::new().repairable(repairs), effect = "pure")]
    async fn ask(repairs: u32, body: &impl AsyncFn() -> Reply) -> Reply {
        let _ = feedback!();
        body().await
    }
    for (inner_repairs, requests, outcome) in [(0, 3, RepairFailed), (1, 2, Nested)] {
        let script = Script::new(vec![Verdict::repairable("again"); 9]);
        let body = async || ask(inner_repairs, &async || script.call()).await;
        let record = observe(ask(2, &body)).await.1.pop().unwrap();
        assert_eq!((script.calls(), record.outcome()), (requests, outcome));
    }
}

#[tokio::test(start_paused = true)]
async fn an_outer_call_that_can_differ_retries_anyway() {
    #[retry(transient = 1, effect = "pure")]
    async fn fall_back(scripts: &[Script]) -> Reply {
        inner(&scripts[attempt!().number() as usize - 1]).await
    }
    #[retry(transient = 1, nested = "retry", effect = "pure")]
    async fn insist(script: &Script) -> Reply {
        inner(script).await
    }
    assert_eq!(fall_back(&[down(), Script::new([])]).await, Ok(1));
    assert_eq!(insist(&Script::new(vec![lost(); 7])).await, Ok(8));
}

#[tokio::test(start_paused = true)]
async fn a_hint_outlives_the_inner_call_that_a_timeout_cut_off() {
    #[retry(timeout = "5s", jitter = "none", effect = "pure")]
    async fn hasty(scripts: &[Script]) -> Reply {
        join_all(scripts.iter().map(inner)).await.remove(0)
    }
    #[retry(timeout = "5s", jitter = "none", effect = "pure")]
    async fn fall_back(scripts: &[Script]) -> Reply {
        inner(&scripts[attempt!().number() as usize - 1]).await
    }
    let told = |seconds| Script::new([hinted(secs(seconds))]);
    for hints in [[60, 30], [30, 60]] {
        let scripts = hints.map(told);
        assert_eq!(hasty(&scripts).await, Ok(2));
        assert_eq!(scripts.each_ref().map(Script::waits), [[secs(60)]; 2]);
    }

    let start = Instant::now();
    assert_eq!(fall_back(&[told(60), Script::new([])]).await, Ok(1));
    assert_eq!(start.elapsed(), secs(5 + 1), "an attempt that can differ owes the hint nothing");
}

#[tokio::test(start_paused = true)]
async fn a_crowd_of_other_calls_does_not_push_out_a_give_up() {
    #[retry(effect = "pure")]
    async fn other(script: &Script) -> Reply {
        script.call()
    }
    let script = down();
    let body = async || {
        let reply = inner(&script).await;
        for _ in 0..100 {
            let _ = timeout(secs(1), other(&Script::new([hinted(secs(60))]))).await;
        }
        reply
    };
    assert!(around(&body).await.is_err());
    assert_eq!(script.calls(), 4 + 3);
}

#[tokio::test(start_paused = true)]
async fn a_hint_that_no_wait_skipped_is_not_owed_again() {
    #[retry(effect = "pure")]
    async fn patient(script: &Script) -> Reply {
        slowly(script, &[0, 9]).await
    }
    #[retry(timeout = "5s", jitter = "none", effect = "pure")]
    async fn read(script: &Script) -> Reply {
        patient(script).await
    }
    let (_, records) = observe(no_wait(read(&Script::new([hinted(secs(60))])))).await;
    assert_eq!(records.last().unwrap().failures()[0].waited(), secs(1));
}

#[tokio::test(start_paused = true)]
async fn spawned_work_is_not_inside() {
    let body = async || tokio::spawn(async { inner(&down()).await }).await.unwrap();
    let (_, records) = observe(around(&body)).await;
    assert_eq!((outcomes(&records), records[0].attempt_count()), (vec![Exhausted], 4));
}

#[test]
fn successful_layers_allocate_nothing() {
    #[retry(key = id, effect = "effectful")]
    async fn charge(id: usize) -> Reply {
        Ok(id + around(&async || read()).await?)
    }
    #[retry(effect = "pure")]
    fn read() -> Reply {
        Ok(2)
    }
    let mut reply = None;
    let allocations =
        allocation_counter::measure(|| reply = futures::FutureExt::now_or_never(charge(1)));
    assert_eq!((reply, allocations.count_total), (Some(Ok(3)), 0));
}
