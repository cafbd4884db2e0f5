//! `list`, `show`, `resolve` and `prune`.

use serde_json::json;

use crate::support::{Db, days_ago, failure, open, record, recovered};

fn mixed() -> Db {
    let db = Db::with([
        record("new", json!({"function": "llm::summarize", "tag": "Refusal"})),
        record("old", json!({"started_at": days_ago(40)})),
        record("doubt", json!({"in_doubt": true, "started_at": days_ago(2)})),
        record(
            "legacy",
            json!({"function": "legacy::charge", "tag": null, "started_at": days_ago(9)}),
        ),
    ]);
    db.add([recovered("fine", &days_ago(50))]);
    db
}

#[test]
fn list_has_every_open_item_with_those_in_doubt_first() {
    assert_eq!(mixed().keys(&[]), ["doubt", "old", "legacy", "new"]);
    let db = Db::with((0..2500).map(|n| open(&format!("key-{n}"))));
    let text = db.text(&["list"]);
    assert_eq!(text.matches("key-").count(), 2500);
    assert!(text.ends_with("2500 open items.\n"));
}

#[test]
fn filters_are_read_as_people_type_them() {
    let db = mixed();
    for (options, keys) in [
        (&["--function", "billing::charge"][..], &["doubt", "old"][..]),
        (&["--function", " Billing::* "], &["doubt", "old"]),
        (&["--function", "charge"], &["doubt", "old", "legacy"]),
        (&["-f", "llm", "-f", "legacy"], &["legacy", "new"]),
        (&["--function", "char"], &[]),
        (&["--function", "%' OR 1=1 --"], &[]),
        (&["--tag", "refusal"], &["new"]),
        (&["--tag", "-"], &["legacy"]),
        (&["--key", "old"], &["old"]),
        (&["--in-doubt"], &["doubt"]),
        (&["--since", "36H"], &["new"]),
        (&["--since", "1 week ago"], &["doubt", "new"]),
        (&["--older-than", "1 month"], &["old"]),
        (&["--older-than", "1d 12h", "--since", "2w", "--tag", "HTTP_504"], &["doubt"]),
        (&["--since", &days_ago(3)], &["doubt", "new"]),
        (&["--since", &days_ago(3)[..10]], &["doubt", "new"]),
        (&["--before", "2020-w53"], &[]),
    ] {
        assert_eq!(db.keys(options), keys, "{options:?}");
    }
    assert!(db.run(&["list", "-f", "chrage"]).err.contains("no record has the function `chrage`"));
    for bad in ["7", "soon", "", "99999999y"] {
        db.refuses(&["list", "--since", bad], "expected an age");
    }
    db.refuses(&["prune", "--older-than", "1M"], "minutes or months");
    db.refuses(&["list", "--since", "1d", "--older-than", "2d"], "no call is both");
}

#[test]
fn show_gives_the_whole_record_and_a_timeline() {
    let failures = [failure(1, "transient"), failure(2, "repairable"), failure(9, "transient")];
    let changes = json!({"outcome": "recovered", "needs_review": false, "attempt_count": 10, "failures": failures});
    let mut stored = record("k", changes);
    let db = Db::with([stored.clone()]);
    let added = json!({"id": 1, "status": "no_review", "count": 1, "resolved_at": null, "note": null, "records": [stored]});
    stored.as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
    assert_eq!(db.json(&["show", "#1"]), stored);
    let timeline = "\
ATTEMPT  AT      TOOK  THEN WAITED  RESULT      TAG       MESSAGE
1        +0s     30ms  400ms        transient   http_504  gateway timeout
2        +430ms  30ms  400ms        repairable  http_504  gateway timeout
…        -       -     -            -           -         6 attempts not kept
9        -       30ms  400ms        transient   http_504  gateway timeout
10       -       -     -            succeeded   -         -
";
    let text = db.text(&["show", "1"]);
    assert!(text.ends_with(timeline), "{text}");
    db.refuses(&["show", "2"], "there is no item 2");
}

#[test]
fn resolve_by_id_is_all_or_nothing_and_keeps_the_first_note() {
    let db = mixed();
    let done = db.json(&["resolve", "1,3", "3", "--note", "refunded"]);
    assert_eq!(done, json!({"resolved": 2, "in_doubt": 1}));
    db.refuses(&["resolve", "2", "99", "--note", "x"], "there is no item 99");
    db.refuses(&["resolve", "2", "3", "--note", "x"], "item 3 was already resolved");
    db.refuses(&["resolve", "2", "5", "--note", "x"], "item 5 needs no review");
    assert_eq!(db.keys(&[]), ["old", "legacy"]);
    assert_eq!(db.json(&["resolve", "--all", "--note", "later"])["resolved"], 2);
    assert_eq!(db.json(&["show", "3"])["note"], "refunded");
    assert_eq!(db.keys(&["--resolved"]), ["new", "old", "doubt", "legacy"]);
}

