//! What a policy may change, and its trip through a file.

use std::{panic::catch_unwind, time::Duration};

use proptest::{prelude::*, test_runner::RngSeed};
use retry_runtime::{
    __private::Settings, Effect, Interrupted, Jitter, Outcome::*, Policy, Verdict, retry,
};

use crate::{
    script::{Reply, Script, hinted, ms},
    support::{Ending, down, secs, slowly},
};

#[retry(policy = policy, effect = "pure")]
async fn plain(script: &Script, policy: Policy) -> Reply {
    slowly(script, &[9]).await
}

#[retry(repairable = 1, timeout = "1h", deadline = "1h", policy = policy, effect = "pure")]
async fn named(script: &Script, policy: &Policy) -> Reply {
    let _ = feedback!();
    slowly(script, &[9]).await
}

fn invalid() -> Script {
    Script::new(vec![Verdict::repairable("again"); 9])
}

#[tokio::test(start_paused = true)]
async fn each_setting_takes_effect() {
    let (script, none) = (down(), Policy::new());
    let backoff = none.base_delay(secs(2)).factor(3).max_delay(secs(20)).jitter(Jitter::None);
    Ending::of(plain(&script, backoff.transient(4))).await.by_attempt(5, Exhausted);
    assert_eq!(script.waits(), [9 + 2, 6, 18, 20].map(secs));
    Ending::of(plain(&down(), none.max_attempts(2))).await.by_attempt(2, Exhausted);
    Ending::of(plain(&down(), none.retry_for(secs(8)))).await.by_attempt(1, OutOfTime);
    let script = Script::new([hinted(secs(2))]);
    Ending::of(plain(&script, none.max_retry_after(secs(1)))).await.by_attempt(1, HintTooLong);
    Ending::of(named(&invalid(), &none.repairable(3))).await.by_attempt(4, RepairFailed);
    assert_eq!(named(&Script::new([]), &none.timeout(secs(1))).await, Ok(2));
    let ending = Ending::of(named(&down(), &none.deadline(secs(1)))).await;
    ending.interrupted(Interrupted::Deadline, OutOfTime);
}

#[tokio::test(start_paused = true)]
async fn a_policy_cannot_turn_on_what_the_compiler_did_not_check() {
    #[retry(repairable = 0, policy = policy, effect = "pure")]
    async fn repair_off(script: &Script, policy: Policy) -> Reply {
        script.call()
    }
    let policy = Policy::new().repairable(3).timeout(secs(1)).deadline(secs(1));
    Ending::of(plain(&invalid(), policy)).await.by_attempt(1, RepairFailed).after(1, 9);
    Ending::of(repair_off(&invalid(), policy)).await.by_attempt(1, RepairFailed);
}

#[tokio::test(start_paused = true)]
async fn a_policy_turns_on_retries_that_keep_the_failure_in_doubt() {
    #[retry(transient = 0, max_attempts = 1, key = script.id, policy = policy, effect = "effectful")]
    async fn charge(script: &Script, policy: Policy) -> Reply {
        script.call()
    }
    let policy = Policy::new().transient(2).max_attempts(9);
    let record = Ending::of(charge(&down(), policy)).await.by_attempt(1, Exhausted).record;
    assert_eq!(record.attempt_count(), 3);
}

#[test]
fn files_written_for_release_0_1_still_load() {
    let counts = Policy::new().transient(5).repairable(2).max_attempts(6);
    let waits = counts.base_delay(ms(250)).factor(1.5).max_delay(secs(90)).jitter(Jitter::Equal);
    let policy = waits.max_retry_after(secs(300)).retry_for(secs(3600));
    let policy = policy.timeout(secs(20)).deadline(secs(7200));
    assert_eq!(toml::from_str(include_str!("fixtures/policy-0.1.toml")), Ok(policy));
    assert_eq!(read(include_str!("fixtures/policy-0.1.json")), Ok(policy));
    assert_round_trip(policy);
}

fn read(json: &str) -> Result<Policy, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_round_trip(policy: Policy) {
    assert_eq!(read(&serde_json::to_string(&policy).unwrap()), Ok(policy));
    assert_eq!(toml::from_str(&toml::to_string(&policy).unwrap()), Ok(policy));
}

