#!/usr/bin/env bash
# With the oldest Rust that the crates support: builds them, tests them against the older versions of
# their clients, and runs retries under node.
#
# Needs that Rust's cargo on PATH, with the target wasm32-unknown-unknown, node, and
# wasm-bindgen-test-runner in the version of wasm-bindgen that tests/wasm/Cargo.lock has.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR=$PWD/target/older

oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
if [[ $(rustc --version) != "rustc $oldest."* ]]; then
    echo "check-older: this needs Rust $oldest, and has $(rustc --version)" >&2
    exit 1
fi

older=(--locked --manifest-path tests/older/Cargo.toml)
cargo check "${older[@]}" --features current
cargo test "${older[@]}"
scripts/with-services.sh cargo test "${older[@]}" --test services_postgres -- --ignored

CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER=wasm-bindgen-test-runner \
    cargo test --locked --manifest-path tests/wasm/Cargo.toml --target wasm32-unknown-unknown
