//! `tally`.

use serde_json::{Value, json};

use crate::support::{Db, days_ago, failure, record, recovered};

fn weeks(db: &Db, options: &[&str]) -> Vec<String> {
    let tally = db.json(&[&["tally"], options].concat());
    let describe = |row: &Value| {
        let mark = if row["persistent"] == true { " persistent" } else { "" };
        format!("{} x{}{mark}", row["week"].as_str().unwrap(), row["calls"])
    };
    tally["weeks"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn weeks_run_on_across_a_years_end() {
    for (times, expected) in [
        (
            &["2026-12-28T00:00:00.000Z", "2027-01-03T23:59:59.999Z", "2027-01-04T00:00:00.000Z"][..],
            &["2026-W53 x2 persistent", "2027-W01 x1 persistent"][..],
        ),
        (
            &["2024-12-29T12:00:00Z", "2024-12-30T12:00:00Z"],
            &["2024-W52 x1 persistent", "2025-W01 x1 persistent"],
        ),
        // 2026 has a week 53, which lies between these two.
        (&["2026-12-27T23:59:59.999Z", "2027-01-04T00:00:00Z"], &["2026-W52 x1", "2027-W01 x1"]),
        (&["2026-12-31T12:00:00Z", "2027-01-01T12:00:00Z"], &["2026-W53 x2"]),
    ] {
        assert_eq!(weeks(&Db::with(times.iter().map(|time| recovered("k", time))), &[]), expected);
    }
}

#[test]
fn persistence_takes_the_same_function_and_tag_and_a_real_fault() {
    let then = |mut changes: Value| {
        changes["started_at"] = "2026-03-09T12:00:00Z".into();
        record("k", changes)
    };
    let db = Db::with([
        recovered("k", "2026-03-02T12:00:00Z"),
        then(json!({"tag": "other"})),
        then(json!({"function": "other"})),
        then(json!({"outcome": "deterministic", "needs_review": false})),
    ]);
    assert_eq!(db.json(&["tally"])["summary"]["persistent"], 0);
    db.add([then(json!({}))]);
    assert_eq!(db.json(&["tally"])["summary"]["persistent"], 1);
    let since = weeks(&db, &["--since", "2026-03-12", "-f", "charge", "-t", "http_504"]);
    assert_eq!(since, ["2026-W11 x2 persistent"]);
    assert!(db.text(&["tally"]).contains("2 ██████████  persistent"));
}

#[test]
fn spend_and_payoff_are_counted_for_each_class() {
    let call = |outcome: &str, attempts: u32, classes: &[&str]| {
        let failures: Vec<_> = (1..).zip(classes).map(|(n, class)| failure(n, class)).collect();
        record("k", json!({"outcome": outcome, "attempt_count": attempts, "failures": failures}))
    };
    let db = Db::with([
        call("recovered", 2, &["transient"]),
        call("recovered", 4, &["transient", "repairable", "transient"]),
        call("exhausted", 4, &["transient"; 4]),
        call("deterministic", 1, &["deterministic"]),
    ]);
    db.add([call("repair_failed", 2, &["repairable"; 2])]);
    let of = |tried: u32, paid_off: u32| json!({"tried": tried, "paid_off": paid_off});
    let spend = json!([
        {"class": "transient", "extra_attempts": 6, "time_ms": 6 * 430,
         "first": of(3, 1), "second": of(2, 1), "third": of(1, 0), "later": of(0, 0)},
        {"class": "repairable", "extra_attempts": 2, "time_ms": 2 * 430,
         "first": of(2, 1), "second": of(0, 0), "third": of(0, 0), "later": of(0, 0)},
    ]);
    assert_eq!(db.json(&["tally"])["spend"], spend);
    assert_eq!(db.json(&["tally", "--class", "Repairable"])["spend"], json!([spend[1]]));
    assert!(db.text(&["tally"]).contains("2s 580ms  1/3 33%       1/2 50%  0/1 0%  -"));
}

#[test]
fn attempts_that_a_record_left_out_are_still_counted() {
    let mut failures: Vec<_> = (1..=8).chain(96..=99).map(|n| failure(n, "transient")).collect();
    failures[0]["took_ms"] = Value::Null;
    failures[1]["waited_ms"] = u64::MAX.into();
    let db = Db::with([record(
        "k",
        json!({"outcome": "recovered", "attempt_count": 100, "failures": failures}),
    )]);
    let spend = &db.json(&["tally"])["spend"][0];
    assert_eq!(spend["extra_attempts"], 99);
    assert_eq!(spend["later"], json!({"tried": 96, "paid_off": 1}));
    assert!(db.text(&["show", "1"]).contains("87 attempts not kept"));
}

#[test]
fn check_fails_on_a_current_fault_or_any_open_doubt() {
    let check = |db: &Db, options: &[&str]| db.run(&[&["tally", "--check"], options].concat()).code;
    let db = Db::with([70, 63, 0].map(|days| recovered("k", &days_ago(days))));
    assert_eq!((check(&db, &[]), check(&db, &["--since", "1y"])), (0, 3));

    db.add([record("k", json!({"in_doubt": true, "started_at": days_ago(400)}))]);
    assert_eq!((check(&db, &[]), check(&db, &["--json"])), (3, 3));
    db.text(&["resolve", "--in-doubt", "--note", "never charged"]);
    assert_eq!(check(&db, &[]), 0);

    db.add([recovered("k", &days_ago(7))]);
    assert_eq!((check(&db, &[]), check(&db, &["--class", "repairable"])), (3, 0));
    assert_eq!(db.run(&["tally"]).code, 0);
}

#[test]
fn an_empty_store_says_so() {
    let db = Db::with([]);
    assert_eq!(
        db.text(&["tally", "--since", "2027-W01"]),
        "No failures since the start of 2027-W01.\n\n0 open items, 0 in doubt.\n"
    );
    assert_eq!(db.text(&["list"]), "0 open items.\n");
    assert_eq!(db.json(&["list"]), json!([]));
    assert_eq!(db.json(&["prune"])["pruned"], 0);
}

#[test]
fn tokens_are_summed_by_function_and_class() {
    let call = |function: &str, classes: &[&str]| {
        let mut failures: Vec<_> = (1..).zip(classes).map(|(n, class)| failure(n, class)).collect();
        failures[1..]
            .iter_mut()
            .for_each(|it| it["tokens"] = json!({"input": u32::MAX, "output": 7}));
        record(
            "k",
            json!({"function": function, "attempt_count": classes.len(), "failures": failures}),
        )
    };
    let db = Db::with([
        call("a", &["transient", "repairable", "repairable"]),
        call("b", &["transient", "transient", "repairable"]),
    ]);
    db.add([call("a", &["transient", "repairable"])]);
    let sum = |class, n: u64| json!({"class": class, "attempts": n, "input_tokens": n * u64::from(u32::MAX), "output_tokens": n * 7});
    let tally = db.json(&["tally"]);
    assert_eq!(tally["tokens"], json!([sum("transient", 1), sum("repairable", 4)]));
    assert_eq!(tally["tokens_by_function"][0]["output_tokens"], 21);
    assert_eq!(
        db.json(&["tally", "-f", "b", "--class", "repairable"])["tokens"],
        json!([sum("repairable", 1)])
    );
    assert!(db.text(&["tally"]).contains("12884901885"));
    let mut hedged = call("a", &["transient", "repairable"]);
    hedged["failures"][0]["beside_twin"] = true.into();
    assert_eq!(Db::with([hedged]).json(&["tally"])["spend"], json!([]));
    assert!(!Db::with([call("a", &["transient"])]).text(&["tally"]).contains("TOKENS"));
}
