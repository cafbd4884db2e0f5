//! What a ledger hears, and which calls wait for it.

use std::{
    future::pending,
    mem,
    sync::{Arc, Mutex},
};

use futures::{FutureExt, poll};
use retry_runtime::{
    Effect, IdempotencyKey, Outcome, Policy, Record, Retrier, Verdict, in_this_attempt, observe,
    retry,
    review::{Began, Ended, Ledger, Receipt, Sink},
};
use tokio_util::sync::CancellationToken;

use crate::{
    script::{Reply, Script, ms},
    support::{Turn, charge},
};

#[derive(Default)]
struct Heard {
    began: Vec<Began>,
    /// Each with whether its call waited for it.
    ended: Vec<(Ended, bool)>,
    /// `None` while the ledger stores at once.
    held: Option<Vec<Receipt>>,
}

#[derive(Clone, Default)]
struct Ear(Arc<Mutex<Heard>>);

impl Ear {
    fn at(turn: &Turn) -> Self {
        let ear = Self::default();
        turn.add_ledger(ear.clone());
        ear
    }

    fn hold(&self) {
        self.0.lock().unwrap().held = Some(Vec::new());
    }

    /// What it has heard since the last look. It lets go of its receipts.
    fn take(&self) -> (Vec<Began>, Vec<(Ended, bool)>) {
        let Heard { began, ended, .. } = mem::take(&mut *self.0.lock().unwrap());
        (began, ended)
    }

    fn last(&self) -> Ended {
        self.take().1.pop().unwrap().0
    }
}

impl Sink for Ear {
    fn accept(&self, _: &Record, _: Receipt) {}
}

impl Ledger for Ear {
    fn began(&self, effect: &Began, receipt: Receipt) {
        let heard = &mut *self.0.lock().unwrap();
        heard.began.push(effect.clone());
        if let Some(held) = &mut heard.held {
            held.push(receipt);
        }
    }

    fn ended(&self, call: &Ended, receipt: Receipt) {
        self.0.lock().unwrap().ended.push((call.clone(), receipt.is_awaited()));
    }
}

fn listed(call: &Ended) -> Vec<String> {
    let mut effects: Vec<_> = (call.effects.iter())
        .map(|it| {
            let protected = if it.is_protected { " protected" } else { "" };
            format!("{}{protected}{}", it.function, if it.is_certain { " certain" } else { "" })
        })
        .collect();
    effects.sort();
    effects
}

fn working() -> Script {
    Script::new([])
}

fn broken() -> Script {
    Script::new([Verdict::unknown()])
}

fn declined() -> Script {
    Script::new([Verdict::deterministic().not_applied()])
}

#[retry(name = "mail", effect = "at_most_once", key = script.id)]
async fn mail(script: &Script) -> Reply {
    script.call()
}

#[retry(name = "read", effect = "pure")]
async fn read(script: &Script) -> Reply {
    script.call()
}

async fn job(body: &impl AsyncFn() -> Reply) -> Reply {
    Retrier::new("job", Effect::Idempotent).key("order").run(|_| body()).await
}

#[retry(name = "layer", effect = "idempotent")]
async fn layer(body: &impl AsyncFn() -> Reply) -> Reply {
    body().await
}

#[tokio::test(start_paused = true)]
async fn an_effect_waits_until_it_is_written_down_and_that_is_no_part_of_its_deadline() {
    #[retry(name = "charge", deadline = "9s", effect = "effectful", key = script.id)]
    async fn hurried(script: &Script) -> Reply {
        script.call()
    }
    let turn = Turn::take();
    let (ear, script) = (Ear::at(&turn), Script::transient(1));
    ear.hold();
    let mut call = Box::pin(hurried(&script));
    assert!(poll!(&mut call).is_pending());
    tokio::time::advance(ms(60_000)).await;
    let (began, _) = ear.take();
    assert_eq!((script.calls(), began[0].record.outcome()), (0, Outcome::Unfinished));
    assert_eq!(
        (&began[0].job, began[0].is_protected),
        (&Some(("charge".into(), "7".into())), true)
    );

    assert_eq!(call.await, Ok(2));
    let (again, ended) = ear.take();
    let [(ended, is_awaited)] = &*ended else { panic!("{ended:?}") };
    assert_eq!((again.len(), ended.id, &*ended.struck), (0, began[0].id, &[began[0].id][..]));
    assert!(ended.succeeded && !ended.is_at_most_once && !is_awaited);
}

