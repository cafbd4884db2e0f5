//! The caller's cancellation token, with or without the `cancel` feature.

#[cfg(feature = "cancel")]
pub use tokio_util::sync::CancellationToken;
#[cfg(feature = "cancel")]
pub(crate) use tokio_util::sync::WaitForCancellationFuture as Cancelled;

#[cfg(not(feature = "cancel"))]
pub(crate) type Cancelled<'a> = std::future::Pending<&'a ()>;

/// A token, if the call has one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cancel<'a>(pub Option<&'a CancellationToken>);

/// Without the feature there are no tokens.
#[cfg(not(feature = "cancel"))]
#[derive(Debug)]
pub enum CancellationToken {}

#[cfg(not(feature = "cancel"))]
impl CancellationToken {
    fn is_cancelled(&self) -> bool {
        match *self {}
    }

    fn cancelled(&self) -> Cancelled<'_> {
        match *self {}
    }
}

impl<'a> Cancel<'a> {
    #[inline]
    pub fn is_cancelled(self) -> bool {
        self.0.is_some_and(CancellationToken::is_cancelled)
    }

    #[inline]
    pub fn cancelled(self) -> Option<Cancelled<'a>> {
        self.0.map(CancellationToken::cancelled)
    }
}
