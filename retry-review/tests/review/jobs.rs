//! One item for each failing job, which a later success closes.

use std::{
    io::{self, ErrorKind},
    time::Duration,
};

use retry_review::{Finding, Item, Queue};
use retry_runtime::{ClassifyExt, Verdict, retry, testing::no_wait};
use serde_json::json;

use crate::support::{Db, copy, days_ago, finish, open, record, recovered, store_of_copy};

type Answer = Option<ErrorKind>;
const OK: Answer = None;
const REFUSED: Answer = Some(ErrorKind::ConnectionRefused);
const LOST: Answer = Some(ErrorKind::TimedOut);

fn answer(answer: Answer, key: &str) -> io::Result<()> {
    let failed = answer.map_or(Ok(()), |kind| Err(io::Error::new(kind, key)));
    let proof = Verdict::transient().not_applied().with_tag("io_connection_refused");
    if answer == REFUSED { failed.classify_as(proof).map_err(io::Error::other) } else { failed }
}

#[retry(name = "read", effect = "pure")]
async fn read(with: Answer) -> io::Result<()> {
    answer(with, "")
}

#[retry(name = "embed", effect = "pure", key = id)]
async fn embed(id: &str, with: Answer) -> io::Result<()> {
    answer(with, id)
}

#[retry(name = "charge", effect = "effectful", key = id)]
async fn charge(id: &str, with: Answer) -> io::Result<()> {
    answer(with, id)
}

#[retry(name = "mail", effect = "at_most_once", key = id)]
async fn mail(id: &str, with: Answer) -> io::Result<()> {
    answer(with, id)
}

#[retry(name = "job", effect = "idempotent", key = _id)]
async fn job<F: AsyncFn() -> io::Result<()>>(_id: &str, body: &F) -> io::Result<()> {
    body().await
}

#[retry(name = "layer", effect = "idempotent")]
async fn layer<F: AsyncFn() -> io::Result<()>>(body: &F) -> io::Result<()> {
    body().await
}

/// Makes the calls in another process, and gives its store. In that process it gives `None`.
async fn after(calls: impl Future) -> Option<Db> {
    if let Some(store) = store_of_copy() {
        let _guard = retry_review::install(store).unwrap();
        no_wait(calls).await;
        return None;
    }
    let db = Db::new();
    assert_eq!(finish(copy(&db, "")), "");
    Some(db)
}

fn note(db: &Db, key: &str) -> String {
    db.json(&["list", "--all", "--key", key])[0]["note"].as_str().unwrap_or_default().to_owned()
}

#[tokio::test]
async fn a_job_that_fails_again_stays_one_item_and_its_doubt_is_sticky() {
    let calls = async {
        for with in [REFUSED, LOST, REFUSED] {
            charge("a", with).await.unwrap_err();
            read(with).await.unwrap_err();
        }
        embed("a", LOST).await.unwrap_err();
    };
    let Some(db) = after(calls).await else { return };
    assert_eq!(db.jobs(), ["charge a 3 doubt", "embed a 1", "read - 1", "read - 1", "read - 1"]);
    let item = db.json(&["show", "1"]);
    let doubts: Vec<_> =
        item["records"].as_array().unwrap().iter().map(|it| &it["in_doubt"]).collect();
    assert_eq!((doubts.len(), doubts.iter().filter(|it| ***it == true).count()), (3, 1));
    assert_eq!(item["tag"], "io_connection_refused");
    assert_eq!(db.text(&["show", "1"]).matches("ATTEMPT").count(), 3);
    db.text(&["resolve", "--all", "-n", "x"]);
    assert_eq!(db.json(&["prune", "--before", "0"])["pruned"], 5);
    db.execute("INSERT INTO weekly_unstored SELECT NULL, NULL FROM history; INSERT INTO weekly_unstored SELECT NULL, NULL FROM doubts");
}