#[test]
fn resolve_never_guesses_what_was_meant() {
    let db = mixed();
    db.refuses(&["resolve", "--note", "x"], "say what to resolve");
    db.refuses(&["resolve", "1"], "--note");
    db.refuses(&["resolve", "1", "--note", " "], "blank");
    db.refuses(&["resolve", "--tag", "", "--note", "x"], "blank");
    db.refuses(&["resolve", "1", "--tag", "refusal", "--note", "x"], "not both");
    db.refuses(&["resolve", "-f", "charge", "--note", "x"], "could mean");
    assert_eq!(db.json(&["resolve", "-f", "chrage", "--note", "x"])["resolved"], 0);
    assert_eq!(db.keys(&[]).len(), 4);
    db.text(&["resolve", "-f", "billing", "--older-than", "7d", "--note", "x"]);
    assert_eq!(db.keys(&[]), ["doubt", "legacy", "new"]);
}

#[test]
fn prune_keeps_open_items_fresh_notes_and_the_tally() {
    let db = mixed();
    db.text(&["resolve", "--key", "legacy", "--note", "x"]);
    let tally = db.json(&["tally"]);
    assert_eq!(db.json(&["prune", "--older-than", "1d"])["pruned"], 1);
    assert_eq!(db.keys(&["--all"]), ["new", "old", "doubt", "legacy"]);
    assert_eq!(db.json(&["prune", "--older-than", "2999-01-01"])["pruned"], 1);
    assert_eq!(db.keys(&["--all"]), ["new", "old", "doubt"]);
    assert_eq!(db.json(&["tally"]), tally);
    db.add([open("next")]);
    assert_eq!(db.json(&["list", "--key", "next"])[0]["id"], 6, "an id is never used twice");
}

#[test]
fn resolve_and_prune_go_on_past_one_step() {
    let db = Db::with(
        (0..2300)
            .map(|n| record(&format!("k{n}"), json!({"tag": if n == 1500 { "b" } else { "a" }}))),
    );
    assert_eq!(db.json(&["resolve", "--tag", "a", "--note", "x"])["resolved"], 2299);
    assert_eq!(db.json(&["prune", "--older-than", "0"])["pruned"], 2299);
    assert_eq!(db.json(&["list", "--all"])[0]["tag"], "b");
}

#[test]
fn a_key_may_start_with_a_hyphen() {
    assert_eq!(Db::with([open("-Xk3"), open("a")]).keys(&["--key", "-Xk3"]), ["-Xk3"]);
}

#[test]
fn show_names_the_effects_inside_a_call() {
    let inner = json!([
        {"function": "billing::charge", "idempotency_key": "order-17"},
        {"function": "mail::send", "idempotency_key": null},
    ]);
    let db = Db::with([record("job", json!({"inner_effects": inner, "inner_effect_count": 5}))]);
    let shown = db.text(&["show", "1"]);
    let inside: Vec<_> =
        shown.lines().filter_map(|line| line.strip_prefix("Inside")).map(str::trim).collect();
    assert_eq!(inside, ["billing::charge, key order-17", "mail::send, with no key", "and 3 more"]);
}

#[test]
fn outcomes_and_keys_can_be_repeated() {
    let ending = |key, outcome| record(key, json!({"outcome": outcome}));
    let db =
        Db::with([ending("a", "exhausted"), ending("b", "out_of_time"), ending("c", "unknown")]);
    assert_eq!(db.keys(&["--outcome", " Out-Of-Time"]), ["b"]);
    assert_eq!(db.keys(&["-o", "exhausted", "-o", "unknown"]), ["a", "c"]);
    assert_eq!(db.keys(&["--key", "c", "--key", "b"]), ["b", "c"]);
    db.refuses(&["list", "--outcome", "exausted"], "exhausted");
    assert_eq!(db.json(&["resolve", "-o", "unknown,exhausted", "-n", "x"])["resolved"], 2);
}

#[test]
fn the_keys_to_run_again_leave_out_what_could_be_done_twice() {
    let db = Db::with([
        record("failed", json!({})),
        record("protected", json!({"in_doubt": true})),
        record("forgotten", json!({"in_doubt": true, "started_at": days_ago(1)})),
        record("once", json!({"in_doubt": true, "effect": "at_most_once"})),
        record("once", json!({"function": "mail"})),
        record("", json!({"idempotency_key": null})),
    ]);
    let ran = db.run(&["list", "--keys"]);
    assert_eq!(ran.out, "protected\nfailed\n");
    assert!(ran.err.contains("left out 4 open items"), "{}", ran.err);
    assert_eq!(db.json(&["list", "--keys", "-f", "mail"]), json!([]));
}
