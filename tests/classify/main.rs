//! The derive, cause chains, and the verdicts of errors that are not HTTP's.

mod derive;
mod json;
mod strict_lints;
