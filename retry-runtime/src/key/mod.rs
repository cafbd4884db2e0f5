//! Idempotency keys.

mod as_key;
mod idempotency_key;

pub use as_key::{AsKey, KeyRef};
pub use idempotency_key::{IdempotencyKey, InvalidKey};
