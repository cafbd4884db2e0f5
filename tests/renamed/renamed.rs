//! The attribute and the derive, on the 2021 edition and with the runtime renamed.

#![warn(clippy::pedantic, clippy::nursery)]

use std::cell::RefCell;

use again::{retry, Classify, Interrupted, Invalid};

#[derive(Debug, thiserror::Error, Classify)]
#[classify(crate = again)]
enum Error {
    #[error("busy")]
    #[classify(transient)]
    Busy,
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

#[test]
fn an_async_function_is_repaired() {
    #[retry(crate = again, effect = "pure", repairable = 1, base_delay = "0s", timeout = "1m")]
    async fn ask(prompt: String) -> Result<String, Error> {
        // A keyword only from the 2024 edition on.
        let gen = std::future::ready(attempt!().number()).await;
        match feedback!() {
            _ if gen == 1 => Err(Error::Busy),
            None => Err(Invalid::new("shorter").into()),
            Some(feedback) => Ok(prompt + &format!(" {gen} {feedback}")),
        }
    }
    assert_eq!(pollster::block_on(ask("sum".into())).unwrap(), "sum 3 shorter");
}

#[test]
fn a_blocking_effect_is_retried_with_its_key() {
    #[retry(crate = "::again", effect = "effectful", base_delay = "0s")]
    fn charge(sent: &RefCell<Vec<String>>, idempotency_key: String) -> Result<(), Error> {
        sent.borrow_mut().push(idempotency_key);
        Err(Error::Busy)
    }
    let sent = RefCell::default();
    charge(&sent, "k".into()).unwrap_err();
    assert_eq!(sent.into_inner(), ["k", "k"]);
}
