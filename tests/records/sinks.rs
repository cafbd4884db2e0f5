//! Sinks get every record, can hold a call back, and never change its result.

use std::{
    error::Error,
    io,
    panic::catch_unwind,
    sync::mpsc::{self, Receiver, Sender},
    thread,
};

use futures::{FutureExt, poll};
use retry_runtime::{
    Effect, Outcome, Record, Retrier, Verdict, observe, retry,
    review::{self, Receipt, Sink},
};

use crate::{
    script::{Reply, Script, ms},
    support::{Turn, assert_documented, charge},
};

/// Hands each record to the test, with its receipt.
struct Holding(Sender<(Record, Receipt)>);

impl Sink for Holding {
    fn accept(&self, record: &Record, receipt: Receipt) {
        self.0.send((record.clone(), receipt)).unwrap();
    }
}

fn hold(turn: &Turn) -> Receiver<(Record, Receipt)> {
    let (sender, held) = mpsc::channel();
    turn.add_sink(Holding(sender));
    held
}

fn broken() -> Script {
    Script::new([Verdict::unknown()])
}

#[retry(transient = 0, effect = "effectful")]
fn page(script: &Script) -> Reply {
    script.call()
}

#[tokio::test(start_paused = true)]
async fn every_sink_gets_every_record_until_it_is_removed() {
    let turn = Turn::take();
    let first = hold(&turn);
    let (sender, second) = mpsc::channel();
    let handle = review::set_sink(Holding(sender));
    // The receipts are still held, but a recovered call does not wait for them.
    charge(&Script::transient(1)).await.unwrap();
    handle.remove();
    charge(&Script::transient(1)).await.unwrap();
    let records: Vec<_> = first.try_iter().map(|(record, _)| record).collect();
    assert_eq!((records.len(), second.try_iter().count()), (2, 1));
    assert_eq!(records[0].failures()[0].took(), Some(ms(0)), "a sink has first attempts timed");
}

