//! Generated code must compile and stay silent in the strictest of users' crates.

#![no_implicit_prelude]
#![forbid(unsafe_code)]
#![deny(warnings, unused_qualifications, clippy::pedantic, clippy::nursery)]

use ::retry_runtime as renamed;
use ::std::{assert_eq, boxed::Box, io, time::Duration};

#[derive(Debug, ::thiserror::Error, renamed::Classify)]
#[classify(crate = renamed)]
#[error("failed")]
enum Error {
    Io(#[source] io::Error),
    Again(#[source] Box<Self>),
    #[classify(transient, retry_after = 0, tag = "busy", not_applied, expected)]
    Busy(Duration),
    #[classify(with = slow, retry_after = wait)]
    Slow {
        wait: Duration,
    },
    #[classify(repairable)]
    Wrong,
}

#[derive(renamed::Classify)]
enum Never {}

const fn slow(_: &Duration) -> renamed::Verdict {
    renamed::Verdict::throttled()
}

renamed::register_classifier!(::std::char::ParseCharError, |_| renamed::Verdict::deterministic());

#[::core::prelude::v1::test]
fn the_derive_needs_no_prelude() {
    let _: fn(&Never) -> renamed::Verdict = renamed::Classify::classify;
    for (error, class) in [
        (Error::Io(io::Error::other("odd")), renamed::Class::Unknown),
        (Error::Again(Box::new(Error::Wrong)), renamed::Class::Repairable),
        (Error::Busy(Duration::ZERO), renamed::Class::Transient),
        (Error::Slow { wait: Duration::ZERO }, renamed::Class::Transient),
    ] {
        assert_eq!(renamed::by_source(&error).class(), class);
    }
}
