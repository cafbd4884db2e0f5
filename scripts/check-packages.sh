#!/usr/bin/env bash
# Uses the crates as a newcomer would, from outside the checkout: first packaged, then through git.
# The git half sees only what is committed.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=$checkout/target/packages

# The first block of that language in the README.
readme_block() {
    awk -v fence='```'"$1" '$0 == fence { inside = 1; next } inside && $0 == "```" { exit } inside' "$checkout/README.md"
}

new_crate() {
    cargo new --quiet "$work/$1"
    cd "$work/$1"
    readme_block rust >src/main.rs
}

echo "packaged crates"
# In a new folder, or cargo would verify each crate against an earlier run's copy of the others.
cargo package --quiet --allow-dirty --target-dir "$work/target" -p retry-macros -p retry-runtime -p retry-review
for crate in retry-macros retry-runtime retry-review; do
    mkdir "$work/$crate"
    tar -xzmf "$work/target/package/$crate"-*.crate -C "$work/$crate" --strip-components 1
    ls "$work/$crate"/{LICENSE-MIT,LICENSE-APACHE,README.md} >/dev/null
done
patches=(--config "patch.crates-io.retry-macros.path='$work/retry-macros'" --config "patch.crates-io.retry-runtime.path='$work/retry-runtime'")
new_crate packaged
cargo add --quiet "${patches[@]}" --path "$work/retry-runtime" --features json
cargo add --quiet "${patches[@]}" --path "$work/retry-review"
cargo add --quiet "${patches[@]}" tokio --features macros,rt-multi-thread
cargo run --quiet "${patches[@]}"
RUSTDOCFLAGS="-D warnings" cargo doc --quiet "${patches[@]}" --no-deps --package retry-runtime

echo "beside sqlx"
for sqlx in 0.8 0.9; do
    for drivers in postgres postgres,sqlite; do
        new_crate "sqlx-${sqlx/./}-${drivers/,/-}"
        cargo add --quiet "sqlx@$sqlx" --features "$drivers"
        # As in a project that has had sqlx for a while.
        cargo generate-lockfile --quiet
        cargo add --quiet --path "$checkout/retry-review"
        cargo tree --quiet --invert libsqlite3-sys --depth 0
    done
done

echo "git URL"
export REPO=file://$checkout
new_crate from_git
eval "$(readme_block sh)"
cargo run --quiet
cargo install --quiet --debug --root "$work" retry-review --git "$REPO"
cp "$checkout/retry-review/tests/fixtures/v1.db" review.db
"$work/bin/retry-review" --db review.db list | grep 'in doubt'
