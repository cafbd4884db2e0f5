use std::{fmt::Debug, io, num::ParseIntError, time::Duration};

use retry_runtime::{Classify, Invalid, Verdict, by_source};

const WAIT: Duration = Duration::from_secs(7);

fn reset() -> io::Error {
    io::ErrorKind::ConnectionReset.into()
}

#[test]
fn marks_give_the_verdict_and_the_name_gives_the_tag() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("{self:?}")]
    enum Error {
        #[classify(transient)]
        WarmingUp,
        #[classify(throttled, retry_after = wait, not_applied)]
        Busy {
            wait: Duration,
        },
        #[classify(transient, retry_after = 1)]
        Later(u8, Option<Duration>),
        #[classify(repairable)]
        TooLong(usize),
        #[classify(deterministic, tag = "missing")]
        #[classify(expected)]
        NotFound,
        #[classify(cancelled)]
        Left,
        #[classify(unknown)]
        Odd(#[source] io::Error),
        Unmarked(io::Error),
    }

    for (error, verdict) in [
        (Error::WarmingUp, Verdict::transient().with_tag("WarmingUp")),
        (
            Error::Busy { wait: WAIT },
            Verdict::throttled().with_retry_after(WAIT).not_applied().with_tag("Busy"),
        ),
        (
            Error::Later(1, Some(WAIT)),
            Verdict::transient().with_retry_after(WAIT).with_tag("Later"),
        ),
        (Error::Later(1, None), Verdict::transient().with_tag("Later")),
        (Error::TooLong(9), Verdict::repairable("TooLong(9)").with_tag("TooLong")),
        (Error::NotFound, Verdict::deterministic().expected().with_tag("missing")),
        (Error::Left, Verdict::cancelled().with_tag("Left")),
        (Error::Odd(reset()), Verdict::unknown().with_tag("Odd")),
        (Error::Unmarked(reset()), Verdict::unknown().with_tag("Unmarked")),
    ] {
        assert_eq!(error.classify(), verdict, "{error}");
    }
}

#[test]
fn a_wrapping_variant_passes_the_verdict_on_unchanged() {
    #[derive(Debug, thiserror::Error, Classify)]
    enum Error {
        #[error("from")]
        From(#[from] io::Error),
        #[error("source")]
        Source(u8, #[source] io::Error),
        #[error("named {path}")]
        Named { path: String, source: io::Error },
        #[error(transparent)]
        Transparent(anyhow::Error),
        #[error("optional")]
        Optional(#[source] Option<io::Error>),
        #[error("recursive")]
        Recursive(#[source] Box<Self>),
        #[error(transparent)]
        Invalid(Invalid),
        #[error("tagged")]
        #[classify(tag = "disk", expected)]
        Tagged(#[source] io::Error),
    }

    for error in [
        Error::From(reset()),
        Error::Source(1, reset()),
        Error::Named { path: "a".into(), source: reset() },
        Error::Transparent(reset().into()),
        Error::Optional(Some(reset())),
        Error::Recursive(Box::new(reset().into())),
    ] {
        assert_eq!(error.classify(), reset().classify(), "{error}");
    }
    assert_eq!(Error::Optional(None).classify(), Verdict::unknown());
    assert_eq!(
        Error::Invalid(Invalid::new("shorter").with_rejected("long")).classify(),
        Verdict::repairable("shorter").with_rejected("long").with_tag("invalid")
    );
    assert_eq!(Error::Tagged(reset()).classify(), Verdict::transient().with_tag("disk").expected());
}

#[test]
fn the_types_class_is_for_every_variant_without_one() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("{self:?}")]
    #[classify(deterministic, not_applied)]
    enum Error {
        Plain,
        Wrapping(#[from] io::Error),
        #[classify(expected)]
        Detailed,
        #[classify(transient)]
        Own,
    }

    let of_type = Verdict::deterministic().not_applied();
    assert_eq!(Error::Plain.classify(), of_type.clone().with_tag("Plain"));
    assert_eq!(Error::Wrapping(reset()).classify(), of_type.clone().with_tag("Wrapping"));
    assert_eq!(Error::Detailed.classify(), of_type.with_tag("Detailed").expected());
    assert_eq!(Error::Own.classify(), Verdict::transient().with_tag("Own"));
}

#[test]
fn a_with_function_takes_the_field_or_the_whole_error() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("{self:?}")]
    enum Error {
        #[classify(with = of_field)]
        Field(#[from] ParseIntError),
        #[classify(with = Self::of_whole, not_applied)]
        Whole(u16),
        #[classify(with = Self::of_whole)]
        Two(u16, u16),
        #[classify(with = of_text)]
        Coerced(String),
        #[classify(with = by_source)]
        Erased(io::Error),
        #[classify(with = Classify::classify)]
        Generic(io::Error),
    }
    fn of_field(error: &ParseIntError) -> Verdict {
        Verdict::deterministic().with_tag(format!("{:?}", error.kind()))
    }
    fn of_text(text: &str) -> Verdict {
        Verdict::repairable(text)
    }
    impl Error {
        fn of_whole(&self) -> Verdict {
            if matches!(self, Self::Whole(503)) { Verdict::transient() } else { Verdict::unknown() }
        }
    }

    let empty = "".parse::<u8>().unwrap_err();
    assert_eq!(Error::Field(empty).classify(), Verdict::deterministic().with_tag("Empty"));
    assert_eq!(Error::Whole(503).classify(), Verdict::transient().with_tag("Whole").not_applied());
    assert_eq!(Error::Two(1, 2).classify(), Verdict::unknown().with_tag("Two"));
    assert_eq!(Error::Coerced("x".into()).classify(), Verdict::repairable("x").with_tag("Coerced"));
    assert_eq!(Error::Erased(reset()).classify(), reset().classify());
    assert_eq!(Error::Generic(reset()).classify(), reset().classify());
}

#[test]
fn structs_are_marked_like_variants() {
    #[derive(Classify)]
    #[classify(throttled, retry_after = wait)]
    struct NotAnError {
        wait: Duration,
    }
    #[derive(Debug, thiserror::Error, Classify)]
    #[error(transparent)]
    struct Newtype(io::Error);
    #[derive(Classify)]
    struct Unit;

    assert_eq!(
        NotAnError { wait: WAIT }.classify(),
        Verdict::throttled().with_retry_after(WAIT).with_tag("NotAnError")
    );
    assert_eq!(Newtype(reset()).classify(), reset().classify());
    assert_eq!(Unit.classify(), Verdict::unknown().with_tag("Unit"));
}

#[test]
fn only_the_generic_fields_that_are_read_need_a_verdict() {
    #[derive(Debug, thiserror::Error, Classify)]
    enum Error<'a, E, Payload: Debug, const N: usize> {
        #[error(transparent)]
        Inner(E),
        #[error("bad {0} in {1:?}")]
        #[classify(repairable)]
        Bad(&'a str, [Payload; N]),
    }
    #[derive(Classify)]
    enum Tree<E> {
        Leaf { source: E },
        Branch { source: Box<Tree<E>> },
    }

    assert_eq!(Error::<_, u8, 1>::Inner(reset()).classify(), reset().classify());
    assert_eq!(
        Error::<io::Error, _, 1>::Bad("age", [3]).classify(),
        Verdict::repairable("bad age in [3]").with_tag("Bad")
    );
    let tree = Tree::Branch { source: Box::new(Tree::Leaf { source: reset() }) };
    assert_eq!(tree.classify(), reset().classify());
}
