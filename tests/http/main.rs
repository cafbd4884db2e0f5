//! Verdicts for HTTP responses, completions and reqwest's errors.

mod allowances;
mod attempts;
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

use words::{headers, status, words};

/// A client that trusts no certificate, and so needs none from the system.
fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().tls_certs_only([])
}
