//! Ways to place an order: right, nested and wrongly labelled. None draws its waits at random, so
//! that a seed gives the same run.

use futures::{FutureExt, future::LocalBoxFuture};
use retry_runtime::{
    Decision, Effect, IdempotencyKey, Interrupted, Jitter, Policy, Retrier, retry,
};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::server::{Fault, Server};
use crate::script::ms;

const QUICK: Policy = Policy::new().transient(3).base_delay(ms(20)).jitter(Jitter::None);

pub struct Order {
    pub server: Server,
    pub key: IdempotencyKey,
    pub cancel: CancellationToken,
}

type Paid = Result<(), Fault>;
pub type Caller = for<'a> fn(&'a Order) -> LocalBoxFuture<'a, Paid>;

pub const SAFE: &[Caller] = &[
    |order| order.keyed(Some(&order.key)).boxed_local(),
    |order| order.keyed(None).boxed_local(),
    |order| order.unkeyed().boxed_local(),
    |order| order.checkout(Some(&order.key)).boxed_local(),
    |order| order.checkout(None).boxed_local(),
    |order| order.three_layers().boxed_local(),
    |order| order.labelled_pure().boxed_local(),
    |order| order.fresh_key_in_the_attempt().boxed_local(),
    |order| order.by_hand().boxed_local(),
    |order| order.by_run().boxed_local(),
];

/// The mistake that no library can see: a plain loop that makes a key for each attempt.
pub const FRESH_KEY_LOOP: Caller = |order| {
    async {
        for _ in 0..3 {
            if order.keyed(Some(&IdempotencyKey::random())).await.is_ok() {
                return Ok(());
            }
        }
        Err(Fault::Reset)
    }
    .boxed_local()
};

/// An effect that the library is never told of.
pub const UNDECLARED: Caller = |order| order.server.charge(None).boxed_local();

impl Order {
    #[retry(timeout = "200ms", deadline = "600ms", cancel = self.cancel, policy = QUICK, effect = "effectful")]
    async fn keyed(&self, idempotency_key: Option<&IdempotencyKey>) -> Paid {
        self.server.charge(idempotency_key.map(IdempotencyKey::as_str)).await
    }

    #[retry(timeout = "200ms", cancel = self.cancel, policy = QUICK, effect = "at_most_once")]
    async fn unkeyed(&self) -> Paid {
        self.server.charge(None).await
    }

    /// Goes on from a payment to work that can fail.
    async fn finish(&self, paid: Paid) -> Paid {
        paid?;
        self.server.other_step().await
    }

    #[retry(timeout = "300ms", cancel = self.cancel, policy = QUICK, effect = "idempotent")]
    async fn checkout(&self, key: Option<&IdempotencyKey>) -> Paid {
        self.finish(self.keyed(key).await).await
    }

    #[retry(key = self.key, nested = "retry", policy = QUICK, effect = "effectful")]
    async fn three_layers(&self) -> Paid {
        self.checkout(Some(&self.key)).await
    }

    #[retry(timeout = "150ms", nested = "retry", policy = QUICK, effect = "pure")]
    async fn labelled_pure(&self) -> Paid {
        let paying = async { self.finish(self.unkeyed().await).await };
        futures::try_join!(paying, self.server.other_step()).map(drop)
    }

    #[retry(timeout = "300ms", policy = QUICK, effect = "idempotent")]
    async fn fresh_key_in_the_attempt(&self) -> Paid {
        self.finish(self.keyed(Some(&IdempotencyKey::random())).await).await
    }

    async fn by_run(&self) -> Paid {
        let retrier = Retrier::new("by_run", Effect::Idempotent).policy(&QUICK.timeout(ms(300)));
        let attempt = |_| async { self.finish(self.keyed(Some(&self.key)).await).await };
        retrier.cancel(&self.cancel).run(attempt).await
    }

    async fn by_hand(&self) -> Paid {
        let mut retrier = Retrier::new("by_hand", Effect::Pure).policy(&QUICK);
        loop {
            let result = timeout(ms(100), retrier.watch(self.unkeyed())).await;
            let Err(fault) = result.unwrap_or(Err(Interrupted::Timeout.into())) else {
                retrier.succeeded();
                return Ok(());
            };
            if let Decision::Stop(_) = retrier.failed(&fault) {
                return Err(fault);
            }
            retrier.wait().await;
        }
    }
}
