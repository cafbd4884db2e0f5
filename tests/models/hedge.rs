use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use futures::{StreamExt, stream};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use retry_runtime::{Effect, Hedge, Outcome, Policy, Retrier, Upstream, Verdict, observe, retry};
use tokio::time::sleep;

use crate::provider::{Error, HANG, Provider, millis, percentile, timed};

impl Provider {
    #[retry(effect = "pure", hedge = "auto", upstream = self.upstream)]
    async fn auto(&self) -> Result<&'static str, Error> {
        self.request().await
    }

    #[retry(effect = "pure", hedge = "200ms", upstream = self.upstream)]
    async fn fixed(&self) -> Result<&'static str, Error> {
        self.request().await
    }

    /// Each request takes as long as it is told, and then fails if it is.
    fn scripted<const N: usize>(script: [(u64, Option<Verdict>); N]) -> Self {
        Self::new("scripted", move |n| {
            script.get(n).map_or((millis(100), None), |it| (millis(it.0), it.1.clone()))
        })
    }
}

async fn times(provider: &Provider, calls: usize, workers: usize) -> Vec<Duration> {
    let calls = stream::iter(0..calls).map(|_| timed(provider.auto())).buffer_unordered(workers);
    calls.map(|(result, took)| result.map(|_| took).unwrap()).collect().await
}

