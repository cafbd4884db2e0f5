//! Random policies and failure sequences, against a short model of the rules.

use std::time::Duration;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use retry_runtime::{
    Class, Decision, Effect, Jitter, Policy, Retrier, Verdict, retry, testing::no_wait,
};

use crate::script::{Error, Reply, Script};

#[derive(Clone, Debug)]
struct Rules {
    effect: Effect,
    transient: u32,
    repairable: u32,
    max_attempts: u32,
    delays: (Duration, f64, Duration),
    jitter: Jitter,
    max_retry_after: Duration,
}

impl Rules {
    fn policy(&self) -> Policy {
        let (base, factor, max) = self.delays;
        let counts = Policy::new()
            .transient(self.transient)
            .repairable(self.repairable)
            .max_attempts(self.max_attempts);
        counts
            .base_delay(base)
            .factor(factor)
            .max_delay(max)
            .jitter(self.jitter)
            .max_retry_after(self.max_retry_after)
    }

    /// The model: the bounds, in seconds, of the wait before each retry that should be made.
    fn retries(&self, failures: &[Verdict]) -> Vec<(f64, f64)> {
        let (base, factor, max) = self.delays;
        let (mut transient, mut repairs) = (0, 0);
        let retry = |verdict: &Verdict| {
            let hint = verdict.retry_after().unwrap_or_default();
            let is_safe = self.effect != Effect::AtMostOnce || !verdict.may_have_applied();
            let ceiling = match verdict.class() {
                _ if hint > self.max_retry_after
                    || transient + repairs + 1 >= self.max_attempts =>
                {
                    return None;
                }
                Class::Transient if is_safe && transient < self.transient => {
                    transient += 1;
                    (1..transient)
                        .fold(base.as_secs_f64(), |ceiling, _| ceiling * factor)
                        .min(max.as_secs_f64())
                }
                Class::Repairable if self.effect == Effect::Pure && repairs < self.repairable => {
                    repairs += 1;
                    0.0
                }
                _ => return None,
            };
            let lowest = [0.0, ceiling / 2.0, ceiling][self.jitter as usize];
            Some((lowest.max(hint.as_secs_f64()), ceiling.max(hint.as_secs_f64() * 1.1)))
        };
        failures.iter().map_while(retry).collect()
    }
}

type Waits = std::cell::RefCell<Vec<Duration>>;

macro_rules! subject {
    ($name:ident, $($options:tt)*) => {
        #[retry(policy = policy, on_retry = |_, retry| waits.borrow_mut().push(retry.wait()), $($options)*)]
        async fn $name(script: &Script, policy: Policy, waits: &Waits, mut body: String, idempotency_key: u32) -> Reply {
            body.push('!');
            script.send(format!("{body} {idempotency_key}"))
        }
    };
}
subject!(idempotent, effect = "idempotent");
subject!(effectful, effect = "effectful");
subject!(at_most_once, effect = "at_most_once");

#[retry(policy = policy, on_retry = |_, retry| waits.borrow_mut().push(retry.wait()), repairable = 1, effect = "pure")]
async fn pure(script: &Script, policy: Policy, waits: &Waits) -> Reply {
    script.send(attempt!().number())
}

fn by_attribute(rules: &Rules, script: &Script, waits: &Waits) -> Reply {
    futures::executor::block_on(no_wait(async {
        match rules.effect {
            Effect::Pure => pure(script, rules.policy(), waits).await,
            Effect::Idempotent => idempotent(script, rules.policy(), waits, "pay".into(), 7).await,
            Effect::Effectful => effectful(script, rules.policy(), waits, "pay".into(), 7).await,
            Effect::AtMostOnce => {
                at_most_once(script, rules.policy(), waits, "pay".into(), 7).await
            }
        }
    }))
}

fn by_retrier(rules: &Rules, script: &Script, waits: &Waits) -> Reply {
    let mut retrier = Retrier::new("model", rules.effect).key(7).policy(&rules.policy());
    let mut first_in_doubt: Option<Error> = None;
    loop {
        let error = match script.send("pay! 7") {
            Ok(number) => break Ok(number).inspect(|_| retrier.succeeded()),
            Err(error) => error,
        };
        let decision = retrier.failed(&error);
        first_in_doubt = first_in_doubt.or_else(|| retrier.in_doubt().then(|| error.clone()));
        match decision {
            Decision::Retry(wait) => waits.borrow_mut().push(wait),
            Decision::Stop(_) => break Err(first_in_doubt.unwrap_or(error)),
        }
    }
}

fn duration() -> impl Strategy<Value = Duration> {
    prop_oneof![1 => Just(Duration::ZERO), 1 => Just(Duration::MAX), 6 => (0..200_000_u64).prop_map(Duration::from_millis)]
}

fn verdict() -> impl Strategy<Value = Verdict> {
    let class = prop_oneof![
        20 => Just(Verdict::transient()), 5 => Just(Verdict::throttled()), 5 => Just(Verdict::repairable("no")),
        1 => prop::sample::select(vec![Verdict::deterministic(), Verdict::unknown(), Verdict::cancelled()]),
    ];
    (class, prop::option::weighted(0.2, duration()), prop::bool::weighted(0.7)).prop_map(
        |(verdict, hint, not_applied)| {
            let verdict = hint.into_iter().fold(verdict, Verdict::with_retry_after);
            if not_applied { verdict.not_applied() } else { verdict }
        },
    )
}

prop_compose! {
    fn rules()(
        effect in prop::sample::select(vec![Effect::Pure, Effect::Idempotent, Effect::Effectful, Effect::AtMostOnce]),
        transient in prop_oneof![0..8_u32, Just(u32::MAX)],
        repairable in prop_oneof![0..3_u32, Just(u32::MAX)],
        max_attempts in prop_oneof![1..8_u32, Just(u32::MAX)],
        delays in (duration(), prop_oneof![4 => 1.0..4.0, 1 => Just(f64::MAX)], duration()),
        jitter in prop::sample::select(vec![Jitter::Full, Jitter::Equal, Jitter::None]),
        max_retry_after in duration(),
    ) -> Rules {
        Rules { effect, transient, repairable, max_attempts, delays, jitter, max_retry_after }
    }
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_attribute_and_the_retrier_follow_the_model(rules in rules(), failures in prop::collection::vec(verdict(), 0..12)) {
        let bounds = rules.retries(&failures);
        let attempts = bounds.len() + 1;
        let is_effect = matches!(rules.effect, Effect::Effectful | Effect::AtMostOnce);
        let in_doubt = failures.iter().take(attempts).position(|verdict| is_effect && verdict.may_have_applied());
        let expected = if attempts > failures.len() { Ok(attempts) } else { Err(in_doubt.map_or(attempts, |index| index + 1)) };

        for run in [by_attribute, by_retrier] {
            let (script, waits) = (Script::new(failures.clone()), Waits::default());
            prop_assert_eq!(run(&rules, &script, &waits).map_err(|error| error.attempt()), expected);
            prop_assert_eq!((script.calls(), waits.borrow().len()), (attempts, bounds.len()));
            for (wait, (lowest, highest)) in waits.borrow().iter().map(Duration::as_secs_f64).zip(&bounds) {
                prop_assert!(lowest * 0.999_999 - 1e-9 <= wait && wait <= highest * 1.000_001 + 1e-9, "{} is not in {}..={}", wait, lowest, highest);
            }
            prop_assert!(rules.effect == Effect::Pure || script.requests().iter().all(|request| request == "pay! 7"));
        }
    }
}