#[tokio::test(start_paused = true)]
async fn a_call_awaits_every_receipt_without_blocking_its_thread() {
    let turn = Turn::take();
    let (sinks, script) = ([hold(&turn), hold(&turn)], broken());
    let mut call = Box::pin(charge(&script));
    for held in &sinks {
        assert!(poll!(&mut call).is_pending());
        drop(held.try_recv().unwrap());
    }
    assert_eq!(call.now_or_never().unwrap().unwrap_err().attempt(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_call_dropped_while_it_awaits_a_receipt_is_not_filed_again() {
    let turn = Turn::take();
    let held = hold(&turn);
    assert_eq!(charge(&broken()).now_or_never(), None);
    assert_eq!(held.try_iter().count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_never_answers_lets_the_call_go_with_its_own_error() {
    let turn = Turn::take();
    let _held = hold(&turn);
    assert_eq!(charge(&broken()).await.unwrap_err().attempt(), 1);
    let event = turn.events().pop().unwrap();
    assert_eq!(event["target"], "retry::sink");
    assert_documented(&event);
}

/// Whether `work` waits for a sink that takes a moment to store its record.
fn waits_for_the_store(work: impl FnOnce()) -> bool {
    let turn = Turn::take();
    let (held, (store, stored)) = (hold(&turn), mpsc::channel());
    thread::spawn(move || {
        let (record, _receipt) = held.recv().unwrap();
        thread::sleep(ms(2));
        store.send(record).is_ok()
    });
    work();
    stored.try_recv().is_ok_and(|record| record.needs_review())
}

#[retry(effect = "pure")]
async fn not_send() -> Result<(), Box<dyn Error>> {
    Err("broken".into())
}

#[test]
fn calls_that_cannot_await_a_receipt_block_for_it() {
    #[retry(effect = "at_most_once")]
    fn explode() -> io::Result<()> {
        panic!("in mid-transfer")
    }
    // Their patience is short, and a busy machine may outlast it now and then.
    let eventually = |work: fn()| (0..20).any(|_| waits_for_the_store(work));
    assert!(waits_for_the_store(|| drop(page(&broken()))));
    assert!(eventually(|| drop(not_send().now_or_never())));
    assert!(eventually(|| drop(catch_unwind(explode))));
    assert!(eventually(|| drop(Retrier::new("abandoned", Effect::AtMostOnce))));
}

#[test]
fn an_error_that_is_not_send_does_not_wait_out_a_stuck_sink() {
    let turn = Turn::take();
    let held = hold(&turn);
    // At 100 ms each, these would take a quarter of an hour.
    for _ in 0..10_000 {
        assert_eq!(not_send().now_or_never().unwrap().unwrap_err().to_string(), "broken");
    }
    assert_eq!(held.try_iter().count(), 10_000);
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_panics_or_is_slow_changes_no_result_and_starves_no_other_sink() {
    let turn = Turn::take();
    turn.add_sink(|_: &Record| panic!("in a sink"));
    turn.add_sink(|_: &Record| thread::sleep(ms(5)));
    let (sender, seen) = mpsc::channel();
    turn.add_sink(move |record: &Record| sender.send(record.outcome()).unwrap());
    assert_eq!(charge(&Script::transient(1)).await, Ok(2));
    assert_eq!(charge(&broken()).await.unwrap_err().attempt(), 1);
    assert_documented(&turn.events().pop().unwrap());

    #[retry(effect = "at_most_once")]
    async fn explode() -> io::Result<()> {
        panic!("in mid-transfer")
    }
    let panic = tokio::spawn(explode()).await.unwrap_err().into_panic();
    assert_eq!(panic.downcast_ref(), Some(&"in mid-transfer"));
    let seen: Vec<_> = seen.try_iter().collect();
    assert_eq!(seen, [Outcome::Recovered, Outcome::Unknown, Outcome::Dropped]);
}

#[tokio::test(start_paused = true)]
async fn a_sinks_own_calls_are_not_inside_the_call_and_do_not_come_back_to_it() {
    #[retry(name = "outer", effect = "pure")]
    async fn outer(inner: &Script, own: &Script) -> Reply {
        let _ = charge(inner).await;
        own.call()
    }
    let turn = Turn::take();
    turn.add_sink(|_: &Record| drop(page(&broken())));
    let (sender, seen) = mpsc::channel();
    turn.add_sink(move |record: &Record| sender.send(record.function().to_owned()).unwrap());

    let declined = Script::new(vec![Verdict::deterministic().not_applied(); 2]);
    let (result, records) = observe(outer(&declined, &Script::transient(1))).await;
    assert_eq!(result, Ok(2));
    let observed: Vec<_> = records.iter().map(Record::function).collect();
    assert_eq!(observed, ["charge", "charge", "outer"]);
    assert_eq!(seen.try_iter().filter(|name| name.ends_with("page")).count(), 3);
}

#[retry(transient = 1, timeout = "1s", deadline = "9s", effect = "idempotent")]
async fn with_fallback(inner: &Script, own: &Script) -> Reply {
    let _ = charge(inner).await;
    own.call()
}

#[tokio::test(start_paused = true)]
async fn a_stuck_sink_changes_no_outer_result_and_the_outermost_call_waits_for_it() {
    let declined = || Script::new([Verdict::deterministic().not_applied()]);
    for own in [Script::new([]), Script::new([Verdict::deterministic().expected()])] {
        let turn = Turn::take();
        let (held, inner) = (hold(&turn), declined());
        let mut call = Box::pin(with_fallback(&inner, &own));
        for _ in 0..3 {
            assert!(poll!(&mut call).is_pending());
            tokio::time::advance(ms(60_000)).await;
        }
        held.try_iter().for_each(drop);
        assert_eq!(call.now_or_never().unwrap().unwrap_or_else(|error| error.attempt()), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_is_dropped_while_it_waits_for_an_inner_record_is_in_doubt() {
    #[retry(effect = "at_most_once")]
    async fn send() -> Reply {
        not_send().now_or_never().map_or(Ok(0), |_| Ok(1))
    }
    let turn = Turn::take();
    let held = hold(&turn);
    assert_eq!(send().now_or_never(), None);
    let (last, _) = held.try_iter().last().unwrap();
    assert_eq!((last.outcome(), last.in_doubt()), (Outcome::Dropped, true));
    assert!(last.failures()[0].message().unwrap().contains("before it returned its result"));
}

#[tokio::test(start_paused = true)]
async fn a_batch_inside_one_call_cannot_outrun_a_sink() {
    #[retry(effect = "pure")]
    async fn batch() -> Reply {
        loop {
            let _ = charge(&broken()).await;
        }
    }
    let turn = Turn::take();
    let held = hold(&turn);
    let mut call = Box::pin(tokio::task::coop::unconstrained(batch()));
    assert!(poll!(&mut call).is_pending());
    assert_eq!(held.try_iter().count(), 1001);
}

#[tokio::test(start_paused = true)]
async fn failover_moves_on_from_a_call_that_has_waited_for_its_record() {
    #[retry(effect = "pure")]
    async fn ask(script: &Script) -> Reply {
        script.call()
    }
    let turn = Turn::take();
    let held = hold(&turn);
    let scripts = [Script::new([Verdict::deterministic().with_tag("quota")]), Script::new([])];
    let mut call = Box::pin(retry_runtime::failover(scripts.iter().map(ask)));
    assert!(poll!(&mut call).is_pending());
    drop(held.try_recv().unwrap());
    assert_eq!(call.await, Ok(1));
}
