//! The queue, from a program.

use std::{future::ready, time::Duration};

use retry_review::{Finding, Item, Queue};
use serde_json::{Value, json};

use crate::support::{Db, days_ago, open, record};

fn doubt(key: &str, days: i64) -> Value {
    record(key, json!({"in_doubt": true, "started_at": days_ago(days)}))
}

fn by_key(item: Item) -> impl Future<Output = Finding> {
    ready(match item.key().unwrap() {
        "applied" | "young" => Finding::Applied,
        "not applied" => Finding::NotApplied,
        "unsure" => Finding::Unsure,
        other => panic!("{other} is not in doubt"),
    })
}

#[test]
fn it_lists_and_resolves_as_the_tool_does() {
    let db = Db::with([open("a"), doubt("b", 0), open("a")]);
    let queue = Queue::open(&db.path).unwrap();
    let items = queue.list().unwrap();
    let seen: Vec<_> =
        items.iter().map(|it| (it.key().unwrap(), it.count(), it.in_doubt())).collect();
    assert_eq!(seen, [("b", 1, true), ("a", 2, false)]);
    queue.resolve(items[0].id(), "refunded").unwrap();
    assert!(
        queue.resolve(items[0].id(), "again").unwrap_err().to_string().contains("already resolved")
    );
    assert_eq!(db.json(&["list", "--resolved"])[0]["note"], "refunded");
    assert!(Queue::open(&Db::new().path).is_err(), "it never creates a store");
}

#[tokio::test]
async fn each_answer_but_unsure_closes_its_item_and_young_items_wait() {
    let other = record(
        "other",
        json!({"in_doubt": true, "function": "billing::refund", "started_at": days_ago(1)}),
    );
    let db = Db::with([
        doubt("applied", 1),
        doubt("not applied", 1),
        doubt("unsure", 1),
        doubt("young", 1),
        doubt("young", 0),
        open("failed"),
        other,
    ]);
    let queue = Queue::open(&db.path).unwrap();
    assert!(
        queue.reconcile("billing", by_key).await.unwrap_err().to_string().contains("could mean")
    );
    let found = tokio::spawn(async move { queue.reconcile("Charge", by_key).await })
        .await
        .unwrap()
        .unwrap();
    assert_eq!((found.applied, found.not_applied, found.unsure, found.young), (1, 1, 1, 1));
    let closed = db.json(&["list", "--resolved"]);
    assert_eq!(
        [&closed[0]["note"], &closed[1]["note"]],
        ["reconciled: applied", "reconciled: not applied"]
    );
    assert_eq!(db.jobs().len(), 4);
}

#[tokio::test]
async fn a_job_whose_effects_are_all_settled_is_out_of_doubt_but_still_open() {
    let inside = json!([
        {"function": "charge", "idempotency_key": "applied"},
        {"function": "charge", "idempotency_key": "not applied"},
        {"function": "mail", "idempotency_key": "applied"},
    ]);
    let changes = json!({"function": "checkout", "effect": "idempotent", "in_doubt": true, "inner_effects": inside});
    let db = Db::with([record("order", changes)]);
    let queue = Queue::open(&db.path).unwrap().min_age(Duration::ZERO);
    assert_eq!(queue.reconcile("charge", by_key).await.unwrap().not_applied, 1);
    assert_eq!(queue.reconcile("charge", by_key).await.unwrap().applied, 0);
    assert_eq!(db.jobs(), ["checkout order 1 doubt"]);
    queue.reconcile("mail", by_key).await.unwrap();
    assert_eq!(
        db.json(&["show", "1"])["note"],
        "reconciled: partly applied; the job did not finish"
    );
    assert_eq!(db.jobs(), ["checkout order 1"]);

    // What was applied has no key to protect it.
    assert_eq!(db.text(&["list", "--keys"]), "");
    db.add([record(
        "order",
        json!({"function": "checkout", "outcome": "recovered", "needs_review": false}),
    )]);
    assert!(db.text(&["list"]).contains("possibly done twice"));
}

#[tokio::test]
async fn an_answer_does_not_cover_a_failure_that_came_after_the_question() {
    let db = Db::with([doubt("a", 1)]);
    let ask = |_| {
        db.add([doubt("a", 0)]);
        ready(Finding::NotApplied)
    };
    Queue::open(&db.path).unwrap().reconcile("charge", ask).await.unwrap();
    assert_eq!(db.jobs(), ["billing::charge a 2 doubt"]);
}

#[tokio::test]
async fn what_was_possibly_done_twice_is_left_to_a_person() {
    let db = Db::with([doubt("applied", 2), crate::support::recovered("applied", &days_ago(0))]);
    Queue::open(&db.path).unwrap().reconcile("charge", by_key).await.unwrap();
    assert!(db.text(&["list"]).contains("possibly done twice"));
}
