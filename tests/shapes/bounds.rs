//! The attribute asks for no `Send` or `Sync` that the function did not need.

use std::{cell::Cell, fmt::Display, rc::Rc};

use retry_runtime::{AsKey, Classify, Interrupted, KeyRef, Policy, Upstream, Verdict};
use tokio::task::yield_now;
use tokio_util::sync::CancellationToken;

use crate::support::*;

/// Not `Send`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Local(Rc<Error>);

impl Classify for Local {
    fn classify(&self) -> Verdict {
        self.0.classify()
    }
}

impl From<Interrupted> for Local {
    fn from(interrupted: Interrupted) -> Self {
        Self(Rc::new(interrupted.into()))
    }
}

fn local(script: &Script) -> Result<usize, Local> {
    script.call().map_err(|error| Local(Rc::new(error)))
}

static UPSTREAM: Upstream = Upstream::new("bounds");

#[tokio::test(start_paused = true)]
async fn an_error_that_is_not_send_leaves_the_future_send() {
    macro_rules! check {
        ($attempts:literal: $($options:tt)*) => {{
            #[retry($($options)*)]
            async fn f(script: &Script) -> Result<usize, Local> {
                yield_now().await;
                local(script)
            }
            let script = Script::transient(9);
            assert_eq!(sendable(f(&script)).await.unwrap_err().0.attempt(), $attempts);
            assert_eq!(script.calls(), $attempts);
        }};
    }
    check!(4: effect = "pure");
    check!(4: effect = "idempotent", retry_for = "1m");
    check!(4: effect = "pure", timeout = "1s");
    check!(4: effect = "pure", cancel = CancellationToken::new());
    check!(4: effect = "pure", upstream = UPSTREAM);
    check!(4: effect = "pure", policy = Policy::new(), on_retry = |_, _| {});
    check!(1: effect = "effectful", transient = 0, deadline = "1s", upstream = UPSTREAM);
}

