//! Plain functions that return a future.

#![allow(clippy::manual_async_fn)]

use std::pin::Pin;

use futures::{FutureExt, future::BoxFuture};
use retry_runtime::{Policy, Verdict};

use crate::support::*;

trait Service {
    fn ask(&self, script: &Script, text: String) -> impl Future<Output = Reply> + Send;
    fn pay(&mut self, script: &Script) -> impl Future<Output = Reply> + Send;
}

struct Client {
    id: u8,
    count: u8,
    policy: Policy,
}

impl Service for Client {
    #[retry(repairable = 1, policy = self.policy, effect = "pure")]
    fn ask(&self, script: &Script, text: String) -> impl Future<Output = Reply> + Send {
        async move { script.send(text + &feedback!().map(ToString::to_string).unwrap_or_default()) }
    }

    #[retry(key = self.id, policy = self.policy, lend(self), effect = "effectful")]
    fn pay(&mut self, script: &Script) -> impl Future<Output = Reply> + Send {
        async {
            self.count += 1;
            script.send(self.id)
        }
    }
}

#[tokio::test(start_paused = true)]
async fn impl_future_in_a_trait() {
    let mut client = Client { id: 7, count: 0, policy: Policy::new().transient(2) };
    let script = Script::new([Verdict::repairable("!")]);
    client.ask(&script, "t".into()).await.unwrap();
    assert_eq!(script.requests(), ["t", "t!"]);
    assert_eq!((client.pay(&flaky()).await, client.count), (Ok(3), 3));
}

#[tokio::test(start_paused = true)]
async fn boxed_futures() {
    #[retry(effect = "pure")]
    fn pinned(script: &Script, value: Value) -> Pin<Box<dyn Future<Output = Reply> + Send + '_>> {
        Box::pin(async move { value.send(script) })
    }
    #[retry(effect = "pure")]
    fn boxed(script: &Script, value: Value) -> BoxFuture<'_, Reply> {
        async move { value.send(script) }.boxed()
    }
    #[tracing::instrument(skip_all)]
    #[retry(effect = "pure")]
    fn under(script: &Script, value: Value) -> BoxFuture<'_, Reply> {
        Box::pin(async move { value.send(script) })
    }
    #[tracing::instrument(skip_all, err)]
    #[retry(effect = "pure")]
    fn opaque_under(script: &Script, value: Value) -> impl Future<Output = Reply> {
        async move { value.send(script) }
    }
    #[retry(effect = "pure")]
    #[tracing::instrument(skip_all)]
    fn over(script: &Script, value: Value) -> BoxFuture<'_, Reply> {
        Box::pin(async move { value.send(script) })
    }
    let log = Log::default();
    for function in
        [pinned, boxed, under, over, |script, value| opaque_under(script, value).boxed()]
            as [fn(&Script, Value) -> BoxFuture<'_, Reply>; 5]
    {
        function(&Script::transient(1), log.value("v")).await.unwrap();
        assert_eq!(log.take(), "send v', drop v', send v', drop v', drop v");
    }
}

#[tokio::test(start_paused = true)]
async fn ten_layers_grow_by_a_constant_each() {
    async fn base(script: &Script) -> Reply {
        let buffer = [0_u8; 4096];
        tokio::task::yield_now().await;
        script.send(buffer.len())
    }
    macro_rules! layers {
        ($inner:ident) => {};
        ($inner:ident $outer:ident $($rest:ident)*) => {
            #[retry(effect = "pure")]
            async fn $outer(script: &Script) -> Reply {
                $inner(script).await
            }
            layers!($outer $($rest)*);
        };
    }
    layers!(base l1 l2 l3 l4 l5 l6 l7 l8 l9 l10);

    let script = Script::transient(99);
    let [zero, one, ten] =
        [size_of_val(&base(&script)), size_of_val(&l1(&script)), size_of_val(&l10(&script))];
    assert!(zero > 4096 && one - zero <= 128, "{zero} {one}");
    assert!(ten - zero <= 10 * (one - zero), "{zero} {one} {ten}");
    sendable(l10(&script)).await.unwrap_err();
    assert_eq!(script.calls(), 4);
}
