use retry_runtime::testing::no_wait;

use super::*;

async fn timeline_with(model: Option<Model>) -> Vec<String> {
    let log = Timeline::default();
    no_wait(run(model, NOTES, &log)).await.unwrap();
    log.lines()
}

#[tokio::test]
async fn the_four_calls_go_as_told() {
    let lines = timeline_with(None).await;
    let expected = [
        "server 429",
        "error HTTP 429",
        "retry transient (http_429): sends the same request in 1.",
        "server 200",
        "error ",
        "retry repairable",
        "server the prompt now ends: Your last reply was rejected: ",
        "server 200",
        r#"ok "Launch moved", with the tasks ["Fix login", "Tell support"]"#,
        "server key order-17 is new",
        "error ",
        "retry transient (connection_lost)",
        "server same key, same bytes: replays its answer; charges made: 1",
        "ok charge ch_1, for 1999 cents",
        "server 401",
        "error HTTP 401",
        "stop deterministic (http_401): ends at attempt 1, and goes to review",
        "server 200 quarantined",
        "error the service said",
        "stop unknown",
    ];
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
    for (line, start) in lines.iter().zip(expected) {
        assert!(line.starts_with(start), "{line:?} should start with {start:?}");
    }
    assert!(lines[6].contains("tasks"), "the feedback names the field: {}", lines[6]);
}

#[tokio::test]
async fn the_summary_alone_goes_to_another_server() {
    let other = Timeline::default();
    let model = Api::new(service::start(&other).await.unwrap()).unwrap().model();
    let lines = timeline_with(Some(model)).await;
    assert_eq!(other.lines().len(), 4);
    assert!(lines[4].starts_with("ok \"Launch moved\""), "{lines:#?}");
}
