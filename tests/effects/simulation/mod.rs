//! Seeded orders against a faulty payment server: none is charged twice, and every charge is either
//! returned to the outermost caller as `Ok`, or recorded as in doubt.

mod callers;
mod server;

use std::collections::BTreeMap;

use callers::{Caller, Order};
use futures::{StreamExt, stream};
use retry_runtime::{Record, observe};
use server::Server;
use tokio::time::{sleep, timeout};

use crate::script::ms;

/// Orders share one task, so that each has neighbours whose effects it must not take for its own.
const AT_ONCE: usize = 500;

#[derive(Debug, Default, PartialEq)]
struct Totals {
    orders: u32,
    requests: u32,
    charged: u32,
    charged_and_confirmed: u32,
    charged_and_in_doubt: u32,
    charged_twice: u32,
    charged_and_hidden: u32,
    confirmed_without_charge: u32,
    outcomes: BTreeMap<&'static str, u32>,
}

impl Totals {
    fn add(&mut self, server: &Server, confirmed: bool, records: &[Record]) {
        let charged = server.charges.get() > 0;
        let in_doubt = records.iter().any(|record| record.in_doubt() && record.needs_review());
        self.orders += 1;
        self.requests += server.requests.get();
        self.charged += u32::from(charged);
        self.charged_and_confirmed += u32::from(charged && confirmed);
        self.charged_and_in_doubt += u32::from(charged && !confirmed && in_doubt);
        self.charged_twice += u32::from(server.charges.get() > 1);
        self.charged_and_hidden += u32::from(charged && !confirmed && !in_doubt);
        self.confirmed_without_charge += u32::from(confirmed && !charged);
        for record in records {
            *self.outcomes.entry(record.outcome().as_str()).or_default() += 1;
        }
    }
}

/// Places one order. One caller in five cancels it, and one in five drops its future.
async fn place(number: u64, callers: &[Caller]) -> (Server, bool, Vec<Record>) {
    let key = format!("order-{number}").parse().unwrap();
    let order = Order { server: Server::new(number), key, cancel: Default::default() };
    let server = &order.server;
    let caller = callers[server.draw(callers.len() as u64) as usize];
    let moment = || ms(if server.draw(5) == 0 { server.draw(300) } else { 60_000 });
    let (cancel_at, drop_at) = (moment(), moment());
    let (result, records) = observe(timeout(drop_at, async {
        let mut call = caller(&order);
        tokio::select! {
            biased;
            () = sleep(cancel_at) => order.cancel.cancel(),
            result = &mut call => return result,
        }
        call.await
    }))
    .await;
    (order.server, matches!(result, Ok(Ok(()))), records)
}

async fn simulate(orders: u64, callers: &[Caller]) -> Totals {
    let mut totals = Totals::default();
    let mut placed = stream::iter(0..orders).map(|n| place(n, callers)).buffer_unordered(AT_ONCE);
    while let Some((server, confirmed, records)) =
        tokio::task::coop::unconstrained(placed.next()).await
    {
        totals.add(&server, confirmed, &records);
    }
    totals
}

async fn assert_safe(orders: u64) {
    let totals = simulate(orders, callers::SAFE).await;
    println!("{totals:#?}");
    let Totals { charged_twice, charged_and_hidden, confirmed_without_charge, .. } = totals;
    assert_eq!((charged_twice, charged_and_hidden, confirmed_without_charge), (0, 0, 0));
    let reached = "cancelled deterministic dropped exhausted may_have_applied nested nested_effect \
        no_key out_of_time recovered unknown";
    assert!(totals.outcomes.into_keys().eq(reached.split(' ')), "the faults reach every ending");
}

#[tokio::test(start_paused = true)]
async fn no_order_is_charged_twice_and_no_charge_is_hidden() {
    assert_safe(10_000).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes about a minute"]
async fn over_a_million_orders() {
    assert_safe(1_200_000).await;
}

#[tokio::test(start_paused = true)]
async fn a_seed_gives_the_same_run() {
    assert_eq!(simulate(500, callers::SAFE).await, simulate(500, callers::SAFE).await);
}

#[tokio::test(start_paused = true)]
async fn the_simulation_catches_a_fresh_key_for_each_attempt_and_a_hidden_charge() {
    assert!(simulate(500, &[callers::FRESH_KEY_LOOP]).await.charged_twice > 0);
    assert!(simulate(500, &[callers::UNDECLARED]).await.charged_and_hidden > 0);
}
