//! The checkout itself: note the order, charge, note the result.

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
