//! What reaches the log, and what never does.

use std::io;

use retry_runtime::{Effect, Invalid, Retrier, Verdict, observe_blocking, retry, review};

use crate::{
    script::Script,
    support::{Event, Turn, assert_documented, charge},
};

fn line(event: &Event) -> String {
    assert_documented(event);
    event.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

#[tokio::test(start_paused = true)]
async fn each_retry_and_each_record_is_an_event_with_fields() {
    let turn = Turn::take();
    let declined = Verdict::deterministic().with_tag("declined").not_applied();
    charge(&Script::new([Verdict::transient().with_tag("lost"), declined])).await.unwrap_err();
    assert_eq!(
        turn.events().iter().map(line).collect::<Vec<_>>(),
        [
            "attempt=1 class=transient error=attempt 1 failed function=charge level=WARN \
             message=retrying tag=lost target=retry::retrying wait_ms=1000",
            "attempt_count=2 effect=effectful error=attempt 1 failed function=charge \
             idempotency_key=7 in_doubt=true level=ERROR message=gave up needs_review=true \
             outcome=deterministic tag=lost target=retry::record",
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn only_a_record_that_needs_review_is_an_error_and_a_clean_success_is_silent() {
    let turn = Turn::take();
    charge(&Script::new([])).await.unwrap();
    assert_eq!(turn.events(), []);
    for (verdict, message) in [
        (Verdict::transient(), "recovered"),
        (Verdict::deterministic().not_applied().expected(), "gave up"),
    ] {
        let _ = charge(&Script::new([verdict])).await;
        let event = turn.events().pop().unwrap();
        assert_documented(&event);
        assert_eq!((&*event["level"], &*event["message"]), ("INFO", message));
    }
}

/// Everything that `work` left in records and in the log.
fn traces<T>(turn: &Turn, work: impl FnOnce() -> T) -> String {
    let records = observe_blocking(work).1;
    format!("{} {:?}", serde_json::to_string(&records).unwrap(), turn.events())
}

#[test]
fn a_secret_in_a_url_reaches_no_record_and_no_event() {
    #[retry(transient = 1, base_delay = "0s", effect = "pure")]
    fn fetch(url: &str, token: &str) -> io::Result<()> {
        assert!(!token.is_empty());
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("no reply from ({url})")))
    }
    let turn = Turn::take();
    review::include_content(true);
    for url in ["https://api.example/v1?key=SECRET", "postgres://app:SECRET@api.example/shop"] {
        let traces = traces(&turn, || {
            fetch(url, "SECRET").unwrap_err();
            let verdict = Verdict::repairable(url).with_rejected(url).with_tag(url);
            Retrier::new(url.to_owned(), Effect::Pure).failed_as(&verdict, &url)
        });
        assert!(traces.contains("api.example") && !traces.contains("SECRET"), "{traces}");
    }
}

#[test]
fn a_repairable_failures_text_is_left_out_unless_asked_for() {
    #[retry(repairable = 1, effect = "pure")]
    fn diagnose() -> Result<(), Invalid> {
        let _ = feedback!();
        Err(Invalid::new("PRIVATE reason").with_rejected("PRIVATE output"))
    }
    let turn = Turn::take();
    let hidden = traces(&turn, diagnose);
    assert!(hidden.contains("repair_failed") && !hidden.contains("PRIVATE"), "{hidden}");
    review::include_content(true);
    let shown = traces(&turn, diagnose);
    assert!(shown.contains(r#""message":"PRIVATE reason","rejected":"PRIVATE output""#), "{shown}");
}

#[test]
fn an_unknown_error_is_explained_once_for_each_function() {
    let turn = Turn::take();
    for name in ["mystery", "riddle", "mystery"] {
        _ = Retrier::new(name, Effect::Pure).failed_as(&Verdict::unknown(), &"what?");
    }
    _ = Retrier::new("plain", Effect::Pure).failed_as(&Verdict::deterministic(), &"no");
    let lines: Vec<_> =
        turn.events().iter().map(line).filter(|it| it.contains("retry::unknown")).collect();
    assert_eq!(lines.len(), 2);
    assert!(lines[1].contains("function=riddle") && lines[1].contains("`reqwest012`"));
}
