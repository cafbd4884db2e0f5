use std::{error::Error, fmt, io, sync::Arc, time::Duration};

use retry_runtime::{
    Class, Classify, ClassifyExt, Interrupted, Invalid, Verdict, by_source,
    http::{HeaderMap, HttpError, StatusCode},
    register_classifier,
};

type Boxed = Box<dyn Error + Send + Sync>;

/// An error that nothing recognises.
#[derive(Debug, thiserror::Error)]
#[error("connection reset, timed out, 503, try again")]
struct Plain(#[source] Option<Boxed>);

#[derive(Debug, thiserror::Error, Classify)]
#[error("{self:?}")]
enum Derived {
    #[classify(transient)]
    Warming,
    #[classify(deterministic)]
    Fatal(#[source] Boxed),
    #[classify(unknown)]
    Unsure(#[source] Boxed),
    Wrapping(#[source] Boxed),
}

fn reset() -> io::Error {
    io::ErrorKind::ConnectionReset.into()
}

fn plain(cause: impl Into<Boxed>) -> Plain {
    Plain(Some(cause.into()))
}

fn assert_found_in_every_wrapper<E: Classify + Error + Send + Sync + 'static>(new: impl Fn() -> E) {
    let verdict = new().classify();
    assert_ne!(verdict.class(), Class::Unknown);
    let shared: Arc<dyn Error + Send + Sync> = Arc::new(new());
    for (wrapper, found) in [
        ("Box", (Box::new(new()) as Box<dyn Error>).classify()),
        ("Box + Send", (Box::new(new()) as Box<dyn Error + Send>).classify()),
        ("Box + Send + Sync", Boxed::from(new()).classify()),
        ("source", by_source(&plain(plain(new())))),
        ("boxed source", by_source(&plain(Box::new(Box::new(new())) as Boxed))),
        ("shared source", by_source(&plain(Arc::new(new())))),
        ("shared, erased source", by_source(&plain(shared))),
        ("io", io::Error::other(io::Error::other(new())).classify()),
        ("anyhow", anyhow::Error::new(new()).context("a").context("b").classify()),
        ("anyhow of a box", anyhow::anyhow!(Boxed::from(new())).context("a").classify()),
        ("derived", Boxed::from(Derived::Wrapping(new().into())).classify()),
    ] {
        assert_eq!(found, verdict, "{} in {wrapper}", std::any::type_name::<E>());
    }
}

#[test]
fn known_types_keep_their_verdict_in_every_wrapper() {
    assert_found_in_every_wrapper(reset);
    assert_found_in_every_wrapper(|| Derived::Warming);
    assert_found_in_every_wrapper(|| Interrupted::CircuitOpen);
    assert_found_in_every_wrapper(|| Invalid::new("shorter").with_rejected("long"));
    assert_found_in_every_wrapper(|| {
        Err::<(), _>(reset()).classify_as(Verdict::deterministic().with_tag("mine")).unwrap_err()
    });
    assert_found_in_every_wrapper(|| {
        HttpError::new(StatusCode::TOO_MANY_REQUESTS, HeaderMap::new(), "")
    });
    assert_found_in_every_wrapper(|| reqwest::Proxy::all("http://[").unwrap_err());
    #[cfg(feature = "databases")]
    assert_found_in_every_wrapper(|| sqlx::Error::PoolTimedOut);
    #[cfg(feature = "grpc")]
    assert_found_in_every_wrapper(|| tonic::Status::unavailable("down"));
}

#[test]
fn interrupted_keeps_its_verdict_as_an_io_error() {
    for interrupted in [Interrupted::Timeout, Interrupted::Deadline, Interrupted::Cancelled] {
        assert_eq!(io::Error::from(interrupted).classify(), interrupted.classify());
    }
}

#[test]
fn words_never_decide() {
    assert_eq!(by_source(&Plain(None)), Verdict::unknown());
    assert_eq!(anyhow::anyhow!("{}", reset()).classify(), Verdict::unknown());
    assert_eq!(io::Error::other("timed out").classify(), Verdict::unknown());
}

#[test]
fn the_outermost_recognised_error_decides() {
    assert_eq!(by_source(&plain(Derived::Fatal(reset().into()))).tag(), Some("Fatal"));
    assert_eq!(by_source(&plain(Derived::Unsure(reset().into()))).class(), Class::Unknown);
    let denied = io::Error::new(io::ErrorKind::PermissionDenied, Derived::Warming);
    assert_eq!(denied.classify().class(), Class::Deterministic);
}

#[test]
fn a_value_used_as_anyhow_context_is_recognised_in_its_place() {
    use anyhow::Context;
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("gone")]
    #[classify(deterministic)]
    struct Gone;

    let failed = || Err::<(), _>(reset());
    for (result, tag) in [
        (failed().context(Gone), "Gone"),
        (failed().context(Gone).context(Derived::Warming).context("a"), "Warming"),
        (failed().context(Derived::Warming).context(Gone), "Gone"),
        (failed().context(Interrupted::Cancelled).context(Gone), "cancelled"),
        (None.context(Invalid::new("name one")), "invalid"),
    ] {
        assert_eq!(result.unwrap_err().classify().tag(), Some(tag));
    }
}

#[test]
fn a_cancellation_anywhere_wins() {
    let cancelled = io::Error::new(io::ErrorKind::TimedOut, plain(Interrupted::Cancelled));
    let error = Err::<(), _>(Derived::Fatal(cancelled.into())).classify_as(Verdict::transient());
    assert_eq!(by_source(&error.unwrap_err()).class(), Class::Cancelled);
}

#[test]
fn classify_as_keeps_the_message_and_the_error() {
    let verdict = Verdict::throttled().with_retry_after(Duration::from_secs(1));
    let error = Err::<(), _>(reset()).classify_as(verdict.clone()).unwrap_err();
    assert_eq!((error.classify(), error.to_string()), (verdict.clone(), reset().to_string()));
    assert!(error.into_inner().is::<io::Error>());
    let caused = Err::<(), _>(plain(reset())).classify_as(verdict.clone()).unwrap_err();
    assert!(caused.source().unwrap().is::<io::Error>());
    assert_eq!(Ok::<_, anyhow::Error>(1).classify_as(verdict).unwrap(), 1);
}

#[test]
fn a_registered_function_recognises_a_type_and_overrules_its_own_verdict() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("theirs")]
    #[classify(transient)]
    struct Theirs(&'static str);
    register_classifier!(Theirs, |error| Verdict::deterministic().with_tag(error.0));

    /// Need not be `Send`.
    #[derive(Debug, thiserror::Error)]
    #[error("local")]
    struct Local(std::rc::Rc<()>);
    fn of_local(_: &Local) -> Verdict {
        Verdict::throttled()
    }
    register_classifier!(Local, of_local);

    assert_eq!(by_source(&plain(Theirs("x"))), Verdict::deterministic().with_tag("x"));
    assert_eq!(by_source(&Local(().into())), Verdict::throttled());
}

#[test]
fn an_endless_chain_ends() {
    #[derive(Debug, Classify)]
    #[classify(with = by_source)]
    struct Cycle;
    impl fmt::Display for Cycle {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("cycle")
        }
    }
    impl Error for Cycle {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }

    assert_eq!(by_source(&Cycle).class(), Class::Unknown);
    assert_eq!(by_source(&plain(reset())), reset().classify(), "the next walk starts afresh");
}

#[test]
fn nested_walks_do_not_multiply() {
    let deep = |root: Boxed| (0..100).fold(root, |cause, _| Derived::Wrapping(cause).into());
    assert_eq!(deep(reset().into()).classify(), reset().classify());
    assert_eq!(deep(Interrupted::Cancelled.into()).classify().class(), Class::Cancelled);
}

#[test]
fn a_refused_connection_proves_nothing_since_an_open_socket_can_report_it_too() {
    let refused = || io::Error::from(io::ErrorKind::ConnectionRefused);
    for verdict in [
        refused().classify(),
        anyhow::Error::new(refused()).classify(),
        by_source(&plain(refused())),
    ] {
        assert_eq!(verdict, Verdict::transient().with_tag("io_connection_refused"));
    }
}
