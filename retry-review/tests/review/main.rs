//! The store and the tool, as users meet them.

#![cfg(feature = "cli")]

#[cfg(unix)]
mod calls;
mod files;
mod queue;
mod support;
mod tally;
mod terminal;
mod trouble;