#[tokio::test(start_paused = true)]
async fn it_hears_nothing_of_a_pure_success_with_no_key_or_of_an_effect_that_never_starts() {
    #[retry(effect = "at_most_once", cancel = token)]
    async fn cancelled(token: &CancellationToken) -> Reply {
        Ok(0)
    }
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    layer(&async || read(&working()).await).await.unwrap();
    layer(&async || tokio::spawn(in_this_attempt(async { Ok(0) })).await.unwrap()).await.unwrap();
    let (began, ended) = ear.take();
    assert_eq!((began.len(), ended.len()), (0, 0));

    let token = CancellationToken::new();
    token.cancel();
    cancelled(&token).await.unwrap_err();
    assert_eq!(ear.take().0.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_success_is_struck_out_by_the_outermost_call_and_a_failure_at_once() {
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    let both = async || charge(&working()).await.and(mail(&declined()).await).or(Ok(0));
    layer(&async || job(&both).await).await.unwrap();
    let (began, ended) = ear.take();
    let struck: Vec<_> = ended.iter().map(|(it, _)| (&*it.function, it.struck.clone())).collect();
    assert_eq!(
        struck,
        [
            ("charge", vec![]),
            ("mail", vec![began[1].id]),
            ("job", vec![]),
            ("layer", vec![began[0].id])
        ]
    );
    assert!(began.iter().all(|it| it.job == Some(("job".into(), "order".into()))));
    assert_eq!((began[0].is_protected, began[1].is_protected), (true, false));
    assert!(began[0].id != began[1].id && began.iter().all(|it| it.id < 1 << 63));
    assert!(ended[1].0.is_at_most_once && listed(&ended[1].0).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_job_lists_its_effects_and_whether_a_rerun_is_safe_from_each() {
    #[retry(name = "stream", effect = "effectful", key = script.id)]
    async fn stream(script: &Script) -> Reply {
        commit!();
        script.call()
    }
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    job(&async || charge(&working()).await.and(mail(&working()).await)).await.unwrap();
    assert_eq!(listed(&ear.last()), ["charge protected certain", "mail certain"]);
    job(&async || charge(&broken()).await).await.unwrap_err();
    assert_eq!(listed(&ear.last()), [""; 0]);
    job(&async || charge(&working()).await.and(broken().call())).await.unwrap_err();
    assert_eq!(listed(&ear.last()), ["charge protected certain"]);
    charge(&working()).await.unwrap();
    assert_eq!(listed(&ear.last()), ["charge protected certain"]);
    charge(&broken()).await.unwrap_err();
    assert_eq!(listed(&ear.last()), ["charge protected"]);
    stream(&Script::transient(1)).await.unwrap_err();
    assert_eq!(listed(&ear.last()), ["stream"]);

    let left_running = async || {
        tokio::spawn(in_this_attempt(pending::<()>()));
        Ok(0)
    };
    job(&left_running).await.unwrap();
    assert_eq!(listed(&ear.last()), ["job certain"]);

    let fresh_key = async || {
        _ = IdempotencyKey::random();
        charge(&working()).await
    };
    job(&fresh_key).await.unwrap();
    let (began, ended) = ear.take();
    assert!(!began[0].is_protected && listed(&ended[1].0) == ["charge certain"]);
}

#[tokio::test(start_paused = true)]
async fn a_job_with_more_effects_than_it_can_list_is_not_safe_to_run_again() {
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    for (effects, is_safe) in [(9_000, true), (11_000, false)] {
        let pay_all = async || {
            (0..effects)
                .for_each(|key| Retrier::new("pay", Effect::Effectful).key(key).succeeded());
            Ok(0)
        };
        job(&pay_all).await.unwrap();
        assert_eq!(ear.last().effects.iter().all(|it| it.is_protected), is_safe);
    }
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_begins_after_its_job_has_ended_is_a_job_of_its_own() {
    let turn = Turn::take();
    let (ear, later) = (Ear::at(&turn), Mutex::new(None));
    let put_off = async || {
        *later.lock().unwrap() = Some(in_this_attempt(async { charge(&working()).await }));
        Ok(0)
    };
    job(&put_off).await.unwrap();
    later.into_inner().unwrap().unwrap().await.unwrap();
    let (began, ended) = ear.take();
    assert_eq!(began[0].job, Some(("charge".into(), "7".into())));
    assert_eq!(ended[1].0.struck, [began[0].id]);
}

#[tokio::test(start_paused = true)]
async fn a_job_names_the_failures_that_it_passes_up_and_waits_until_it_is_listed() {
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    let failing = async || layer(&async || read(&declined()).await).await;
    layer(&async || job(&failing).await).await.unwrap_err();
    let (_, ended) = ear.take();
    let [(read, true), (inner, false), (job, true), (outer, false)] = &*ended else {
        panic!("{ended:?}")
    };
    assert_eq!((&*job.causes, job.is_reviewed_inside), (&[read.id, inner.id][..], true));
    assert_eq!(outer.causes, [job.id]);
}

#[tokio::test(start_paused = true)]
async fn a_hand_written_loop_is_written_down_afresh_when_it_gets_its_key() {
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    let mut retrier = Retrier::new("loop", Effect::Effectful).key("order");
    retrier.watch(async {}).await;
    retrier.watch(async {}).await;
    let (began, ended) = ear.take();
    let (last, replaced) = began.split_last().unwrap();
    let struck: Vec<_> = ended.iter().flat_map(|(it, _)| it.struck.clone()).collect();
    assert_eq!(struck, replaced.iter().map(|it| it.id).collect::<Vec<_>>());
    assert_eq!(last.job, Some(("loop".into(), "order".into())));
    retrier.succeeded();
    assert_eq!(ear.last().struck, [last.id]);

    Retrier::new("loop", Effect::Pure).key("order").succeeded();
    assert_eq!(ear.last().key.as_deref(), Some("order"));
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_is_dropped_before_it_is_written_down_is_struck_out_and_not_in_doubt() {
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    ear.hold();
    assert_eq!(charge(&working()).now_or_never(), None);
    let (began, ended) = ear.take();
    assert_eq!((&*ended[0].0.struck, &ended[0].0.record), (&[began[0].id][..], &None));
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_put_back_tells_what_it_can() {
    async fn put_back(call: impl Future) -> (Option<String>, Vec<String>) {
        let ended = Ended::from(observe(call).await.1.pop().unwrap());
        assert_ne!(ended.id, Ended::from(ended.record.clone().unwrap()).id);
        assert_eq!(ended.is_at_most_once, ended.function == "mail");
        assert_eq!(ended.succeeded, ended.record.as_ref().unwrap().outcome() == Outcome::Recovered);
        (ended.key.clone(), listed(&ended))
    }
    let _turn = Turn::take();
    let half_done = async || charge(&working()).await.and(broken().call());
    let (policy, script) = (Policy::new().transient(0), broken());
    let unkeyed = Retrier::new("unkeyed", Effect::Effectful).policy(&policy);
    let same_key = Retrier::new("outer", Effect::Effectful).key(7);
    for ((key, effects), expected_key, expected) in [
        (put_back(charge(&broken())).await, Some("7"), &["charge protected"][..]),
        (put_back(charge(&Script::transient(1))).await, Some("7"), &["charge protected certain"]),
        (put_back(charge(&declined())).await, Some("7"), &[]),
        (put_back(mail(&broken())).await, Some("7"), &["mail"]),
        (put_back(unkeyed.run(async |_| script.call())).await, None, &["unkeyed"]),
        (put_back(read(&Script::transient(1))).await, None, &["read certain"]),
        (put_back(job(&half_done)).await, Some("order"), &["charge"]),
        (put_back(layer(&half_done)).await, None, &["charge"]),
        (put_back(same_key.run(|_| half_done())).await, Some("7"), &["charge", "outer protected"]),
    ] {
        assert_eq!(key.as_deref(), expected_key, "{expected:?}");
        assert_eq!(effects, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_effect_is_listed_once_for_each_whole_that_it_is_a_part_of() {
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    let script = working();
    let part_of =
        async |key| Retrier::new("whole", Effect::Effectful).key(key).run(|_| mail(&script)).await;
    let wholes = |call: Ended| {
        let mails = call.effects.into_iter().filter(|it| it.function == "mail");
        let mut keys: Vec<_> = mails.map(|mut it| it.within.pop().and_then(|it| it.1)).collect();
        keys.sort();
        keys
    };
    job(&async || part_of("a").await.and(part_of("b").await)).await.unwrap();
    assert_eq!(
        ear.0.lock().unwrap().began.last().unwrap().within,
        [("whole".into(), Some("b".into()))]
    );
    assert_eq!(wholes(ear.last()), [Some("a".into()), Some("b".into())]);
    job(&async || part_of("a").await.and(mail(&script).await)).await.unwrap();
    assert_eq!(wholes(ear.last()), [None, Some("a".into())]);
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_outlives_its_job_is_listed_as_unprotected() {
    let turn = Turn::take();
    let (ear, running) = (Ear::at(&turn), Mutex::new(None));
    let leave_running = async || {
        *running.lock().unwrap() = Some(Retrier::new("pay", Effect::Effectful).key(7));
        Ok(0)
    };
    job(&leave_running).await.unwrap();
    assert!(listed(&ear.last()).contains(&"pay".into()));
}

#[tokio::test(start_paused = true)]
async fn a_receipt_is_no_longer_awaited_once_its_call_is_dropped() {
    let turn = Turn::take();
    let (ear, script) = (Ear::at(&turn), working());
    let is_awaited = || ear.0.lock().unwrap().held.as_ref().unwrap()[0].is_awaited();
    ear.hold();
    let mut call = Box::pin(charge(&script));
    assert!(poll!(&mut call).is_pending() && is_awaited());
    drop(call);
    assert!(!is_awaited());
}

#[tokio::test(start_paused = true)]
async fn a_failure_reaches_its_job_through_a_layer_that_needs_no_review() {
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    let shrug = async || {
        read(&declined())
            .await
            .or(Script::new([Verdict::deterministic().with_tag("none").expected()]).call())
    };
    job(&async || layer(&shrug).await.or(broken().call())).await.unwrap_err();
    let (_, ended) = ear.take();
    assert!(ended[2].0.causes.contains(&ended[0].0.id));
}

#[tokio::test(start_paused = true)]
async fn a_job_that_its_caller_carried_on_from_is_not_a_cause() {
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    let carry_on = async || {
        _ = job(&async || declined().call()).await;
        tokio::task::yield_now().await;
        broken().call()
    };
    layer(&carry_on).await.unwrap_err();
    assert_eq!(ear.last().causes, [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_key_that_a_record_would_change_names_no_job() {
    let turn = Turn::take();
    let ear = Ear::at(&turn);
    for (key, is_job) in [("k".repeat(512), true), ("k".repeat(513), false), ("a\tb".into(), false)]
    {
        Retrier::new("pay", Effect::Effectful).key(&key).succeeded();
        assert_eq!(ear.last().key, is_job.then_some(key));
    }
}

#[tokio::test(start_paused = true)]
async fn the_wholes_that_are_listed_are_bounded() {
    let turn = Turn::take();
    let (ear, script) = (Ear::at(&turn), working());
    let send_all = async || {
        mail(&script).await?;
        for key in 0..11_000 {
            Retrier::new("whole", Effect::Effectful).key(key).run(|_| mail(&script)).await?;
        }
        Ok(0)
    };
    job(&send_all).await.unwrap();
    assert_eq!(ear.last().effects.iter().filter(|it| it.function == "mail").count(), 10_001);
}
