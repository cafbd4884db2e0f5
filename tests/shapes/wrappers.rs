//! One set of methods, under each kind of trait and on each side of `#[instrument]`.

use std::sync::Arc;

use retry_runtime::{IdempotencyKey, Outcome, Policy, Upstream, Verdict, observe};
use tokio_util::sync::CancellationToken;

use crate::support::*;

#[derive(Clone, Debug)]
pub struct Parts {
    id: String,
    count: u8,
    log: Log,
    policy: Policy,
    token: CancellationToken,
    upstream: Arc<Upstream>,
}

fn parts() -> Parts {
    Parts {
        id: "id".into(),
        count: 0,
        log: Log::default(),
        policy: Policy::new().transient(2),
        token: CancellationToken::new(),
        upstream: Arc::new(Upstream::new("parts")),
    }
}

/// Lets a default method reach the parts.
trait HasParts: AsRef<Parts> + AsMut<Parts> + Clone + Send + Sync + 'static {}

impl HasParts for Parts {}

impl AsRef<Self> for Parts {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl AsMut<Self> for Parts {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

/// `$of` leads from `self` to the parts, and `$of_mut` likewise.
macro_rules! methods {
    ($emit:ident $wrapper:tt, [$($above:meta)?], [$($below:meta)?], [$($of:tt)*], [$($of_mut:tt)*]) => {
        $emit! { $wrapper
            $(#[$above])?
            #[retry(repairable = 1, effect = "pure")]
            $(#[$below])?
            async fn macros(&self, script: &Script, mut text: String, (a, _): (String, Permit), _: Permit) -> R<&str> {
                text += &feedback!().map(ToString::to_string).unwrap_or_default();
                if attempt!().number() == 3 {
                    commit!();
                }
                script.send(a + &text)?;
                Ok(&self$($of)*.id)
            }

            $(#[$above])?
            #[retry(transient = 2, effect = "effectful")]
            $(#[$below])?
            async fn keyed(&self, script: &Script, key: IdempotencyKey) -> Reply {
                script.send(format!("{key}"))
            }

            $(#[$above])?
            #[retry(
                effect = "effectful", key = self$($of)*.id, policy = self$($of)*.policy, cancel = self$($of)*.token,
                upstream = self$($of)*.upstream, on_retry = |_, _| self$($of)*.log.note("retry"), deadline = "1m"
            )]
            $(#[$below])?
            async fn shared(&self, script: &Script) -> Reply {
                script.send(&self$($of)*.id)
            }

            $(#[$above])?
            #[retry(
                effect = "effectful", key = self$($of)*.id, policy = self$($of)*.policy, cancel = &self$($of)*.token,
                upstream = &self$($of)*.upstream, on_retry = |_, _| self$($of)*.log.note("retry"), lend(self, seen)
            )]
            $(#[$below])?
            async fn lent(&mut self, script: &Script, seen: &mut Vec<u8>) -> Reply {
                self$($of_mut)*.count += 1;
                seen.extend([self$($of)*.count]);
                script.send(&self$($of)*.id)
            }

            $(#[$above])?
            #[retry(
                effect = "effectful", key = self$($of)*.id, policy = self$($of)*.policy, cancel = self$($of)*.token,
                upstream = self$($of)*.upstream, on_retry = |_, _| self$($of)*.log.note("retry"), timeout = "1s"
            )]
            $(#[$below])?
            async fn owned(self, script: &Script) -> Reply {
                let this = self;
                script.send(&this$($of)*.id)
            }

            $(#[$above])?
            #[retry(
                effect = "effectful", key = (*self)$($of)*.id, policy = (*self)$($of)*.policy, cancel = (*self)$($of)*.token,
                upstream = (*self)$($of)*.upstream, on_retry = |_, _| (*self)$($of)*.log.note("retry")
            )]
            $(#[$below])?
            async fn counted(self: Arc<Self>, script: &Script) -> Reply {
                let this = self;
                script.send(&(*this)$($of)*.id)
            }

            $(#[$above])?
            #[retry(
                effect = "effectful", key = parts.id, policy = parts.policy, cancel = parts.token,
                upstream = parts.upstream, on_retry = |_, _| parts.log.note("retry")
            )]
            $(#[$below])?
            async fn argument(script: &Script, parts: Parts) -> Reply {
                script.send({ parts }.id)
            }

            $(#[$above])?
            #[retry(transient = 0, effect = "effectful", key = self$($of)*.id, cancel = self$($of)*.token)]
            $(#[$below])?
            async fn owned_once(self, script: &Script, value: Value) -> Reply {
                let this = self;
                drop(value);
                script.send(&this$($of)*.id)
            }

            $(#[$above])?
            #[retry(
                transient = 0, effect = "effectful", key = self$($of)*.id, cancel = self$($of)*.token,
                upstream = self$($of)*.upstream
            )]
            $(#[$below])?
            async fn borrowed_once(&mut self, script: &Script, value: Value) -> Reply {
                self$($of_mut)*.count += 1;
                drop(value);
                script.send(&self$($of)*.id)
            }

            $(#[$above])?
            #[retry(transient = 0, effect = "effectful", key = id, cancel = token, upstream = upstream)]
            $(#[$below])?
            async fn arguments_once(script: &Script, id: String, token: CancellationToken, upstream: Arc<Upstream>) -> Reply {
                drop(token);
                script.send(id + &upstream.name()[..0])
            }
        }
    };
}

macro_rules! default_methods {
    ([$($wrapper:meta)?] $($methods:tt)*) => {
        type Subject = Parts;
        use std::convert::identity as subject;

        $(#[$wrapper])?
        trait Methods: HasParts { $($methods)* }
        impl Methods for Parts {}
    };
}

macro_rules! inherent_methods {
    ([$($wrapper:meta)?] $($methods:tt)*) => {
        #[derive(Clone)]
        struct Subject(Parts);
        use Subject as subject;

        $(#[$wrapper])?
        impl Subject { $($methods)* }
    };
}

macro_rules! implemented_methods {
    ([$($wrapper:meta)?] $($methods:tt)*) => {
        #[derive(Clone)]
        struct Subject(Parts);
        use Subject as subject;

        $(#[$wrapper])?
        trait Methods {
            async fn macros(&self, _: &Script, _: String, _: (String, Permit), _: Permit) -> R<&str>;
            async fn keyed(&self, _: &Script, _: IdempotencyKey) -> Reply;
            async fn shared(&self, _: &Script) -> Reply;
            async fn lent(&mut self, _: &Script, _: &mut Vec<u8>) -> Reply;
            async fn owned(self, _: &Script) -> Reply;
            async fn counted(self: Arc<Self>, _: &Script) -> Reply;
            async fn argument(_: &Script, _: Parts) -> Reply;
            async fn owned_once(self, _: &Script, _: Value) -> Reply;
            async fn borrowed_once(&mut self, _: &Script, _: Value) -> Reply;
            async fn arguments_once(_: &Script, _: String, _: CancellationToken, _: Arc<Upstream>) -> Reply;
        }
        $(#[$wrapper])?
        impl Methods for Subject { $($methods)* }
    };
}

async fn assert_retried_by_its_parts(call: impl AsyncFnOnce(Parts, &Script) -> Reply) {
    let (parts, script) = (parts(), Script::transient(9));
    let log = parts.log.clone();
    let (_, records) = observe(call(parts, &script)).await;
    assert_eq!(script.requests(), ["id"; 3]);
    assert_eq!((log.take().as_str(), records[0].idempotency_key()), ("retry, retry", Some("id")));
}

async fn assert_tried_once(call: impl AsyncFnOnce(Parts, &Script) -> Reply) {
    let script = flaky();
    let (_, records) = observe(call(parts(), &script)).await;
    assert_eq!((script.calls(), records[0].idempotency_key()), (1, Some("id")));
}

macro_rules! suite {
    ($name:ident: $($methods:tt)*) => {
        mod $name {
            use super::*;

            methods!($($methods)*);

            #[tokio::test(start_paused = true)]
            async fn body_macros_and_arguments() {
                let (this, log) = (subject(parts()), Log::default());
                let script = Script::new([Verdict::repairable("!"), Verdict::transient(), Verdict::transient()]);
                let pair = ("a".into(), log.permit("p"));
                let (_, records) = observe(this.macros(&script, "t".into(), pair, log.permit("p"))).await;
                assert_eq!(script.requests(), ["at", "at!", "at!"]);
                assert_eq!(records[0].outcome(), Outcome::Committed);
                assert_eq!(log.take(), "drop p, drop p");
                assert_eq!(this.keyed(&flaky(), IdempotencyKey::random()).await, Ok(3));
            }

            #[tokio::test(start_paused = true)]
            async fn options_with_retries_on() {
                let mut seen = Vec::new();
                assert_retried_by_its_parts(async |parts, script| subject(parts).shared(script).await).await;
                assert_retried_by_its_parts(async |parts, script| subject(parts).lent(script, &mut seen).await).await;
                assert_retried_by_its_parts(async |parts, script| subject(parts).owned(script).await).await;
                assert_retried_by_its_parts(async |parts, script| Arc::new(subject(parts)).counted(script).await).await;
                assert_retried_by_its_parts(async |parts, script| Subject::argument(script, parts).await).await;
                assert_eq!(seen, [1, 2, 3]);
            }

            #[tokio::test(start_paused = true)]
            async fn options_with_retries_off() {
                let log = Log::default();
                assert_tried_once(async |parts, script| subject(parts).owned_once(script, log.value("a")).await).await;
                assert_tried_once(async |parts, script| subject(parts).borrowed_once(script, log.value("b")).await).await;
                assert_tried_once(async |parts, script| Subject::arguments_once(script, parts.id, parts.token, parts.upstream).await).await;
                assert_eq!(log.take(), "drop a, drop b");
            }
        }
    };
}

suite!(inherent: inherent_methods [], [], [], [.0], [.0]);
suite!(native: implemented_methods [], [], [], [.0], [.0]);
suite!(native_default: default_methods [], [], [], [.as_ref()], [.as_mut()]);
suite!(boxed: implemented_methods [async_trait::async_trait], [], [], [.0], [.0]);
suite!(boxed_local: implemented_methods [async_trait::async_trait(?Send)], [], [], [.0], [.0]);
suite!(boxed_default: default_methods [async_trait::async_trait], [], [], [.as_ref()], [.as_mut()]);
suite!(under_instrument: inherent_methods [], [tracing::instrument(skip_all, err)], [], [.0], [.0]);
suite!(over_instrument: inherent_methods [], [], [tracing::instrument(skip_all, ret)], [.0], [.0]);
suite!(boxed_under_instrument: implemented_methods [async_trait::async_trait], [tracing::instrument(skip_all)], [], [.0], [.0]);
suite!(boxed_over_instrument: implemented_methods [async_trait::async_trait], [], [tracing::instrument(skip_all, err)], [.0], [.0]);

#[tokio::test(start_paused = true)]
async fn one_span_covers_the_whole_call_in_either_order() {
    #[tracing::instrument(skip(script), fields(length = text.len()), err)]
    #[retry(effect = "pure")]
    async fn under(script: &Script, text: String) -> Reply {
        drop(text);
        script.send(format!("{:?}", tracing::Span::current().id().unwrap()))
    }
    #[retry(effect = "pure")]
    #[tracing::instrument(skip(script), fields(length = text.len()), err)]
    async fn over(script: &Script, text: String) -> Reply {
        drop(text);
        script.send(format!("{:?}", tracing::Span::current().id().unwrap()))
    }
    let subscriber = tracing_subscriber::fmt().with_writer(std::io::sink).finish();
    let _subscribed = tracing::subscriber::set_default(subscriber);
    let scripts = [flaky(), flaky()];
    under(&scripts[0], String::new()).await.unwrap();
    over(&scripts[1], String::new()).await.unwrap();
    for spans in scripts.map(|script| script.requests()) {
        assert_eq!(spans, [spans[0].as_str(); 3]);
    }
}
