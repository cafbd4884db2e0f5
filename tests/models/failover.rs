use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, stream};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use retry_runtime::{
    Effect, Interrupted, Jitter, Outcome, Policy, Record, Retrier, Upstream, Verdict, failover,
    observe, retry,
};
use tokio::time::sleep;

use crate::provider::{Error, HANG, Provider, millis, percentile, timed};

fn quota() -> Verdict {
    Verdict::deterministic().with_tag("quota").not_applied()
}

fn hint(seconds: u64) -> Verdict {
    Verdict::throttled().with_retry_after(Duration::from_secs(seconds)).not_applied()
}

fn reviews(records: &[Record]) -> usize {
    records.iter().filter(|record| record.needs_review()).count()
}

/// The time of each call. All must be served.
async fn serve(providers: [&Provider; 2], calls: usize, workers: usize) -> Vec<Duration> {
    let call = |_| timed(failover(providers.map(Provider::ask)));
    let served = stream::iter(0..calls).map(call).buffer_unordered(workers);
    served.map(|(result, took)| result.map(|_| took).unwrap()).collect().await
}

#[tokio::test(start_paused = true)]
async fn a_dead_primary_costs_few_calls_any_time_and_one_review_at_most() {
    for (takes, death, reviewed) in [
        (millis(100), quota(), 1),
        (millis(100), Verdict::deterministic().with_tag("http_401"), 1),
        (millis(100), Verdict::deterministic().with_tag("http_404"), 0),
        (millis(100), Verdict::unknown(), 0),
        (millis(100), Verdict::transient(), 0),
        (millis(1), Verdict::transient(), 0),
        (millis(100), Verdict::throttled(), 0),
        (millis(100), hint(30), 0),
        (millis(100), hint(3600), 0),
        (HANG, Verdict::transient(), 0),
    ] {
        for workers in [1, 10] {
            let verdict = death.clone();
            let (primary, spare) = (
                Provider::new("primary", move |_| (takes, Some(verdict.clone()))),
                Provider::working("spare"),
            );
            let (times, records) = observe(serve([&primary, &spare], 1000, workers)).await;
            let shown =
                format!("{death:?} in {takes:?}, {workers} workers, {} sent", primary.requests());
            assert!(percentile(times, 95) <= millis(150), "{shown}");
            assert_eq!((reviews(&records), records.len()), (reviewed, 1000), "{shown}");
            assert!(primary.requests() < 100, "{shown}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_primary_is_used_again_once_it_recovers_and_each_spell_is_reviewed() {
    for death in [quota(), Verdict::transient(), hint(5)] {
        let (primary, spare) = (Provider::working("primary"), Provider::working("spare"));
        for _ in 0..2 {
            primary.becomes(Some(death.clone()));
            let (_, records) = observe(serve([&primary, &spare], 300, 4)).await;
            assert_eq!(reviews(&records), usize::from(death == quota()));
            assert!(
                records
                    .iter()
                    .any(|it| it.outcome() == Outcome::PassedOver && it.attempt_count() == 0)
            );
            primary.becomes(None);
            serve([&primary, &spare], 300, 1).await;
            let before = spare.requests();
            serve([&primary, &spare], 50, 1).await;
            assert_eq!(spare.requests(), before, "{death:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_stepped_aside_is_made_if_the_others_fail() {
    let (primary, spare) = (Provider::failing(quota()), Provider::working("spare"));
    serve([&primary, &spare], 20, 1).await;
    primary.becomes(None);
    spare.becomes(Some(quota()));
    assert_eq!(failover([primary.ask(), spare.ask()]).await.unwrap(), "failing");

    // Both must wait, and the shorter wait wins.
    let once = |name, seconds| {
        Provider::new(name, move |n| (millis(100), (n == 0).then(|| hint(seconds))))
    };
    let (slow, quick) = (once("slow", 100), once("quick", 10));
    let (answer, took) = timed(failover([slow.ask(), quick.ask()])).await;
    assert_eq!((answer.unwrap(), slow.requests(), took < millis(20_000)), ("quick", 1, true));
}

#[tokio::test(start_paused = true)]
async fn every_call_is_served_while_any_provider_works() {
    for seed in 0..60 {
        let mut random = SmallRng::seed_from_u64(seed);
        let troubles = [quota(), Verdict::transient(), Verdict::throttled(), hint(2), hint(500)];
        let mut providers: Vec<_> = (0..3)
            .map(|_| {
                let (trouble, share) =
                    (troubles[random.random_range(0..5)].clone(), random.random_range(0.3..1.5));
                let mut random = SmallRng::seed_from_u64(random.random());
                Provider::new("bad", move |_| {
                    (millis(50), (random.random::<f64>() < share).then(|| trouble.clone()))
                })
            })
            .collect();
        let working = &mut providers[seed as usize % 3];
        working.becomes(None);
        if seed % 2 == 0 {
            working.upstream = Upstream::builder("paced").rate(3, Duration::from_secs(1)).build();
        }
        let calls = stream::iter(0..100).map(|_| failover(providers.iter().map(Provider::ask)));
        assert!(
            calls.buffer_unordered(20).all(|result| async move { result.is_ok() }).await,
            "{seed}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_line_is_not_waited_out_but_a_short_one_is() {
    let (mut primary, spare) = (Provider::working("primary"), Provider::working("spare"));
    primary.upstream = Upstream::builder("primary").rate(10, Duration::from_secs(1)).build();
    let times = serve([&primary, &spare], 200, 200).await;
    assert!(percentile(times, 99) < millis(1300) && (5..30).contains(&primary.requests()));
}

#[tokio::test(start_paused = true)]
async fn when_all_fail_the_last_failure_is_returned_and_reviewed() {
    let providers = [Verdict::transient(), Verdict::unknown()].map(Provider::failing);
    let (result, records) = observe(failover(providers.iter().map(Provider::ask))).await;
    assert!(matches!(result, Err(Error::Answer(verdict)) if verdict == Verdict::unknown()));
    assert_eq!(records.iter().map(Record::needs_review).collect::<Vec<_>>(), [false, true]);
    assert_eq!(providers[0].requests(), 4);

    let none = failover(providers[..0].iter().map(Provider::ask)).await.unwrap_err();
    assert!(
        matches!(none, Error::Interrupted(Interrupted::NoCalls))
            && none.to_string().contains("empty")
    );
}

#[tokio::test(start_paused = true)]
async fn it_moves_on_only_if_that_can_repeat_nothing() {
    use Effect::*;
    let (refused, unsure) = (Verdict::transient().not_applied(), Verdict::transient());
    for (effect, failures, moves_on, reviewed) in [
        (Pure, [&unsure, &unsure], true, 0),
        (Pure, [&unsure, &Verdict::deterministic().expected()], false, 0),
        (Pure, [&unsure, &Verdict::cancelled()], false, 0),
        (Idempotent, [&refused, &refused], true, 0),
        (Idempotent, [&unsure, &refused], false, 1),
        (Idempotent, [&unsure, &hint(100)], false, 1),
        (Effectful, [&refused, &refused], true, 0),
        (Effectful, [&unsure, &refused], false, 1),
        (AtMostOnce, [&refused, &hint(100)], true, 0),
        (AtMostOnce, [&refused, &unsure], false, 1),
    ] {
        let shown = format!("{effect} {failures:?}");
        let failures = failures.map(Verdict::clone);
        let providers = [
            Provider::new("first", move |n| (millis(1), Some(failures[n.min(1)].clone()))),
            Provider::working("second"),
        ];
        let calls =
            providers.iter().map(|it| Retrier::new("call", effect).key("k").run(|_| it.request()));
        let (result, records) = observe(failover(calls)).await;
        assert_eq!((result.is_ok(), providers[1].requests() == 1), (moves_on, moves_on), "{shown}");
        assert_eq!(reviews(&records), reviewed, "{shown}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_happened_inside_a_candidate_counts() {
    #[retry(effect = "pure", transient = 1)]
    async fn candidate(
        first: &str,
        till: &Provider,
        model: &Provider,
    ) -> Result<&'static str, Error> {
        match first {
            "commit" => commit!(),
            "charge" => _ = till.charge().await?,
            "put" => _ = Retrier::new("put", Effect::Idempotent).run(|_| till.request()).await?,
            _ => _ = till.ask().await?,
        }
        model.ask().await
    }
    for failure in [Verdict::transient(), hint(60)] {
        for (first, moves_on) in
            [("read", true), ("commit", false), ("charge", false), ("put", false)]
        {
            let [till, spare] = ["till", "spare"].map(Provider::working);
            let model = Provider::failing(failure.clone());
            let calls = [candidate(first, &till, &model).boxed(), spare.ask().boxed()];
            let (result, records) = observe(failover(calls)).await;
            assert_eq!((result.is_ok(), reviews(&records) == 0), (moves_on, moves_on), "{first}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_call_does_not_step_aside_with_a_request_inside_it() {
    #[retry(effect = "idempotent")]
    async fn store(reader: &Provider) -> Result<&'static str, Error> {
        sleep(millis(1)).await;
        reader.ask().await
    }
    for failure in [Verdict::throttled().with_retry_after(millis(60_000)), Verdict::transient()] {
        let (reader, spare) = (Provider::failing(failure), Provider::working("spare"));
        let (result, records) = observe(failover([store(&reader), store(&spare)])).await;
        assert_eq!((result.is_ok(), spare.requests(), reviews(&records)), (false, 0, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn only_one_of_two_waiting_effects_is_ever_sent() {
    let providers = ["a", "b"].map(|name| {
        Provider::new(name, |n| (millis(5000), (n == 0).then(|| hint(if n == 0 { 7 } else { 0 }))))
    });
    failover(providers.iter().map(Provider::charge)).await.unwrap();
    assert_eq!(providers[0].requests() + providers[1].requests(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_no_retried_call_is_not_moved_on_from() {
    let (primary, spare) = (Provider::failing(Verdict::transient()), Provider::working("spare"));
    assert!(failover([primary.request(), spare.request()]).await.is_err());

    let checked = async { spare.ask().await.and(Err(Error::Answer(Verdict::unknown()))) };
    assert!(failover([checked.boxed(), spare.ask().boxed()]).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_list_is_read_lazily_and_can_be_spawned() {
    let providers = Arc::new(["a", "b"].map(Provider::working));
    let task = tokio::spawn(async move {
        let mut made = 0;
        let calls = providers.iter().inspect(|_| made += 1).map(|provider| provider.ask());
        (failover(calls).await.unwrap(), made)
    });
    assert_eq!(task.await.unwrap(), ("a", 1));
}

#[tokio::test(start_paused = true)]
async fn a_lockout_with_no_upstream_is_reviewed_once() {
    #[retry(effect = "pure")]
    async fn ask(provider: &Provider) -> Result<&'static str, Error> {
        provider.request().await
    }
    let (primary, spare) = (Provider::failing(quota()), Provider::working("spare"));
    let calls = stream::iter(0..20).then(|_| failover([ask(&primary), ask(&spare)])).count();
    assert_eq!(reviews(&observe(calls).await.1), 1);
}

#[tokio::test(start_paused = true)]
async fn a_request_of_unknown_effect_is_not_moved_on_from_because_a_retried_call_came_first() {
    let [quote, spare] = ["quote", "spare"].map(Provider::working);
    let till = Provider::failing(Verdict::transient());
    let order = async {
        quote.ask().await?;
        till.request().await
    };
    assert!(failover([order.boxed(), spare.ask().boxed()]).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_the_winner_carried_on_from_is_reviewed() {
    let (broken, spare) = (Provider::failing(Verdict::unknown()), Provider::working("spare"));
    let calls = [broken.ask().map(|_| Ok("anyway")).boxed(), spare.ask().boxed()];
    assert_eq!(reviews(&observe(failover(calls)).await.1), 1);

    let layer = Retrier::new("layer", Effect::Pure).run(|_| broken.ask());
    let calls = [layer.map(|_| Ok("anyway")).boxed(), spare.ask().boxed()];
    assert_eq!(reviews(&observe(failover(calls)).await.1), 1);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_cut_off_inside_a_candidate_counts_if_it_may_have_applied() {
    use Effect::*;
    let (refused, unsure) = (Verdict::transient().not_applied(), Verdict::transient());
    let policy = Policy::new().base_delay(millis(100)).jitter(Jitter::None);
    // It is cut off in its first attempt, in its wait, or in its second attempt.
    for (effect, failure, after, moves_on) in [
        (Pure, &unsure, 50, true),
        (Pure, &unsure, 500, true),
        (Idempotent, &refused, 5, false),
        (Idempotent, &refused, 50, true),
        (Idempotent, &unsure, 50, false),
        (Idempotent, &refused, 500, false),
    ] {
        let (shown, failure) = (format!("{effect} {failure:?} {after}"), failure.clone());
        let cut = Provider::new("cut", move |n| {
            (if n == 0 { millis(10) } else { HANG }, Some(failure.clone()))
        });
        let (broken, spare) = (Provider::failing(Verdict::unknown()), Provider::working("spare"));
        let first = async {
            let call = Retrier::new("cut", effect).policy(&policy).run(|_| cut.request());
            _ = tokio::time::timeout(millis(after), call).await;
            broken.ask().await
        };
        assert_eq!(
            failover([first.boxed(), spare.ask().boxed()]).await.is_ok(),
            moves_on,
            "{shown}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_primary_that_hangs_does_not_use_up_an_outer_deadline_or_many_quiet_calls() {
    let (primary, spare) = (Provider::new("hangs", |_| (HANG, None)), Provider::working("spare"));
    for _ in 0..600 {
        let call = failover([primary.ask(), spare.ask()]);
        tokio::time::timeout(millis(15_000), call).await.unwrap().unwrap();
        sleep(millis(10_000)).await;
    }
    assert!(primary.requests() <= 30, "{}", primary.requests());
}

#[tokio::test(start_paused = true)]
async fn a_failing_primary_is_probed_while_the_spare_waits() {
    let (primary, spare) = (Provider::failing(quota()), Provider::working("spare"));
    serve([&primary, &spare], 10, 1).await;
    spare.becomes(Some(hint(100)));
    let recovery = async {
        sleep(millis(10_000)).await;
        primary.becomes(None);
        primary.requests()
    };
    let calls = (0..200).map(|_| timed(failover([primary.ask(), spare.ask()])));
    let (ended, sent) = tokio::join!(futures::future::join_all(calls), recovery);
    let served = ended.iter().filter(|(result, took)| result.is_ok() && *took < millis(14_000));
    assert!(sent < 20 && served.count() > 180, "{sent}");
}

#[tokio::test(start_paused = true)]
async fn a_deadline_does_not_run_while_another_call_attempts() {
    #[retry(effect = "pure", deadline = "10s", upstream = provider.upstream)]
    async fn ask(provider: &Provider) -> Result<&'static str, Error> {
        provider.request().await
    }
    let (primary, spare) = (Provider::failing(quota()), Provider::working("spare"));
    serve([&primary, &spare], 10, 1).await;
    primary.becomes(None);
    let hanging = Provider::new("hangs", |_| (HANG, None));
    assert!(failover([ask(&primary), ask(&hanging)]).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_provider_is_not_passed_over_for_the_failures_of_another_service_inside_its_calls() {
    let [primary, spare] = ["primary", "spare"].map(Provider::working);
    let broken = Provider::failing(Verdict::unknown());
    for _ in 0..10 {
        let call = Retrier::new("ask", Effect::Pure).upstream(&primary.upstream);
        call.run(|_| broken.ask()).await.unwrap_err();
    }
    serve([&primary, &spare], 10, 1).await;
    assert_eq!(spare.requests(), 0);
}
