//! An axum checkout that charges a card and then writes to a database. It charges once and keeps
//! the order when the client disconnects or repeats its request, or the process dies.
//!
//! ```sh
//! cargo run --example checkout --features databases
//! ```
//!
//! Start with `shop.rs` and `web.rs`. The payment provider is a stand-in on loopback.

mod orders;
mod payments;
mod provider;
mod shop;
mod stage;
#[cfg(test)]
mod tests;
mod web;

use stage::Stage;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let store = folder.path().join("review.db");
    let _review = retry_review::install(&store)?;
    let queue = retry_review::Queue::open(&store)?;
    let stage = Stage::start(&folder.path().join("shop.db"), Some(&queue)).await?;

    stage.hang_up_in_mid_charge("order-1").await?;
    stage.let_provider_answer().await?;
    stage.until_paid("order-1").await?;
    println!("The client hung up in mid-charge, and its order was still marked paid.");

    for (story, key, card) in [
        ("It repeats its request", "order-1", "slow"),
        ("The provider charges, and its answer is lost", "order-2", "lost"),
        ("A card is declined", "order-3", "declined"),
        ("The provider is down", "order-4", "down"),
    ] {
        let (status, order) = stage.buy(key, card, 1).await?;
        println!("{story}: {status} {order}");
    }

    let (requests, charges) = (stage.count("requests").await?, stage.count("charges").await?);
    println!("The provider had {requests} requests, and made {charges} charges.");
    for item in queue.list()? {
        println!("To reconcile at the next start: {} {:?}", item.function(), item.key());
    }
    Ok(())
}
