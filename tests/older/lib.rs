//! Holds no code. `cargo check --features current` builds its dependencies.
