//! The workflow, and its two activities.

use std::{sync::Arc, time::Duration};

use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCloseTimeouts, ActivityOptions, WorkflowContext, WorkflowResult,
    activities::{ActivityContext, ActivityError},
};

use crate::{
    bridge,
    payments::{Charge, Order, Payments},
};

#[workflow]
#[derive(Default)]
pub struct Checkout;

#[workflow_methods]
impl Checkout {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: Order) -> WorkflowResult<Charge> {
        let charge = ctx.execute_activity(Steps::charge, order.clone(), options()).await?;
        ctx.execute_activity(Steps::send_receipt, order, options()).await?;
        Ok(charge)
    }
}

fn options() -> ActivityOptions {
    ActivityOptions::with_close_timeouts(ActivityCloseTimeouts::ScheduleAndStartToClose {
        // Longer than the functions' own limits, so that it ends only a dead worker's attempt.
        start_to_close: Duration::from_secs(10),
        schedule_to_close: bridge::PATIENCE,
    })
    .retry_policy(RetryPolicy::builder().maximum_attempts(3).build())
    .build()
}

pub struct Steps {
    pub payments: Payments,
    pub claims: bridge::Claims,
}

#[activities]
impl Steps {
    #[activity]
    pub async fn charge(
        self: Arc<Self>,
        ctx: ActivityContext,
        order: Order,
    ) -> Result<Charge, ActivityError> {
        let key = bridge::key(ctx.info(), "charge")?;
        let is_first = self.claims.claim(&key)?;
        Ok(bridge::repeatable(is_first, self.payments.charge(&order, &key)).await?)
    }

    #[activity]
    pub async fn send_receipt(
        self: Arc<Self>,
        ctx: ActivityContext,
        order: Order,
    ) -> Result<(), ActivityError> {
        let is_first = self.claims.claim(&bridge::key(ctx.info(), "receipt")?)?;
        Ok(bridge::once(is_first, self.payments.send_receipt(&order)).await?)
    }
}
