//! A random tree of calls.

use rand::{RngExt, rngs::SmallRng, seq::IndexedRandom};
use retry_runtime::Effect;

#[derive(Debug)]
pub struct Node {
    pub id: usize,
    pub effect: Effect,
    pub interface: Interface,
    pub retries: u32,
    pub timeout_ms: u64,
    /// An effect's key is made in its parent's body.
    pub fresh_key: bool,
    pub children: Vec<(Node, Handling)>,
    pub gathering: Gathering,
    /// What the node's own request meets, after its children.
    pub service: Service,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interface {
    Attribute,
    Blocking,
    Run,
    RunBlocking,
    Steps,
}

#[derive(Clone, Copy, Debug)]
pub enum Handling {
    PassUp,
    PassUpLater,
    Map,
    Swallow,
    /// The body drops the child after so many milliseconds.
    DropAfter(u64),
    Spawn,
}

#[derive(Clone, Copy, Debug)]
pub enum Gathering {
    InTurn,
    Join,
    TryJoin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Healthy,
    Refusing,
    /// It applies each request and loses the reply.
    Lossy,
    Hanging,
    Flaky,
}

impl Node {
    /// With `steady`, no service changes its mind, and no call its key.
    pub fn random(rng: &mut SmallRng, steady: bool) -> Self {
        Self::grow(rng, &mut 0, 3, steady, false)
    }

    fn grow(rng: &mut SmallRng, count: &mut usize, depth: u32, steady: bool, blocks: bool) -> Self {
        use {Gathering::*, Handling::*, Interface::*, Service::*};
        let interfaces = [Blocking, RunBlocking, Attribute, Attribute, Attribute, Run, Run, Steps];
        let interface = *interfaces[..if blocks { 2 } else { 8 }].choose(rng).unwrap();
        let blocks = matches!(interface, Blocking | RunBlocking);
        let children: Vec<_> = (0..rng.random_range(u32::from(depth == 3)..=depth.min(2)))
            .map(|_| {
                let handlings =
                    [PassUp, Map, Swallow, PassUpLater, Spawn, DropAfter(rng.random_range(0..200))];
                let handling = *handlings[..if blocks { 3 } else { 6 }].choose(rng).unwrap();
                (Self::grow(rng, count, depth - 1, steady, blocks), handling)
            })
            .collect();
        let effects = [
            Effect::Pure,
            Effect::Idempotent,
            Effect::Idempotent,
            Effect::Effectful,
            Effect::Effectful,
            Effect::AtMostOnce,
        ];
        let services = [Healthy, Healthy, Refusing, Lossy, Hanging, Flaky, Flaky, Flaky];
        *count += 1;
        Self {
            id: *count - 1,
            effect: *effects[..if children.len() == 2 { 4 } else { 6 }].choose(rng).unwrap(),
            interface,
            retries: rng.random_range(0..4),
            timeout_ms: *[30, 100, 400, 5000].choose(rng).unwrap(),
            fresh_key: !steady && rng.random_ratio(1, 4),
            gathering: *[InTurn, Join, TryJoin].choose(rng).unwrap(),
            service: *services[..if steady { 5 } else { 8 }].choose(rng).unwrap(),
            children,
        }
    }

    pub const fn is_effect(&self) -> bool {
        matches!(self.effect, Effect::Effectful | Effect::AtMostOnce)
    }

    /// Each node, with the retries of all the nodes from here down to it.
    pub fn with_retries_above(&self) -> Vec<(&Self, u32)> {
        let below = self.children.iter().flat_map(|(child, _)| child.with_retries_above());
        [(self, 0)]
            .into_iter()
            .chain(below)
            .map(|(node, above)| (node, above + self.retries))
            .collect()
    }
}
