//! However a failure travels up through layers of retries, their attempts add and it is filed once.

use retry_runtime::{
    Effect, Outcome::*, Retrier, Verdict, explain, observe, observe_blocking, retry,
    testing::no_wait_blocking,
};
use tokio::task::yield_now;

use crate::{
    script::{Error, Reply, Script, ms},
    support::{down, lost, outcomes, refused, reviewed, secs, slowly},
};

macro_rules! layers {
    ($($name:ident($($option:tt)*),)*) => {$(
        #[retry(jitter = "none", $($option)*)]
        async fn $name(body: &impl AsyncFn() -> Reply) -> Reply {
            body().await
        }
    )*};
}
layers! {
    outer(effect = "idempotent"),
    middle(effect = "idempotent"),
    inner(effect = "pure"),
    hasty_outer(timeout = "30s", effect = "pure"),
    hasty_middle(timeout = "6s", effect = "pure"),
    hasty_inner(timeout = "1s", effect = "pure"),
}

#[retry(transient = 3, key = key, effect = "effectful")]
async fn charge(script: &Script, key: &str) -> Reply {
    script.send(key)
}

fn mapped(reply: Reply, tag: &'static str) -> Reply {
    reply.map_err(|_| Error::Attempt(0, Verdict::transient().with_tag(tag)))
}

async fn request(script: &Script) -> Reply {
    yield_now().await;
    script.call()
}

#[tokio::test(start_paused = true)]
async fn a_failure_passed_straight_up_is_retried_and_filed_once() {
    for (verdict, requests) in [(lost(), 4), (Verdict::deterministic(), 1), (Verdict::unknown(), 1)]
    {
        let script = Script::new(vec![verdict; 99]);
        let lowest = async || inner(&async || request(&script).await).await;
        let (_, records) = observe(outer(&async || middle(&lowest).await)).await;
        assert_eq!((script.calls(), records.len(), reviewed(&records)), (requests, 3, 1));
        assert!(records[0].needs_review());
    }
}

#[tokio::test(start_paused = true)]
async fn layers_that_map_their_errors_add() {
    let script = down();
    let lowest = async || mapped(inner(&async || request(&script).await).await, "store");
    let (_, records) = observe(outer(&async || mapped(middle(&lowest).await, "order"))).await;
    assert_eq!((script.calls(), reviewed(&records)), (10, 3));
}

#[test]
fn blocking_layers_that_map_their_errors_add() {
    #[retry(key = depth, effect = "pure")]
    fn layers(script: &Script, depth: usize) -> Reply {
        if depth == 0 {
            script.call()
        } else {
            mapped(layers(script, depth - 1), ["a", "b"][depth - 1])
        }
    }
    let script = down();
    let (_, records) = observe_blocking(|| no_wait_blocking(|| layers(&script, 2)));
    assert_eq!((script.calls(), reviewed(&records)), (10, 3));
}

#[tokio::test(start_paused = true)]
async fn an_effect_in_doubt_is_filed_once_and_explained_every_time() {
    let script = down();
    let lowest = async || {
        let error = explain(charge(&script, "k")).await.unwrap_err();
        assert!(error.in_doubt());
        mapped(Err(error.into_inner()), "pay")
    };
    let (_, records) = observe(outer(&async || mapped(middle(&lowest).await, "order"))).await;
    assert_eq!((script.calls(), reviewed(&records)), (10, 3));
    assert!(records.iter().all(|record| record.needs_review() || !record.in_doubt()));
}

