//! What calls to one service learn together. `docs/upstream-model.md` explains how.

mod breaker;
mod budget;
mod builder;
mod caller;
mod handle;
mod health;
mod hedges;
mod hold;
mod line;
mod noise;
mod oversize;
mod pace;
mod runs;
mod standing;
mod state;
mod stated;
mod telemetry;
mod turn;

pub use builder::UpstreamBuilder;
pub use caller::Cost;
pub(crate) use caller::{Caller, Ticket, Turn};
pub use handle::Upstream;
pub use hedges::Hedge;
pub(crate) use hedges::{Hedges, Racing};
pub(crate) use standing::Standing;
pub use state::WaitingFor;
