use anyhow::Result;
use reqwest::StatusCode;
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::NamedTempFile;

use crate::{orders::Orders, shop::Shop, stage::Stage};

const PAID: &str = r#"{"cents":1250,"status":"paid","charge":"ch_1"}"#;

async fn start() -> Result<(Stage, NamedTempFile)> {
    let database = NamedTempFile::new()?;
    Ok((Stage::start(database.path(), None).await?, database))
}

async fn execute(database: &NamedTempFile, sql: &'static str) -> Result<()> {
    let options = SqliteConnectOptions::new().filename(database.path());
    sqlx::query(sql).execute(&mut SqliteConnection::connect_with(&options).await?).await?;
    Ok(())
}

async fn requests_and_charges(stage: &Stage) -> Result<(usize, usize)> {
    Ok((stage.count("requests").await?, stage.count("charges").await?))
}

#[tokio::test]
async fn an_order_is_written_after_its_client_hangs_up() -> Result<()> {
    let (stage, _database) = start().await?;
    stage.hang_up_in_mid_charge("a").await?;
    assert_eq!(stage.shop.orders.get(&"a".parse()?).await?.status, "pending");
    stage.let_provider_answer().await?;
    stage.until_paid("a").await?;

    assert_eq!(stage.buy("a", "slow", 1).await?, (StatusCode::OK, PAID.into()));
    assert_eq!(requests_and_charges(&stage).await?, (1, 1));
    Ok(())
}

#[tokio::test]
async fn a_repeat_during_the_charge_gets_the_same_charge() -> Result<()> {
    let (stage, _database) = start().await?;
    stage.hang_up_in_mid_charge("a").await?;
    assert_eq!(stage.buy("a", "slow", 1).await?, (StatusCode::OK, PAID.into()));
    assert_eq!(requests_and_charges(&stage).await?, (2, 1));
    Ok(())
}

#[tokio::test]
async fn requests_at_once_charge_once_for_each_key() -> Result<()> {
    let (stage, _database) = start().await?;
    let keys = ["a", "b"].repeat(4);
    let answers = futures::future::try_join_all(keys.iter().map(|key| stage.buy(key, "good", 1)));
    let answers = answers.await?;
    assert!(answers.iter().all(|(status, _)| *status == StatusCode::OK), "{answers:?}");
    assert!(answers.chunks(2).all(|pair| pair == &answers[..2]), "{answers:?}");
    assert_eq!(stage.count("charges").await?, 2);
    Ok(())
}

#[tokio::test]
async fn a_lost_answer_is_asked_for_again() -> Result<()> {
    let (stage, _database) = start().await?;
    assert_eq!(stage.buy("a", "lost", 1).await?, (StatusCode::OK, PAID.into()));
    assert_eq!(requests_and_charges(&stage).await?, (2, 1));
    Ok(())
}

#[tokio::test]
async fn a_declined_card_is_tried_once() -> Result<()> {
    let (stage, _database) = start().await?;
    for _ in 0..2 {
        assert_eq!(stage.buy("a", "declined", 1).await?.0, StatusCode::PAYMENT_REQUIRED);
    }
    assert_eq!(requests_and_charges(&stage).await?, (1, 0));
    Ok(())
}

#[tokio::test]
async fn a_charge_in_doubt_stays_pending_and_stops_before_its_key_expires() -> Result<()> {
    let (stage, database) = start().await?;
    assert_eq!(stage.buy("a", "down", 1).await?.0, StatusCode::ACCEPTED);
    assert_eq!(stage.count("requests").await?, 3);

    execute(&database, "UPDATE orders SET opened_at = unixepoch('now', '-1 day')").await?;
    assert_eq!(stage.buy("a", "down", 1).await?.0, StatusCode::CONFLICT);
    stage.shop.resume().await?;
    assert_eq!(stage.count("requests").await?, 3);
    Ok(())
}

#[tokio::test]
async fn a_write_that_fails_after_the_charge_is_made_good_by_a_repeat() -> Result<()> {
    let (stage, database) = start().await?;
    let fault = "CREATE TRIGGER fault BEFORE UPDATE ON orders BEGIN SELECT RAISE(ABORT, 'no'); END";
    execute(&database, fault).await?;
    assert_eq!(stage.buy("a", "good", 1).await?.0, StatusCode::SERVICE_UNAVAILABLE);

    execute(&database, "DROP TRIGGER fault").await?;
    assert_eq!(stage.buy("a", "good", 1).await?, (StatusCode::OK, PAID.into()));
    assert_eq!(requests_and_charges(&stage).await?, (2, 1));
    Ok(())
}

#[tokio::test]
async fn a_restart_finishes_an_order_that_stopped_in_mid_charge() -> Result<()> {
    let (stage, database) = start().await?;
    let key = "a".parse()?;
    tokio::select! {
        order = stage.shop.checkout(&key, "slow", 1250) => panic!("finished too soon: {order:?}"),
        charged = stage.until_charged() => charged?,
    }

    let orders = Orders::connect(database.path()).await?;
    let restarted = Shop { orders, payments: stage.shop.payments.clone() };
    restarted.resume().await?;
    assert_eq!(restarted.orders.get(&key).await?.charge.as_deref(), Some("ch_1"));
    assert_eq!(requests_and_charges(&stage).await?, (2, 1));
    Ok(())
}

#[tokio::test]
async fn a_bad_or_reused_key_charges_nothing() -> Result<()> {
    let (stage, _database) = start().await?;
    stage.buy("a", "good", 1).await?;
    assert_eq!(stage.buy("a", "good", 2).await?.0, StatusCode::UNPROCESSABLE_ENTITY);
    assert_eq!(stage.buy("a", "other", 1).await?.0, StatusCode::UNPROCESSABLE_ENTITY);
    for key in ["", "two words"] {
        let (status, reason) = stage.buy(key, "good", 1).await?;
        assert_eq!(status, StatusCode::BAD_REQUEST);
        assert!(reason.contains("idempotency key"), "{reason}");
    }
    assert_eq!(requests_and_charges(&stage).await?, (1, 1));
    Ok(())
}

#[tokio::test]
async fn a_charge_in_doubt_is_looked_up_even_after_its_key_has_expired() -> Result<()> {
    let ((stage, database), folder) = (start().await?, tempfile::tempdir()?);
    let store = folder.path().join("review.db");
    let guard = retry_review::install(&store)?;
    let key = "looked-up".parse()?;
    tokio::select! {
        order = stage.shop.checkout(&key, "slow", 1250) => panic!("finished too soon: {order:?}"),
        charged = stage.until_charged() => charged?,
    }
    drop(guard);
    execute(&database, "UPDATE orders SET opened_at = 0").await?;

    let queue = retry_review::Queue::open(&store)?.min_age(std::time::Duration::ZERO);
    stage.shop.reconcile(&queue).await?;
    assert_eq!(stage.shop.orders.get(&key).await?.charge.as_deref(), Some("ch_1"));
    assert_eq!(requests_and_charges(&stage).await?, (1, 1));
    assert!(queue.list()?.iter().all(|item| item.key() != Some(key.child("charge").as_str())));
    Ok(())
}