#[tokio::test]
async fn a_success_closes_the_item_unless_it_may_have_done_the_work_twice() {
    let calls = async {
        for with in [LOST, OK] {
            _ = (embed("pure", with).await, charge("keyed", with).await, mail("once", with).await);
            _ = job("unkeyed inside", &async || mail("inner", with).await).await;
            _ = job("keyed inside", &async || charge("same", with).await).await;
            _ = job("new key", &async || charge(&format!("{with:?}"), with).await).await;
        }
        _ = (mail("refused", REFUSED).await, mail("refused", OK).await);
        _ = (embed("again", OK).await, embed("again", LOST).await, charge("again", OK).await);
    };
    let Some(db) = after(calls).await else { return };
    let open = [
        "embed again 1",
        "job new key 1 doubt",
        "job unkeyed inside 1 doubt",
        "mail once 1 doubt",
        "mail refused 1",
    ];
    assert_eq!(db.jobs(), open);
    assert_eq!(db.keys(&["--resolved"]), ["pure", "keyed", "keyed inside"]);
    assert_eq!(note(&db, "keyed"), "a later call succeeded");
    for key in ["once", "new key", "unkeyed inside"] {
        assert!(note(&db, key).contains("possibly done twice"), "{key}");
    }
    assert!(note(&db, "refused").contains("succeeded") && !note(&db, "refused").contains("twice"));
    assert_eq!(db.text(&["list", "--keys"]), "again\n");
}

#[test]
fn a_key_protects_for_a_day_from_its_first_use() {
    let doubt = |key, days| record(key, json!({"in_doubt": true, "started_at": days_ago(days)}));
    let db = Db::with([doubt("old", 2), doubt("old", 0), doubt("fresh", 0), open("later")]);
    db.add([
        recovered("old", &days_ago(0)),
        recovered("fresh", &days_ago(0)),
        recovered("later", &days_ago(1)),
    ]);
    assert_eq!(db.keys(&[]), ["old", "later"]);
    assert!(note(&db, "old").contains("24 hours"));
}

#[tokio::test]
async fn a_rerun_may_skip_what_is_known_to_be_done_but_not_replace_what_is_unknown() {
    let calls = async {
        _ = job("resumed", &async || charge("done", OK).await.and(read(LOST).await)).await;
        job("resumed", &async || mail("receipt", OK).await).await.unwrap();
        _ = job("elsewhere", &async || charge("unknown", LOST).await).await;
        job("elsewhere", &async || mail("invoice", OK).await).await.unwrap();
    };
    let Some(db) = after(calls).await else { return };
    assert_eq!(db.jobs(), ["job elsewhere 1 doubt"]);
}

#[tokio::test]
async fn a_failure_that_is_passed_up_is_listed_under_the_outermost_key() {
    let calls = async {
        let straight =
            async || layer(&async || job("inner", &async || read(LOST).await).await).await;
        let mapped = async || read(LOST).await.map_err(|_| io::Error::from(ErrorKind::BrokenPipe));
        let denied = async || read(Some(ErrorKind::PermissionDenied)).await;
        for _ in 0..2 {
            _ = (
                job("straight", &straight).await,
                job("mapped", &mapped).await,
                job("denied", &denied).await,
            );
            _ = layer(&async || layer(&async || charge("no outer key", LOST).await).await).await;
        }
        _ = job("mended", &straight).await;
        job("mended", &async || read(OK).await).await.unwrap();
        // A failure that the job lives with is not the job's.
        job("carried on", &async || embed("skipped", LOST).await.or(Ok(()))).await.unwrap();
    };
    let Some(db) = after(calls).await else { return };
    let open = [
        "charge no outer key 2 doubt",
        "embed skipped 1",
        "job denied 2",
        "job mapped 2",
        "job straight 2",
    ];
    assert_eq!(db.jobs(), open);
    assert_eq!(db.keys(&["-f", "job", "-o", "exhausted"]), ["straight", "mapped"]);
    assert_eq!(db.keys(&["--resolved"]), ["mended"]);
}

fn denied<T>(_: T) -> io::Error {
    ErrorKind::PermissionDenied.into()
}

