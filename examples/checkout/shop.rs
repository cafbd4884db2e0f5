//! The checkout itself: note the order, charge, note the result.

use retry_review::{Finding, Item, Queue};
use retry_runtime::IdempotencyKey;

use crate::{
    orders::{Order, Orders},
    payments::{PaymentError, Payments},
};

/// Providers forget a key, often after a day, and would then take it for a new charge.
const KEY_LIFE_SECONDS: i64 = 23 * 60 * 60;

#[derive(Clone)]
pub struct Shop {
    pub orders: Orders,
    pub payments: Payments,
}

#[derive(Debug, thiserror::Error)]
pub enum CheckoutError {
    #[error("this Idempotency-Key belongs to a different order")]
    KeyReused,
    #[error("this order is too old to charge safely; ask support whether it was paid")]
    TooOld,
    #[error("the order could not be saved; repeat the request with the same Idempotency-Key")]
    Database(#[from] sqlx::Error),
}

impl Shop {
    /// Safe to repeat with the same key, at any moment, even while the first call runs.
    ///
    /// It has no `#[retry]` of its own: each step retries alone, so a busy database never
    /// costs another request to the provider.
    pub async fn checkout(
        &self,
        key: &IdempotencyKey,
        card: &str,
        cents: u32,
    ) -> Result<Order, CheckoutError> {
        // Written first, so that no crash can leave a charge that no row accounts for.
        self.orders.open(key, card, cents).await?;
        let order = self.orders.get(key).await?;
        if order.card != card || order.cents != cents {
            return Err(CheckoutError::KeyReused);
        }
        self.finish(key, order).await
    }

    /// Asks the provider about each charge in doubt. Unlike a repeat, that is safe at any age.
    pub async fn reconcile(&self, queue: &Queue) -> anyhow::Result<()> {
        let ask = |item| async move { self.look_up(&item).await.unwrap_or(Finding::Unsure) };
        queue.reconcile("payments::charge", ask).await?;
        Ok(())
    }

    async fn look_up(&self, item: &Item) -> anyhow::Result<Finding> {
        let Some(charge_key) = item.key() else { return Ok(Finding::Unsure) };
        // Its order is still pending, and `resume` will charge it.
        let Some(charge) = self.payments.find(charge_key).await? else {
            return Ok(Finding::NotApplied);
        };
        for key in self.orders.pending_keys().await? {
            let key: IdempotencyKey = key.parse()?;
            if key.child("charge").as_str() == charge_key {
                self.orders.settle(&key, Some(&charge.id)).await?;
            }
        }
        Ok(Finding::Applied)
    }

    /// Finishes the orders that an earlier process left pending.
    pub async fn resume(&self) -> anyhow::Result<()> {
        for key in self.orders.pending_keys().await? {
            let key = key.parse()?;
            if let Err(error) = self.finish(&key, self.orders.get(&key).await?).await {
                eprintln!("order {key} is still pending: {error}");
            }
        }
        Ok(())
    }

    async fn finish(&self, key: &IdempotencyKey, order: Order) -> Result<Order, CheckoutError> {
        if order.status != "pending" {
            return Ok(order);
        }
        if order.age_seconds > KEY_LIFE_SECONDS {
            return Err(CheckoutError::TooOld);
        }
        match self.payments.charge(&order.card, order.cents, &key.child("charge")).await {
            Ok(charge) => self.orders.settle(key, Some(&charge.id)).await?,
            Err(PaymentError::Declined) => self.orders.settle(key, None).await?,
            // The card may have been charged, now or by an earlier request, so the order stays
            // pending. The failure is already in the review queue.
            Err(_) => {}
        }
        Ok(self.orders.get(key).await?)
    }
}
