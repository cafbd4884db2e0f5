//! Verdicts for HTTP responses, completions and reqwest's errors.

mod allowances;
mod attempts;
mod builder;
mod client;
mod completions;
mod limits;
mod proofs;
mod replies;
mod reported;
mod responses;
mod server;
mod shop;
mod streams;
mod tables;
mod tokens;
mod transport;
mod words;

use builder::builder;
use words::{headers, status, words};
