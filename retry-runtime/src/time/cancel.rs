//! The caller's cancellation token, with or without the `cancel` feature.

#[cfg(feature = "cancel")]
pub use tokio_util::sync::CancellationToken;
#[cfg(feature = "cancel")]
pub(crate) use tokio_util::sync::WaitForCancellationFuture as Cancelled;

#[cfg(not(feature = "cancel"))]
pub(crate) type Cancelled<'a> = std::future::Pending<&'a ()>;

/// Without the feature there are no tokens.
#[cfg(not(feature = "cancel"))]
#[derive(Debug)]
pub enum CancellationToken {}

#[cfg(not(feature = "cancel"))]
impl CancellationToken {
    pub(crate) fn is_cancelled(&self) -> bool {
        match *self {}
    }

    pub(super) fn cancelled(&self) -> Cancelled<'_> {
        match *self {}
    }
}
