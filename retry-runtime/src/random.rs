//! Random numbers, from a secret seed that the system gives each thread.

/// The standard library's keyed hash serves, and saves every user a second of building.
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) fn bits() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}

/// Here the standard library has no seed.
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) fn bits() -> u64 {
    getrandom::u64().expect("JavaScript has `crypto`")
}

/// In `0..1`.
pub(crate) fn fraction() -> f64 {
    (bits() >> 11) as f64 / (1_u64 << 53) as f64
}
