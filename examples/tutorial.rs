//! The program of `docs/tutorial.md`.
//!
//! Run it with `cargo run --example tutorial`.

#![expect(dead_code, reason = "the stand-in provider declines no card")]

use std::io;

use retry_runtime::{Classify, IdempotencyKey, Invalid, explain, json, retry};

#[retry(effect = "pure", base_delay = "10ms")]
async fn fetch(id: &str) -> io::Result<String> {
    // The first connection is reset.
    if attempt!().number() == 1 {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    Ok(format!("{id}: two teas at 3.50"))
}

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    #[error(transparent)]
    Network(#[from] std::io::Error),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("the card was declined")]
    #[classify(deterministic, not_applied, expected)]
    Declined,
}

#[retry(effect = "pure", repairable = 1)]
async fn price(order: &str) -> Result<u64, Error> {
    let mut prompt = format!("The total of {order}, in cents, as JSON.");
    if let Some(reason) = feedback!() {
        prompt += &format!(" Your last reply was rejected: {reason}");
    }
    // This model needs to be told.
    let reply = if prompt.contains("rejected") { "700" } else { "Seven dollars!" };
    Ok(json::parse(reply)?)
}

#[retry(effect = "effectful", base_delay = "10ms")]
async fn charge(cents: u64, key: &IdempotencyKey) -> Result<(), Error> {
    println!("POST /charges, {cents} cents, Idempotency-Key: {key}");
    // The provider's answer never comes.
    Err(io::Error::from(io::ErrorKind::TimedOut).into())
}

async fn check_out(id: &IdempotencyKey) -> Result<(), Error> {
    let cents = price(&fetch(id.as_str()).await?).await?;
    charge(cents, id).await
}

#[tokio::main]
async fn main() {
    match explain(check_out(&"order-17".parse().unwrap())).await {
        Ok(()) => println!("paid"),
        Err(error) if error.in_doubt() => println!("ask the provider before charging again"),
        Err(error) => println!("not paid: {error:#}"),
    }
}

#[tokio::test]
async fn a_lost_answer_is_in_doubt() {
    use retry_runtime::{Outcome, observe, testing::no_wait};

    let (_, records) = observe(no_wait(check_out(&"order-17".parse().unwrap()))).await;
    let outcomes: Vec<_> = records.iter().map(|record| record.outcome()).collect();
    assert_eq!(outcomes, [Outcome::Recovered, Outcome::Recovered, Outcome::Exhausted]);
    assert!(records[2].in_doubt());
}

#[test]
fn the_tutorial_shows_this_program() {
    let squeeze = |text: &str| text.replace(|c: char| c.is_whitespace() || c == ',', "");
    let program = squeeze(include_str!("tutorial.rs"));
    let blocks = include_str!("../docs/tutorial.md").split("```rust\n").skip(1);
    // The first block's `main` is replaced further down.
    let code = blocks.map(|block| {
        block
            .split("```")
            .next()
            .unwrap()
            .split("#[tokio::main]\nasync fn main() ->")
            .next()
            .unwrap()
    });
    for line in code
        .flat_map(str::lines)
        .filter(|line| !line.starts_with("# ") && !line.starts_with("use "))
    {
        assert!(program.contains(&squeeze(line)), "{line}");
    }
}
