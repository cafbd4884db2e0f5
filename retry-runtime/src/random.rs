//! Random numbers, from a secret seed that the system gives each thread.

use std::{
    cell::Cell,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

/// The standard library's keyed hash serves, and saves every user a second of building.
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) fn bits() -> u64 {
    std::hash::RandomState::new().hash_one(())
}

/// Here the standard library has no seed.
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) fn bits() -> u64 {
    getrandom::u64().expect("JavaScript has `crypto`")
}

thread_local!(static JITTER_SEED: Cell<Option<u64>> = const { Cell::new(None) });

/// Makes this thread's jitter repeatable, for the project's simulations. Keys and ids stay random.
pub fn seed_jitter(seed: u64) {
    JITTER_SEED.set(Some(seed));
}

/// In `0..1`.
pub(crate) fn jitter() -> f64 {
    let seeded =
        JITTER_SEED.get().map(|last| BuildHasherDefault::<DefaultHasher>::new().hash_one(last));
    JITTER_SEED.set(seeded);
    (seeded.unwrap_or_else(bits) >> 11) as f64 / (1_u64 << 53) as f64
}
