//! `failover` and `hedge`, on a paused clock.

mod failover;
mod hedge;
mod provider;
