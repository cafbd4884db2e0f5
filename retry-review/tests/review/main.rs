//! The store and the tool, as users meet them.

#![cfg(feature = "cli")]

#[cfg(unix)]
mod calls;
mod files;
#[cfg(unix)]
mod jobs;
#[cfg(unix)]
mod ledger;
mod queue;
mod reconcile;
#[path = "../support/mod.rs"]
mod support;
mod tally;
mod terminal;
mod trouble;
