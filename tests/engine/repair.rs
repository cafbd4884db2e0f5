//! Repairs, their feedback, and the fallback to another model.

use retry_runtime::{Class, Verdict, retry};

use crate::script::{Reply, Script, ms};

#[tokio::test(start_paused = true)]
async fn the_six_cells_of_two_attempts() {
    #[retry(transient = 1, repairable = 1, max_attempts = 2, report = "first", effect = "pure")]
    async fn ask(script: &Script) -> Reply {
        script.send(if attempt!().number() == 1 { "primary" } else { "fallback" })
    }
    let (transient, invalid) = (Verdict::transient, || Verdict::repairable("invalid"));
    // `Err` holds the number of the attempt whose failure comes back.
    for (failures, expected) in [
        (vec![transient(), transient()], Err(1)),
        (vec![transient(), invalid()], Err(2)),
        (vec![transient()], Ok(2)),
        (vec![invalid(), transient()], Err(2)),
        (vec![invalid(), invalid()], Err(2)),
        (vec![invalid()], Ok(2)),
    ] {
        let script = Script::new(failures.clone());
        assert_eq!(ask(&script).await.map_err(|error| error.attempt()), expected, "{failures:?}");
        assert_eq!(script.requests(), ["primary", "fallback"], "{failures:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn feedback_is_the_latest_repairable_failure_and_survives_transient_ones() {
    #[retry(repairable = 2, jitter = "none", effect = "pure")]
    async fn ask(script: &Script) -> Reply {
        script.send(
            feedback!()
                .map_or(String::new(), |feedback| format!("{feedback} {:?}", feedback.rejected())),
        )
    }
    let first = Verdict::repairable("too long").with_rejected("blah");
    let script = Script::new([
        Verdict::transient(),
        first,
        Verdict::throttled(),
        Verdict::repairable("too short"),
    ]);
    assert_eq!(ask(&script).await, Ok(5));
    let too_long = r#"too long Some("blah")"#;
    assert_eq!(script.requests(), ["", "", too_long, too_long, "too short None"]);
    assert_eq!(script.waits(), [1000, 0, 2000, 0].map(ms));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_knows_its_number_and_the_previous_verdict() {
    #[retry(repairable = 1, effect = "pure")]
    async fn ask(script: &Script, classes: [Option<Class>; 3]) -> Reply {
        assert_eq!(attempt!().previous().map(Verdict::class), classes[script.calls()]);
        script.send(attempt!().number())
    }
    let script = Script::new([Verdict::repairable("no"), Verdict::transient()]);
    assert_eq!(ask(&script, [None, Some(Class::Repairable), Some(Class::Transient)]).await, Ok(3));
    assert_eq!(script.requests(), ["1", "2", "3"]);
}