#[test]
fn extreme_values_round_trip() {
    assert_round_trip(Policy::new());
    for delay in [Duration::ZERO, Duration::from_nanos(1), Duration::MAX] {
        assert_round_trip(Policy::new().max_delay(delay).transient(u32::MAX).factor(f64::MAX));
    }
    for jitter in [Jitter::Full, Jitter::Equal, Jitter::None] {
        assert_round_trip(Policy::new().jitter(jitter).transient(0));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_policy_round_trips(
        (seconds, shift, nanos) in (any::<u64>(), 0..64, 0..1_000_000_000_u32),
        count: u32,
        factor in 1.0..10.0_f64,
    ) {
        let delay = Duration::new(seconds >> shift, nanos);
        assert_round_trip(Policy::new().base_delay(delay).repairable(count).factor(factor));
    }
}

#[test]
fn settings_read_the_same_however_people_spell_them() {
    let written = r#"{"Base-Delay": " 1.5 S", "maxAttempts": "3", "TRANSIENT": 2.0,
        "jitter": "None ", "timeout": null}"#;
    let policy = Policy::new().base_delay(ms(1500)).max_attempts(3).transient(2);
    assert_eq!(read(written), Ok(policy.jitter(Jitter::None)));
}

#[test]
fn a_blank_value_is_unset() {
    let policy = read(r#"{"timeout": "", "jitter": " \r\n", "factor": "", "transient": "2"}"#);
    assert_eq!(policy, Ok(Policy::new().transient(2)));
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    for (name, value) in [
        ("retries", "3"),
        ("transient", "-1"),
        ("transient", "1.5"),
        ("transient", "4294967296"),
        ("transient", "true"),
        ("repairable", "[1]"),
        ("max_attempts", "0"),
        ("base_delay", "5"),
        ("base_delay", r#""-1s""#),
        ("max_delay", r#""99999999999999999999 years""#),
        ("max_delay", r#""18446744073709551615s 1000000000ns""#),
        ("factor", "0.5"),
        ("factor", r#""NaN""#),
        ("jitter", r#""some""#),
        ("timeout", r#""0s""#),
        ("deadline", r#""0s""#),
    ] {
        let json = read(&format!(r#"{{"{name}": {value}}}"#)).unwrap_err();
        let toml = toml::from_str::<Policy>(&format!("{name} = {value}")).unwrap_err();
        for message in [&json, toml.message()] {
            assert!(message.contains(&format!("`{name}`")), "{message}");
        }
    }
    assert!(read(r#"{"max_delay": "1s", "maxDelay": "2s"}"#).unwrap_err().contains("`max_delay`"));
}

#[test]
fn the_builder_refuses_an_absurd_value_by_name() {
    for (name, panic) in [
        ("max_attempts", catch_unwind(|| Policy::new().max_attempts(0))),
        ("factor", catch_unwind(|| Policy::new().factor(f64::NAN))),
        ("timeout", catch_unwind(|| Policy::new().timeout(Duration::ZERO))),
        ("deadline", catch_unwind(|| Policy::new().deadline(Duration::ZERO))),
    ] {
        assert!(panic.unwrap_err().downcast::<String>().unwrap().contains(name));
    }
}

/// In generated code these checks run in a `const`, where a panic stops the build.
#[test]
fn a_constant_is_held_to_the_rules_of_a_literal() {
    let sound = Settings::new("", Effect::Pure);
    for (name, settings) in [
        ("max_attempts", Settings { max_attempts: Some(0), ..sound }),
        ("factor", Settings { factor: 0.5, ..sound }),
        ("timeout", Settings { timeout: Some(Duration::ZERO), ..sound }),
        ("deadline", Settings { deadline: Some(Duration::ZERO), ..sound }),
    ] {
        let panic = catch_unwind(|| settings.checked()).unwrap_err();
        assert!(panic.downcast::<String>().unwrap().contains(name));
    }
    let counts = [-1, 0, 7, (1 << 32) - 1, 1 << 32];
    let counts = counts.map(|count| catch_unwind(|| Settings::count(count)).ok());
    assert_eq!(counts, [None, Some(0), Some(7), Some(u32::MAX), None]);
}