#[tokio::test(start_paused = true)]
async fn a_doubt_is_filed_even_if_a_refusal_was_before() {
    let script = Script::new([vec![refused(); 4], vec![lost(); 9]].concat());
    let (_, records) = observe(outer(&async || mapped(charge(&script, "k").await, "pay"))).await;
    assert_eq!(records.iter().filter(|record| record.in_doubt()).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn new_work_keeps_its_retries_and_its_review() {
    let (attempts, dead) = (Script::new([refused()]), down());
    let body = async || {
        for _ in 0..1 + 4 * attempts.calls() {
            let _ = inner(&async || dead.call()).await;
        }
        attempts.call()
    };
    // Only one call gave up in the first attempt, so only one of the second's five can be its repeat.
    assert_eq!((reviewed(&observe(outer(&body)).await.1), dead.calls()), (1 + 4, 4 + 1 + 16));
}

#[tokio::test(start_paused = true)]
async fn every_call_that_gave_up_is_held_back() {
    let (attempts, dead) = (Script::new([refused()]), down());
    let body = async || {
        for _ in 0..3 {
            let _ = inner(&async || dead.call()).await;
        }
        attempts.call()
    };
    assert_eq!((outer(&body).await, dead.calls()), (Ok(2), 3 * 4 + 3));
}

#[tokio::test(start_paused = true)]
async fn a_give_up_of_another_class_uses_none_of_the_retries_of_a_call_that_is_cut_off() {
    let script = Script::new([vec![Verdict::deterministic()], vec![lost(); 4]].concat());
    let body = async || {
        let limit = ms(if script.calls() == 1 { 500 } else { 60_000 });
        let reply = tokio::time::timeout(limit, inner(&async || script.call())).await;
        mapped(reply.unwrap_or(Script::new([lost()]).call()), "step")
    };
    assert_eq!(observe(outer(&body)).await.1.pop().unwrap().attempt_count(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_failure_in_doubt_is_known_when_it_is_passed_up_in_place_of_the_last() {
    let script = Script::new([vec![lost()], vec![refused(); 9]].concat());
    let (_, records) = observe(outer(&async || charge(&script, "k").await)).await;
    assert_eq!((script.calls(), outcomes(&records)), (4, vec![Exhausted, Nested]));

    let by_hand = async || {
        let mut retrier = Retrier::new("charge", Effect::Effectful).key("k");
        _ = retrier.failed(&Error::Attempt(1, lost()));
        let last = Error::Attempt(2, refused());
        _ = retrier.failed(&last);
        Err(last)
    };
    assert_eq!(outcomes(&observe(outer(&by_hand)).await.1), [Exhausted, Nested]);
}

#[tokio::test(start_paused = true)]
async fn a_give_up_is_forgotten_in_an_attempt_that_runs_on() {
    let script = Script::new(vec![lost(); 5]);
    let body = async || {
        tokio::time::sleep(secs(3600)).await;
        mapped(inner(&async || script.call()).await, "refresh")
    };
    assert_eq!(observe(outer(&body)).await.1.pop().unwrap().attempt_count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_cut_off_keeps_the_retries_that_it_did_not_use() {
    for (cut_after, requests) in [(500, 1 + 4), (1500, 2 + 3), (3500, 3 + 2)] {
        let script = down();
        let body = async || {
            let limit = ms(if script.calls() == 0 { cut_after } else { 60_000 });
            let reply = tokio::time::timeout(limit, inner(&async || script.call())).await;
            reply.map_or(Script::new([refused()]).call(), |_| Ok(0))
        };
        assert_eq!((outer(&body).await, script.calls()), (Ok(0), requests));
    }
}

#[tokio::test(start_paused = true)]
async fn layers_whose_timeouts_cut_each_other_off_add() {
    let script = down();
    let lowest = async || hasty_inner(&async || slowly(&script, &[99; 99]).await).await;
    let (_, records) = observe(hasty_outer(&async || hasty_middle(&lowest).await)).await;
    assert!(script.calls() <= 10 && (1..=3).contains(&reviewed(&records)), "{records:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_bodys_own_failure_is_retried_and_reviewed_though_it_looks_like_an_inner_one() {
    for (failures, ending) in [(2, (Recovered, false)), (9, (Exhausted, true))] {
        let (cache, own) = (down(), Script::new(vec![lost(); failures]));
        let body = async || {
            let _ = inner(&async || cache.call()).await;
            request(&own).await
        };
        let record = observe(outer(&body)).await.1.pop().unwrap();
        assert_eq!((record.outcome(), record.needs_review()), ending);
        assert_eq!(cache.calls(), 4 + own.calls() - 1);
    }
}

#[test]
fn a_blocking_body_tells_its_own_failure_by_its_message() {
    #[retry(effect = "pure")]
    fn look_up(script: &Script) -> anyhow::Result<usize> {
        script
            .call()
            .map_err(|error| std::io::Error::new(std::io::ErrorKind::TimedOut, error).into())
    }
    #[retry(effect = "pure")]
    fn read(cache: &Script, passes_up: bool) -> anyhow::Result<usize> {
        match look_up(cache) {
            Err(error) if passes_up => Err(error.context("reading")),
            _ => Err(std::io::Error::new(std::io::ErrorKind::TimedOut, "its own").into()),
        }
    }
    for (passes_up, outcome) in [(true, Nested), (false, Exhausted)] {
        let (_, records) = observe_blocking(|| no_wait_blocking(|| read(&down(), passes_up)));
        assert_eq!(outcomes(&records).last(), Some(&outcome));
    }
}

#[test]
fn a_blocking_body_that_has_waited_since_has_a_failure_of_its_own() {
    #[retry(transient = 1, key = depth, effect = "pure")]
    fn connect(depth: u8) -> std::io::Result<()> {
        if depth > 0 && connect(0).is_err() {
            std::thread::sleep(ms(60));
        }
        Err(std::io::ErrorKind::ConnectionRefused.into())
    }
    let (_, records) = observe_blocking(|| no_wait_blocking(|| connect(1)));
    assert_eq!(outcomes(&records).last(), Some(&Exhausted));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_failure_of_the_bodys_own_is_not_taken_for_an_inner_one() {
    let body = async || {
        let _ = inner(&async || Script::new([Verdict::unknown()]).call()).await;
        Err(Error::Attempt(7, Verdict::unknown()))
    };
    assert_eq!(reviewed(&observe(outer(&body)).await.1), 2);
}

#[tokio::test(start_paused = true)]
async fn a_function_gets_its_retries_back_once_it_succeeds() {
    let (first, second) = (Script::new(vec![lost(); 4]), Script::new(vec![lost(); 3]));
    let body = async || {
        mapped(inner(&async || first.call()).await, "first")?;
        inner(&async || second.call()).await
    };
    let (reply, records) = observe(outer(&body)).await;
    assert_eq!((reply, records.last().unwrap().attempt_count()), (Ok(4), 2));
}

#[tokio::test(start_paused = true)]
async fn a_function_that_gave_up_keeps_its_repairs_and_its_other_keys_their_retries() {
    #[retry(repairable = 1, key = id, effect = "pure")]
    async fn ask(script: &Script, id: u8) -> Reply {
        let _ = feedback!();
        script.call()
    }
    let model = Script::new([vec![lost(); 4], vec![Verdict::repairable("again")]].concat());
    assert_eq!(outer(&async || mapped(ask(&model, 1).await, "asking")).await, Ok(6));

    let (dead, own, flaky) = (down(), Script::new([refused()]), Script::new(vec![lost(); 3]));
    let body = async || {
        let _ = ask(&dead, 1).await;
        own.call()?;
        ask(&flaky, 2).await
    };
    assert_eq!((outer(&body).await, own.calls()), (Ok(4), 2));
}

#[tokio::test(start_paused = true)]
async fn a_failure_of_a_new_kind_is_filed_in_a_later_attempt() {
    let forbidden = Verdict::deterministic().with_tag("http_403");
    let script =
        Script::new([Verdict::deterministic().with_tag("http_404"), forbidden.clone(), forbidden]);
    let own = Script::new([lost(), lost()]);
    let body = async || inner(&async || script.call()).await.or_else(|_| own.call());
    let (_, records) = observe(outer(&body)).await;
    let filed: Vec<_> = records.iter().map(|record| record.needs_review()).collect();
    assert_eq!(filed, [true, true, false, false]);
}
