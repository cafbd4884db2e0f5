//! Blocking functions, with every option that they allow.

use std::{rc::Rc, time::Duration};

use retry_runtime::{Outcome, Policy, Retrying, Upstream, Verdict, observe_blocking};

use crate::support::*;

fn verdict(error: &Error) -> Verdict {
    if error.attempt() == 1 { Verdict::repairable("!") } else { Verdict::transient() }
}

struct Client {
    log: Log,
    count: u8,
    upstream: Upstream,
}

impl Client {
    fn new() -> Self {
        Self { log: Log::default(), count: 0, upstream: Upstream::new("blocking") }
    }

    fn note(&self, retrying: &Retrying<'_>) {
        self.log.note(format!("{:?}", retrying.wait()));
    }

    #[retry(
        effect = "pure", transient = 9, repairable = 1, max_attempts = 4, base_delay = "1ms",
        factor = 3, max_delay = "2ms", jitter = "none", max_retry_after = "1s", retry_for = "1m",
        key = id, lend(self), classify = verdict, on_retry = |_, retrying| self.note(retrying),
        policy = policy, upstream = self.upstream, report = "first", nested = "retry",
        name = "every option", crate = retry_runtime
    )]
    fn ask(&mut self, script: &Script, id: Rc<str>, policy: &Policy, mut text: String) -> Reply {
        self.count += 1;
        text += &feedback!().map(ToString::to_string).unwrap_or_default();
        script.send(format!("{id}{text}{}", attempt!().number()))
    }

    #[tracing::instrument(skip_all, err)]
    #[retry(base_delay = "0s", effect = "pure")]
    fn under(&self, script: &Script) -> R<&Log> {
        script.call().map(|_| &self.log)
    }

    #[retry(base_delay = "0s", lend(self), effect = "pure")]
    #[tracing::instrument(skip_all, ret)]
    fn over(&mut self, script: &Script) -> Reply {
        self.count += 1;
        script.call()
    }
}

#[test]
fn every_option() {
    let (mut client, script) = (Client::new(), Script::transient(9));
    let (result, records) =
        observe_blocking(|| client.ask(&script, "k".into(), &Policy::new(), "t".into()));
    assert_eq!(script.requests(), ["kt1", "kt!2", "kt!3", "kt!4"]);
    assert_eq!((result.unwrap_err().attempt(), client.count), (4, 4));
    assert_eq!(client.log.take(), "0ns, 1ms, 2ms");
    assert_eq!((records[0].function(), records[0].idempotency_key()), ("every option", Some("k")));
}

#[test]
fn either_side_of_instrument() {
    let mut client = Client::new();
    assert!(client.under(&flaky()).is_ok());
    assert_eq!((client.over(&flaky()), client.count), (Ok(3), 3));
}

impl Value {
    #[retry(base_delay = "0s", effect = "pure")]
    fn send_blocking(self, script: &Script) -> Reply {
        self.send(script)
    }
}

#[test]
fn arguments_are_cloned_held_and_dropped_as_in_an_async_function() {
    #[retry(base_delay = Duration::ZERO, effect = "pure")]
    fn f(script: &Script, _: Permit, _held: Permit, value: Value) -> Reply {
        value.send(script)
    }
    let log = Log::default();
    f(&Script::transient(1), log.permit("a"), log.permit("b"), log.value("v")).unwrap();
    assert_eq!(log.take(), "send v', drop v', send v', drop v', drop v, drop b, drop a");
    log.value("v").send_blocking(&Script::transient(1)).unwrap();
    assert_eq!(log.take(), "send v', drop v', send v', drop v', drop v");
}

#[test]
fn effects_keep_their_rules() {
    #[retry(base_delay = "0s", effect = "effectful")]
    fn charge(script: &Script, idempotency_key: Option<&str>) -> Reply {
        script.send(format!("{idempotency_key:?}"))
    }
    #[retry(base_delay = "0s", effect = "at_most_once")]
    fn transfer(script: &Script) -> Reply {
        script.call()
    }
    #[retry(base_delay = "0s", effect = "idempotent")]
    fn stream(script: &Script) -> Reply {
        std::thread::scope(|scope| scope.spawn(|| commit!()).join().unwrap());
        script.call()
    }
    #[retry(transient = 0, effect = "effectful")]
    fn email(script: &Script, permit: Permit) -> Reply {
        drop(permit);
        script.call()
    }
    let (_, records) = observe_blocking(|| {
        [
            charge(&flaky(), Some("k")),
            charge(&flaky(), None),
            transfer(&Script::new([Verdict::transient().not_applied(), Verdict::transient()])),
            stream(&flaky()),
            email(&flaky(), Log::default().permit("p")),
        ]
    });
    let endings: Vec<_> =
        records.iter().map(|record| (record.outcome(), record.attempt_count())).collect();
    use Outcome::*;
    assert_eq!(
        endings,
        [(Exhausted, 2), (NoKey, 1), (MayHaveApplied, 2), (Committed, 1), (Exhausted, 1)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_even_on_a_runtimes_only_thread() {
    #[retry(base_delay = "1ms", effect = "pure")]
    fn f(script: &Script) -> Reply {
        script.call()
    }
    assert_eq!(f(&flaky()), Ok(3));
}
