//! The tests of reqwest's responses and errors, on 0.12.

#[path = "../http/allowances.rs"]
mod allowances;
#[path = "../http/attempts.rs"]
mod attempts;
#[path = "../http/completions.rs"]
mod completions;
#[path = "../http/limits.rs"]
mod limits;
#[path = "../http/replies.rs"]
mod replies;
#[path = "../http/responses.rs"]
mod responses;
#[path = "../http/server.rs"]
mod server;
#[path = "../http/streams.rs"]
mod streams;
#[path = "../http/tables.rs"]
mod tables;
#[path = "../http/tokens.rs"]
mod tokens;
#[path = "../http/transport.rs"]
mod transport;
#[path = "../http/words.rs"]
mod words;

use words::{headers, status, words};

fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
}
