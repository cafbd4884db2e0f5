//! In seeded trees of calls, no effect repeats, none is hidden, and attempts add.

mod tree;
mod world;

use std::sync::Arc;

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use retry_runtime::{Record, observe};
use tokio::time::{sleep, timeout};
use tree::Node;
use world::{Account, Visit, World};

use crate::{script::ms, support::secs};

fn names(record: &Record, node: &Node) -> bool {
    let mut keys = record.inner_effects().map(|(_, key)| key).chain([record.idempotency_key()]);
    keys.any(|key| key.is_some_and(|key| key.starts_with(&format!("{}:", node.id))))
}

async fn check(seeds: impl Iterator<Item = u64>) {
    let (mut applied, mut repeated) = (0, 0);
    for seed in seeds {
        let (mut rng, steady) = (SmallRng::seed_from_u64(seed), seed % 2 == 0);
        let root: &Node = Box::leak(Box::new(Node::random(&mut rng, steady)));
        let drop_at =
            if rng.random_ratio(1, 4) { ms(rng.random_range(0..300)) } else { secs(9999) };
        let nodes = root.with_retries_above();
        let accounts = vec![Account::default(); nodes.len()].into();
        let world = Arc::new(World { accounts, rng: rng.into() });
        let (succeeded, records) = observe(async {
            let done = timeout(drop_at, Visit::new(&world, root).call()).await;
            // Spawned work may outlive the root.
            sleep(secs(9999)).await;
            done == Ok(Ok(()))
        })
        .await;

        for (node, retries_above) in nodes {
            let account = world.accounts.lock().unwrap()[node.id].clone();
            let place =
                || format!("seed {seed}, node {}: {account:?}\n{root:?}\n{records:?}", node.id);
            assert!(account.applied.len() <= 1, "repeated: {}", place());
            let is_told = succeeded && account.returned
                || records.iter().any(|record| {
                    record.in_doubt() && record.needs_review() && names(record, node)
                });
            assert!(account.applied.is_empty() || is_told, "hidden: {}", place());
            // A service that comes and goes earns its callers their retries again.
            assert!(!steady || account.attempts <= 1 + retries_above, "multiplied: {}", place());
            applied += account.applied.len();
            repeated += usize::from(node.is_effect() && account.attempts > 1 + node.retries);
        }
    }
    assert!(applied > 1000 && repeated > 100, "the trees test too little: {applied}, {repeated}");
}

#[tokio::test(start_paused = true)]
async fn no_effect_repeats_none_is_hidden_and_attempts_add() {
    // The last two are rare: the calls around a function remember different counts for it.
    check((0..3000).chain([42_258, 48_064])).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes about a minute"]
async fn in_many_more_trees() {
    check(3000..200_000).await;
}