#[tokio::test(start_paused = true)]
async fn stragglers_are_cut_to_a_quarter_with_few_twins() {
    for (seed, workers, slow) in
        [(1, 1, 20), (2, 50, 20), (3, 2000, 20), (4, 1, 1 << 20), (5, 50, 1 << 20)]
    {
        let mut random = SmallRng::seed_from_u64(seed);
        let provider = Provider::new("model", move |_| {
            (
                millis(
                    random.random_range(70..130) * if random.random_bool(0.02) { slow } else { 1 },
                ),
                None,
            )
        });
        let times = times(&provider, 2000, workers).await;
        assert!(times.iter().all(|took| *took < millis(60_000)), "{seed}");
        let (tail, sent) = (percentile(times, 99), provider.requests());
        assert!(tail <= millis(500) && sent <= 2060, "{seed}: {tail:?}, {sent}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_is_all_slow_gets_one_twin_in_twenty() {
    let provider = Provider::new("model", |_| (millis(1000), None));
    stream::iter(0..400).for_each_concurrent(8, |_| async { _ = provider.fixed().await }).await;
    assert_eq!(provider.requests(), 420);
}

#[tokio::test(start_paused = true)]
async fn a_batch_whose_workers_all_hang_goes_on() {
    let provider = Provider::new("model", |n| (if n < 8 { HANG } else { millis(100) }, None));
    assert!(percentile(times(&provider, 8, 8).await, 99) < millis(60_000));
}

#[tokio::test(start_paused = true)]
async fn the_first_success_wins_and_leaves_no_record() {
    for (script, took, sent) in
        [([100, 100], 100, 1), ([900, 100], 300, 2), ([250, 900], 250, 2), ([900, 900], 500, 3)]
    {
        let provider = Provider::scripted(script.map(|takes| (takes, None)));
        let ((_, time), records) = observe(timed(provider.fixed())).await;
        assert_eq!((time, provider.requests(), records.len()), (millis(took), sent, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_beside_a_twin_is_recorded_and_dropped() {
    let broken = || Some(Verdict::deterministic().with_tag("broken"));
    for script in [[(900, None), (10, broken())], [(250, broken()), (700, None)]] {
        let provider = Provider::scripted(script);
        let ((result, took), records) = observe(timed(provider.fixed())).await;
        assert_eq!((result.is_ok(), took, provider.requests()), (true, millis(900), 2));
        assert_eq!(
            (records[0].outcome(), records[0].tag(), records[0].attempt_count()),
            (Outcome::Recovered, Some("broken"), 2)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_twins_hint_is_kept_by_the_next_twin_and_the_retry() {
    #[retry(effect = "pure", hedge = "200ms")]
    async fn ask(provider: &Provider) -> Result<&'static str, Error> {
        provider.request().await
    }
    let hint = Verdict::throttled().with_retry_after(millis(60_000));
    let provider = Provider::scripted([(5000, Some(Verdict::transient())), (10, Some(hint))]);
    let ((_, took), records) = observe(timed(ask(&provider))).await;
    assert_eq!((provider.requests(), took > millis(60_000)), (3, true));
    assert_eq!(records[0].failures().iter().map(|it| it.attempt()).collect::<Vec<_>>(), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn there_is_no_twin_while_anything_asks_for_fewer_requests() {
    let mut paced = Provider::scripted([(900, None)]);
    paced.upstream = Upstream::builder("paced").rate(100, millis(1000)).build();
    paced.fixed().await.unwrap();
    assert_eq!(paced.requests(), 1);

    let waiting =
        Provider::scripted([(1, Some(Verdict::throttled().with_retry_after(millis(5000))))]);
    Retrier::new("around a wait", Effect::Pure)
        .hedge(millis(200))
        .run(|_| waiting.ask())
        .await
        .unwrap();
    assert_eq!(waiting.requests(), 2);

    for (effect, policy, sent) in [
        (Effect::Pure, Policy::new(), 2),
        (Effect::Pure, Policy::new().max_attempts(1), 1),
        (Effect::Idempotent, Policy::new(), 1),
        (Effect::AtMostOnce, Policy::new(), 1),
    ] {
        let provider = Provider::scripted([(90_000, None)]);
        let call = Retrier::new("run", effect)
            .policy(&policy)
            .upstream(&provider.upstream)
            .hedge(Hedge::Auto);
        call.run(|_| provider.request()).await.unwrap();
        assert_eq!(provider.requests(), sent, "{effect}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_effect_or_output_inside_happens_once() {
    #[retry(effect = "pure")]
    async fn speak(listener: &Provider) -> Result<&'static str, Error> {
        commit!();
        listener.request().await
    }
    // The twin gets there first, the first does, both do at once, and there is no twin yet.
    for script in [[900, 100], [250, 100], [300, 100], [100, 100]] {
        for how in ["charge", "inner commit", "own commit", "commit on a thread"] {
            let (model, till) = (
                Provider::scripted(script.map(|it| (it, None))),
                Provider::scripted([(5000, None)]),
            );
            let (model, till) = (&model, &till);
            let call =
                Retrier::new("agent", Effect::Pure).upstream(&model.upstream).hedge(millis(200));
            let body = |attempt: retry_runtime::OwnedAttempt| async move {
                model.request().await?;
                match how {
                    "charge" => till.charge().await,
                    "inner commit" => speak(till).await,
                    "commit on a thread" => {
                        std::thread::spawn(move || attempt.commit()).join().unwrap();
                        till.request().await
                    }
                    _ => {
                        attempt.commit();
                        till.request().await
                    }
                }
            };
            let (result, records) = observe(call.run(body)).await;
            assert_eq!(
                (result.is_ok(), till.requests(), records.len()),
                (true, 1, 0),
                "{how} {script:?}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn each_twin_has_its_own_timeout_and_all_share_the_deadline() {
    #[retry(effect = "pure", hedge = "800ms", timeout = "1s", deadline = "1500ms", transient = 0, upstream = provider.upstream)]
    async fn ask(provider: &Provider) -> Result<&'static str, Error> {
        provider.request().await
    }
    for (twin, tag, took) in [(600, "timeout", 1400), (900, "deadline", 1500)] {
        let provider = Provider::scripted([(9000, None), (twin, None)]);
        let ((_, time), records) = observe(timed(ask(&provider))).await;
        assert_eq!((records[0].failures().last().unwrap().tag(), time), (Some(tag), millis(took)));
    }
}

#[tokio::test(start_paused = true)]
async fn it_takes_owned_arguments_and_repairs_and_can_be_spawned() {
    const DELAY: Duration = millis(200);
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    #[derive(Clone)]
    struct Client(std::cell::Cell<u8>);
    impl Client {
        #[retry(effect = "pure", repairable = 1, hedge = DELAY)]
        async fn ask(self, mut prompt: String) -> Result<String, Box<dyn std::error::Error>> {
            sleep(if STARTED.fetch_add(1, Relaxed) == 1 { HANG } else { millis(1) }).await;
            prompt += &feedback!().ok_or_else(|| retry_runtime::Invalid::new("!"))?.to_string();
            Ok(format!("{prompt}{}", self.0.into_inner()))
        }
    }
    let task =
        tokio::spawn(async { timed(async { Client(7.into()).ask("a".into()).await.ok() }).await });
    assert_eq!(task.await.unwrap(), (Some("a!7".into()), millis(202)));
}

#[tokio::test(start_paused = true)]
async fn an_inner_call_that_waits_holds_the_twin_back_and_one_that_fails_at_once_does_not() {
    let hint = Verdict::throttled().with_retry_after(millis(900));
    for (failure, requests) in [(hint, 1), (Verdict::unknown(), 2)] {
        let (cache, model) =
            (Provider::scripted([(1, Some(failure))]), Provider::scripted([(900, None)]));
        let body = async |_| {
            _ = Retrier::new("cache", Effect::Pure).run(|_| cache.request()).await;
            model.request().await
        };
        Retrier::new("agent", Effect::Pure)
            .upstream(&model.upstream)
            .hedge(millis(200))
            .run(body)
            .await
            .unwrap();
        assert_eq!(model.requests(), requests);
    }
}
