//! A sink of your own, as durable as the store.
//!
//! Run it with `cargo run --example outbox`.

use std::{io, thread, time::Duration};

use retry_runtime::{
    Record, retry,
    review::{self, Receipt, Sink},
};
use tokio::{
    io::AsyncWriteExt,
    sync::mpsc,
    time::{Instant, timeout_at},
};

struct Outbox(mpsc::Sender<(Record, Receipt, Instant)>);

impl Sink for Outbox {
    fn accept(&self, record: &Record, receipt: Receipt) {
        let deadline = Instant::now() + Duration::from_secs(2);
        if record.needs_review() && self.0.try_send((record.clone(), receipt, deadline)).is_err() {
            tracing::error!(?record, "the outbox is full");
        }
    }
}

/// Stands for your queue's client. It returns once the record is safe.
async fn publish(path: &std::path::Path, record: &Record) -> io::Result<()> {
    let mut file = tokio::fs::OpenOptions::new().create(true).append(true).open(path).await?;
    file.write_all((serde_json::to_string(record)? + "\n").as_bytes()).await?;
    file.flush().await?;
    file.sync_data().await
}

fn install_outbox(path: std::path::PathBuf) -> io::Result<()> {
    let (sender, mut queue) = mpsc::channel(10_000);
    // A thread of its own, because a blocking call holds up the caller's while it waits.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    review::set_sink(Outbox(sender));
    thread::spawn(move || {
        runtime.block_on(async {
            while let Some((record, receipt, deadline)) = queue.recv().await {
                let sent = timeout_at(deadline, publish(&path, &record)).await;
                if !matches!(sent, Ok(Ok(()))) {
                    tracing::error!(?record, cause = ?sent, "a record may not have been published");
                }
                drop(receipt); // The call returns now.
            }
        })
    });
    Ok(())
}

#[retry(transient = 0, effect = "effectful", key = order)]
fn charge(order: &str) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer for {order}")))
}

fn main() -> io::Result<()> {
    let dir = tempfile::tempdir()?;
    let path = dir.path().join("outbox.jsonl");
    install_outbox(path.clone())?;
    assert!(charge("order-17").is_err());
    assert!(std::fs::read_to_string(path)?.contains("order-17"));
    Ok(())
}

#[test]
fn a_record_is_published_before_its_call_returns() {
    main().unwrap();
}
