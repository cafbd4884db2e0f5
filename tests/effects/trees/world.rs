//! Runs a tree through each of the library's interfaces, against services that keep count.

use std::{
    collections::BTreeSet,
    future::pending,
    sync::{Arc, Mutex},
};

use futures::{
    FutureExt,
    future::{BoxFuture, join_all, try_join_all},
};
use rand::{RngExt, rngs::SmallRng};
use retry_runtime::{
    Decision, Effect, IdempotencyKey, Interrupted, Jitter, Policy, Retrier, Verdict,
    in_this_attempt, retry,
};
use tokio::time::{sleep, timeout};

use super::tree::{Gathering, Handling, Interface, Node, Service};
use crate::{
    script::{Error, ms},
    support::{lost, refused},
};

type Done = Result<(), Error>;

#[derive(Clone, Debug, Default)]
pub struct Account {
    pub attempts: u32,
    /// The keys under which the effect was applied. An effect with none gets a new entry each time.
    pub applied: BTreeSet<String>,
    /// Whether its latest call returned `Ok`.
    pub returned: bool,
}

pub struct World {
    pub accounts: Mutex<Vec<Account>>,
    pub rng: Mutex<SmallRng>,
}

/// One call of one node.
#[derive(Clone)]
pub struct Visit {
    world: Arc<World>,
    node: &'static Node,
    key: String,
}

macro_rules! attributes {
    ($($effect:literal: $name:ident, $blocking:ident;)*) => {$(
        #[retry(key = visit.key, policy = visit.policy(), timeout = "1s", effect = $effect)]
        async fn $name(visit: &Visit) -> Done {
            visit.body().await
        }

        #[retry(key = visit.key, policy = visit.policy(), effect = $effect)]
        fn $blocking(visit: &Visit) -> Done {
            visit.blocking_body()
        }
    )*};
}
attributes! {
    "pure": pure, pure_blocking;
    "idempotent": idempotent, idempotent_blocking;
    "effectful": effectful, effectful_blocking;
    "at_most_once": at_most_once, at_most_once_blocking;
}

impl Visit {
    pub fn new(world: &Arc<World>, node: &'static Node) -> Self {
        let is_fresh = node.fresh_key && node.effect == Effect::Effectful;
        let random = if is_fresh { IdempotencyKey::random().to_string() } else { String::new() };
        Self { world: Arc::clone(world), node, key: format!("{}:{random}", node.id) }
    }

    fn policy(&self) -> Policy {
        let blocks = matches!(self.node.interface, Interface::Blocking | Interface::RunBlocking);
        (Policy::new().transient(self.node.retries).jitter(Jitter::None))
            .base_delay(ms(if blocks { 0 } else { 10 }))
            .timeout(ms(self.node.timeout_ms))
    }

    fn retrier(&self) -> Retrier {
        Retrier::new("by hand", self.node.effect).key(&self.key).policy(&self.policy())
    }

    fn account<T>(&self, change: impl FnOnce(&mut Account) -> T) -> T {
        change(&mut self.world.accounts.lock().unwrap()[self.node.id])
    }

    pub fn call(self) -> BoxFuture<'static, Done> {
        async move {
            self.account(|account| account.returned = false);
            let done = match (self.node.interface, self.node.effect) {
                (Interface::Attribute, Effect::Pure) => pure(&self).await,
                (Interface::Attribute, Effect::Idempotent) => idempotent(&self).await,
                (Interface::Attribute, Effect::Effectful) => effectful(&self).await,
                (Interface::Attribute, Effect::AtMostOnce) => at_most_once(&self).await,
                (Interface::Run, _) => self.retrier().run(|_| self.body()).await,
                (Interface::Steps, _) => self.by_steps().await,
                _ => self.call_blocking(),
            };
            done.inspect(|()| self.account(|account| account.returned = true))
        }
        .boxed()
    }

    fn call_blocking(&self) -> Done {
        let done = match (self.node.interface, self.node.effect) {
            (Interface::RunBlocking, _) => self.retrier().run_blocking(|_| self.blocking_body()),
            (_, Effect::Pure) => pure_blocking(self),
            (_, Effect::Idempotent) => idempotent_blocking(self),
            (_, Effect::Effectful) => effectful_blocking(self),
            (_, Effect::AtMostOnce) => at_most_once_blocking(self),
        };
        self.account(|account| account.returned = done.is_ok());
        done
    }

    async fn by_steps(&self) -> Done {
        let mut retrier = self.retrier();
        loop {
            let done = timeout(ms(self.node.timeout_ms), retrier.watch(self.body())).await;
            let Err(error) = done.unwrap_or(Err(Interrupted::Timeout.into())) else {
                retrier.succeeded();
                return Ok(());
            };
            let decision = retrier.failed(&error);
            retrier.wait().await;
            if let Decision::Stop(_) = decision {
                return Err(error);
            }
        }
    }

    async fn body(&self) -> Done {
        self.account(|account| account.attempts += 1);
        let children: Vec<_> = (self.node.children.iter())
            .map(|(child, handling)| self.child(child, *handling))
            .collect();
        match self.node.gathering {
            Gathering::Join => join_all(children).await.into_iter().collect::<Done>()?,
            Gathering::TryJoin => drop(try_join_all(children).await?),
            Gathering::InTurn => {
                for child in children {
                    child.await?;
                }
            }
        }
        sleep(ms(5)).await;
        let done = self.request();
        if self.node.service == Service::Hanging {
            pending().await
        } else {
            sleep(ms(5)).await
        }
        done
    }

    fn blocking_body(&self) -> Done {
        self.account(|account| account.attempts += 1);
        for (child, handling) in &self.node.children {
            self.handle(Self::new(&self.world, child).call_blocking(), *handling)?;
        }
        self.request()
    }

    async fn child(&self, child: &'static Node, handling: Handling) -> Done {
        let call = Self::new(&self.world, child).call();
        let done = match handling {
            Handling::Spawn => tokio::spawn(in_this_attempt(call)).await.unwrap(),
            Handling::DropAfter(time) => {
                (timeout(ms(time), call).await).unwrap_or(Err(Error::Attempt(0, lost())))
            }
            Handling::PassUpLater => (call.await, sleep(ms(1)).await).0,
            _ => call.await,
        };
        self.handle(done, handling)
    }

    fn handle(&self, done: Done, handling: Handling) -> Done {
        let own = || Verdict::transient().with_tag(format!("in {}", self.node.id));
        match handling {
            Handling::Map => done.map_err(|_| Error::Attempt(0, own())),
            Handling::Swallow => Ok(()),
            _ => done,
        }
    }

    fn request(&self) -> Done {
        let declined = Verdict::deterministic().not_applied().expected();
        let (applies, failure) =
            match (self.node.service, self.world.rng.lock().unwrap().random_range(0..10)) {
                (Service::Healthy, _) | (Service::Flaky, 0..4) => (true, None),
                (Service::Refusing, _) | (Service::Flaky, 4..7) => (false, Some(refused())),
                (Service::Flaky, 7) => (false, Some(declined)),
                _ => (true, Some(lost())),
            };
        self.account(|account| match self.node.effect {
            Effect::Effectful if applies => account.applied.insert(self.key.clone()),
            Effect::AtMostOnce if applies => account.applied.insert(account.attempts.to_string()),
            _ => false,
        });
        failure.map_or(Ok(()), |verdict| Err(Error::Attempt(self.node.id, verdict)))
    }
}