#[tokio::test(start_paused = true)]
async fn neither_a_generic_error_nor_a_value_need_be_send() {
    #[retry(effect = "pure", timeout = "1s", upstream = UPSTREAM)]
    async fn f<E>(script: &Script, call: fn(&Script) -> Result<usize, E>) -> Result<Rc<usize>, E>
    where
        E: Classify + Display + From<Interrupted>,
    {
        yield_now().await;
        call(script).map(Rc::new)
    }
    assert_eq!(*sendable(f(&flaky(), local)).await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_not_send_may_hold_anything() {
    #[retry(effect = "effectful", report = "first", deadline = "1m")]
    async fn f(script: Rc<Script>, idempotency_key: Rc<str>) -> Result<usize, Local> {
        yield_now().await;
        drop(idempotency_key);
        local(&script)
    }
    let call = async { tokio::task::spawn_local(f(Rc::new(flaky()), "k".into())).await.unwrap() };
    assert_eq!(tokio::task::LocalSet::new().run_until(call).await.unwrap_err().0.attempt(), 1);
}

/// `Send`, and not `Sync`.
#[derive(Clone)]
struct Order {
    id: u8,
    count: Cell<u8>,
}

impl AsKey for Order {
    fn as_key(&self) -> KeyRef<'_> {
        self.id.as_key()
    }
}

impl Order {
    fn send(&self, script: &Script) -> Reply {
        script.send(self.count.replace(1))
    }
}

#[tokio::test(start_paused = true)]
#[allow(clippy::needless_arbitrary_self_type)]
async fn an_argument_need_not_be_sync() {
    macro_rules! check {
        ($attempts:literal, $name:ident $(: $ty:ty)?, [$($borrow:tt)*], $($options:tt)*) => {
            check!(@ $attempts, $name, [$name $(: $ty)?], [$($borrow)*], $($options)*)
        };
        (@ $attempts:literal, $name:ident, [$($parameter:tt)*], [$($borrow:tt)*], $($options:tt)*) => {{
            trait Method {
                async fn f($($parameter)*, script: &Script, other: &mut u8) -> Reply;
            }
            impl Method for Order {
                #[retry($($options)*)]
                async fn f($($parameter)*, script: &Script, other: &mut u8) -> Reply {
                    yield_now().await;
                    *other += 1;
                    $name.send(script)
                }
            }
            let (order, mut attempts) = (Order { id: 1, count: Cell::new(0) }, 0);
            let _ = sendable(Order::f($($borrow)* { order }, &flaky(), &mut attempts)).await;
            assert_eq!(attempts, $attempts);
        }};
    }
    check!(3, order: Order, [], effect = "pure", lend(other));
    check!(3, order: Order, [], effect = "pure", lend(other, order));
    check!(3, order: &mut Order, [&mut], effect = "pure", lend(other, order));
    check!(2, order: Order, [], effect = "effectful", key = order, lend(other));
    check!(2, order: Order, [], effect = "effectful", key = order.id, lend(other));
    check!(3, order: Order, [], effect = "pure", on_retry = |_, _| order.count.set(0), lend(other));
    check!(1, order: Order, [], effect = "effectful", key = order, transient = 0);
    check!(3, self, [], effect = "pure", key = self.id, lend(other));
    check!(3, self, [], effect = "pure", lend(other, self));
    check!(3, self: &mut Self, [&mut], effect = "pure", key = self.id, lend(other, self));

    #[retry(effect = "pure")]
    async fn alone(script: &Script, order: Order) -> Reply {
        yield_now().await;
        order.send(script)
    }
    let script = flaky();
    sendable(alone(&script, Order { id: 1, count: Cell::new(0) })).await.unwrap();
    assert_eq!(script.requests(), ["0"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_lent_self_that_is_not_sync_is_send_under_async_trait() {
    #[async_trait::async_trait]
    trait Service {
        async fn peek(&mut self, script: &Script) -> R<&u8>;
    }
    #[async_trait::async_trait]
    impl Service for Order {
        #[retry(effect = "pure", lend(self))]
        async fn peek(&mut self, script: &Script) -> R<&u8> {
            yield_now().await;
            script.call().map(|_| &self.id)
        }
    }
    assert_eq!(Order { id: 1, count: Cell::new(0) }.peek(&flaky()).await, Ok(&1));
}

/// rustc forgets the lifetimes in a future when it checks `Send`, which trips up bounds that name them.
#[tokio::test(start_paused = true)]
async fn errors_and_arguments_with_lifetimes_can_be_spawned() {
    type Boxed = Box<dyn std::error::Error + Send + Sync>;
    #[derive(Debug, thiserror::Error, Classify)]
    enum Static {
        #[error("{0}")]
        #[classify(transient, not_applied)]
        Message(std::borrow::Cow<'static, str>),
        #[error(transparent)]
        Interrupted(#[from] Interrupted),
    }
    macro_rules! spawned {
        ($error:ty, $($options:tt)*) => {{
            #[retry($($options)*)]
            async fn f(script: &Script, names: Vec<&str>, show: &(dyn Fn(&str) -> String + Sync)) -> Result<Box<dyn Display + Send>, $error> {
                for name in names.iter().map(|name| show(name)) {
                    yield_now().await;
                    script.send(name).map_err(|_| Static::Message("busy".into()))?;
                }
                Ok(Box::new(script.calls()))
            }
            let task = tokio::spawn(async { f(&flaky(), vec!["a"], &str::to_owned).await });
            assert_eq!(task.await.unwrap().unwrap().to_string(), "3");
        }};
    }
    macro_rules! with_each_option {
        ($($error:ty),*) => {$(
            spawned!($error, effect = "pure");
            spawned!($error, effect = "pure", classify = |_| Verdict::transient());
            spawned!($error, effect = "at_most_once", on_retry = |_, _| {});
            spawned!($error, effect = "pure", deadline = "1m", upstream = Upstream::new("u"), cancel = CancellationToken::new());
        )*};
    }
    with_each_option!(Boxed, Static, anyhow::Error);
}
