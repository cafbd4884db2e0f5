//! A durable review queue for `retry-runtime`.
