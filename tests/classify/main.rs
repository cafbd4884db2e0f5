//! The derive, chains of causes, `json::parse`, and the verdicts of errors that are not HTTP's.

mod chain;
#[cfg(feature = "databases")]
mod databases;
mod derive;
#[cfg(feature = "grpc")]
mod grpc;
mod json;
mod json_fields;
mod messages;
mod strict_lints;
mod tables;