#[tokio::test]
async fn a_job_keeps_the_doubt_of_any_failure_inside_it() {
    let calls = async {
        for (key, answers) in [("first", [LOST, REFUSED]), ("last", [REFUSED, LOST])] {
            for with in answers {
                _ = job(key, &async || charge(key, with).await).await;
            }
        }
    };
    let Some(db) = after(calls).await else { return };
    assert_eq!(db.jobs(), ["job first 2 doubt", "job last 2 doubt"]);
}

#[tokio::test]
async fn a_job_shows_the_latest_reason_that_is_more_than_passed_up() {
    let calls = async {
        _ = job("own", &async || read(LOST).await.map_err(denied)).await;
        _ = job("half done", &async || charge("a", OK).await.and(read(LOST).await)).await;
    };
    let Some(db) = after(calls).await else { return };
    assert_eq!(db.keys(&["--outcome", "deterministic"]), ["own"]);
    assert_eq!(db.keys(&["--outcome", "exhausted", "--in-doubt"]), ["half done"]);
}

#[tokio::test]
async fn a_call_with_no_key_joins_the_one_item_inside_it_unless_it_hid_a_success() {
    let calls = async {
        _ = layer(&async || charge("joined", LOST).await.map_err(denied)).await;
        _ = layer(&async || charge("hidden", OK).await.and(embed("a", LOST).await)).await;
        _ = layer(&async || read(LOST).await.or(read(LOST).await).map_err(denied)).await;
    };
    let Some(db) = after(calls).await else { return };
    let open = [
        "charge joined 1 doubt",
        "embed a 1",
        "layer - 1",
        "layer hidden 1 doubt",
        "read - 1",
        "read - 1",
    ];
    assert_eq!(db.jobs(), open);
    assert_eq!(db.json(&["show", "1"])["records"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn an_effect_with_no_key_gives_its_doubt_to_the_item_that_it_joins() {
    #[retry(name = "send", effect = "at_most_once")]
    async fn send() -> io::Result<()> {
        embed("a", LOST).await.map_err(|_| ErrorKind::BrokenPipe.into())
    }
    let Some(db) = after(send()).await else { return };
    assert_eq!(db.jobs(), ["embed a 1 doubt"]);
    let queue = Queue::open(&db.path).unwrap().min_age(Duration::ZERO);
    queue.reconcile("send", async |_| Finding::NotApplied).await.unwrap();
    assert_eq!(db.jobs(), ["embed a 1"]);
}

#[test]
fn a_call_that_recovers_is_no_failure_of_its_job() {
    let db = Db::with([open("a"), recovered("a", &days_ago(0))]);
    assert_eq!(db.json(&["list", "--resolved"])[0]["count"], 1);
    assert_eq!(db.keys(&["--all"]), ["a", "a"]);
}

#[tokio::test]
async fn jobs_that_share_a_failing_step_are_each_listed() {
    let calls = async {
        let shared = async || embed("token", LOST).await;
        _ = tokio::join!(job("a", &shared), job("b", &shared), job("c", &shared));
    };
    let Some(db) = after(calls).await else { return };
    assert_eq!(db.jobs(), ["job a 1", "job b 1", "job c 1"]);
}

#[tokio::test]
async fn a_job_that_recovers_closes_what_failed_inside_it() {
    #[retry(name = "job", effect = "pure", key = _id, classify = |_| Verdict::transient())]
    async fn second_try(_id: &str) -> io::Result<()> {
        read(LOST.filter(|_| attempt!().number() == 1)).await
    }
    let Some(db) = after(second_try("a")).await else { return };
    assert_eq!(db.jobs(), [""; 0]);
    assert_eq!(db.json(&["list", "--resolved"])[0]["note"], "job then succeeded, with key a");
}

#[tokio::test]
async fn keys_that_cannot_be_kept_as_they_are_are_not_taken_for_one_job() {
    let key = |end| format!("{}{end}", "k".repeat(600));
    let calls = async {
        [
            embed(&key(1), LOST).await,
            embed(&key(2), OK).await,
            embed("a\tb", LOST).await,
            embed("a b", OK).await,
        ]
    };
    let Some(db) = after(calls).await else {
        return;
    };
    assert_eq!(db.jobs().len(), 2);
}

#[tokio::test]
async fn the_jobs_of_a_batch_stay_their_own_when_the_batch_fails() {
    let batch = async || {
        let first = embed("a", LOST).await;
        first.and(embed("b", LOST).await)
    };
    let Some(db) = after(job("batch", &batch)).await else { return };
    assert_eq!(db.jobs(), ["embed a 1", "embed b 1", "job batch 1"]);
}

#[tokio::test]
async fn failures_with_no_key_close_with_their_job_however_they_reach_it() {
    let calls = async {
        for with in [LOST, OK] {
            let cleaning_up = async || {
                let result = read(with).await;
                tokio::task::yield_now().await;
                result
            };
            let both = async || tokio::try_join!(cleaning_up(), cleaning_up()).map(drop);
            _ = (job("later", &cleaning_up).await, job("both", &both).await);
        }
    };
    let Some(db) = after(calls).await else { return };
    assert_eq!(
        (db.jobs(), db.keys(&["--resolved"])),
        (vec![], vec!["later".into(), "both".into()])
    );
}

#[tokio::test]
async fn a_job_that_recovers_closes_nothing_that_never_succeeded() {
    #[retry(name = "job", effect = "pure", key = _id)]
    async fn best_effort(_id: &str) -> io::Result<()> {
        _ = (embed("extra", LOST).await, read(LOST).await);
        answer(Some(ErrorKind::BrokenPipe).filter(|_| attempt!().number() == 1), "")
    }
    let Some(db) = after(best_effort("a")).await else { return };
    assert_eq!(db.jobs(), ["embed extra 2", "read - 1", "read - 1"]);
}

#[tokio::test]
async fn a_key_that_is_made_afresh_protects_no_rerun() {
    let random = async || charge(retry_runtime::IdempotencyKey::random().as_str(), LOST).await;
    let Some(db) = after(job("a", &random)).await else { return };
    assert_eq!(
        (db.jobs(), db.text(&["list", "--keys"])),
        (vec!["job a 1 doubt".into()], String::new())
    );
}

#[tokio::test]
async fn an_answer_about_an_effect_covers_its_parts_and_no_others() {
    #[retry(name = "request", effect = "at_most_once")]
    async fn request(with: Answer) -> io::Result<()> {
        answer(with, "")
    }
    #[retry(name = "text", effect = "at_most_once", key = _id)]
    async fn text(_id: &str, with: Answer) -> io::Result<()> {
        layer(&async || request(with).await).await
    }
    #[retry(name = "order", effect = "effectful", key = id)]
    async fn order(id: &str) -> io::Result<()> {
        text(id, LOST).await
    }
    let calls = async {
        let two = async || text("a\"%", OK).await.and(text("b", LOST).await);
        _ = job("unsent", &async || text("b", REFUSED).await.or(text("c", LOST).await)).await;
        _ = job("two", &two).await;
        _ = job("half known", &async || text("d", OK).await.and(text("?", LOST).await)).await;
        _ = job("also alone", &async || request(OK).await.and(text("e", LOST).await)).await;
        _ = order("an effect").await;
    };
    let Some(db) = after(calls).await else { return };
    let ask = async |item: Item| match item.key().unwrap() {
        "?" => Finding::Unsure,
        "c" => Finding::NotApplied,
        _ => Finding::Applied,
    };
    Queue::open(&db.path).unwrap().min_age(Duration::ZERO).reconcile("text", ask).await.unwrap();
    for (key, expected) in [
        ("unsent", "reconciled: not applied; the job did not finish"),
        ("two", "reconciled: applied; the job did not finish"),
        ("half known", ""),
        ("also alone", "reconciled: all but request"),
        ("an effect", "reconciled: all but order"),
    ] {
        assert_eq!(note(&db, key), expected, "{key}");
    }
    assert_eq!(db.text(&["list", "--function", "job", "--keys"]), "unsent\n");
}
