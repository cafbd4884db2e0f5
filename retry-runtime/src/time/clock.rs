//! Time: tokio's inside a tokio runtime, and the system's anywhere else.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) use std::time::{Instant, SystemTime};

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) use web_time::{Instant, SystemTime};

/// JavaScript has one thread, and its own clock and timers.
pub(crate) const IS_JAVASCRIPT: bool = cfg!(all(target_family = "wasm", target_os = "unknown"));

/// Longer than any process lives, and short enough to add to an `Instant`.
pub(crate) const FOREVER: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// The clock that one call goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// For async calls: follows tokio's clock, paused or not, where there is a runtime.
    Async,
    /// For blocking calls, which no runtime drives.
    Blocking,
}

impl Clock {
    pub(crate) fn now(self) -> Instant {
        match self {
            #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
            Self::Async => tokio::time::Instant::now().into_std(),
            _ => Instant::now(),
        }
    }

    pub(crate) fn can_wait(self) -> bool {
        !IS_JAVASCRIPT || self == Self::Async
    }

    pub(crate) fn sleep(self, wait: Duration) -> Timer {
        self.sleep_until(after(self.now(), wait))
    }

    pub(crate) fn sleep_until(self, due: Instant) -> Timer {
        // A panic is tokio's only way to say that a runtime was built without its timers.
        #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
        if self == Self::Async
            && tokio::runtime::Handle::try_current().is_ok()
            && let Ok(sleep) = std::panic::catch_unwind(|| tokio::time::sleep_until(due.into()))
        {
            return Timer::Tokio { sleep };
        }
        assert!(self.can_wait(), "blocking code cannot wait in JavaScript; make the call async");
        let mut wait = due.saturating_duration_since(Instant::now());
        if IS_JAVASCRIPT {
            // Its timers round down, and fire at once if the milliseconds overflow.
            wait = (wait + Duration::from_millis(1)).min(Duration::from_millis(i32::MAX as u64));
        }
        Timer::Thread { delay: futures_timer::Delay::new(wait) }
    }
}

/// The time since 1970.
pub(crate) fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// `start + wait`, which cannot overflow.
pub(crate) fn after(start: Instant, wait: Duration) -> Instant {
    start + wait.min(FOREVER)
}

pin_project_lite::pin_project! {
    #[project = TimerProjection]
    #[allow(dead_code, reason = "there is no tokio timer in JavaScript")]
    pub(crate) enum Timer {
        Tokio { #[pin] sleep: tokio::time::Sleep },
        Thread { #[pin] delay: futures_timer::Delay },
        /// No time, but other tasks may get a turn first.
        Now { must_yield: bool },
    }
}

impl Timer {
    /// For a timer beside a busy future, which can spend its task's whole budget at every poll.
    pub fn poll_unconstrained(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut tokio::task::coop::unconstrained(self)).poll(cx)
    }
}

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match self.project() {
            TimerProjection::Tokio { sleep } => sleep.poll(cx),
            TimerProjection::Thread { delay } => delay.poll(cx),
            TimerProjection::Now { must_yield: &mut false } => Poll::Ready(()),
            TimerProjection::Now { must_yield } => {
                *must_yield = false;
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }
}

/// Runs `future` on this thread, even if it is one of tokio's and its task has spent its budget.
pub fn block_on<F: Future>(future: F) -> F::Output {
    pollster::block_on(tokio::task::coop::unconstrained(future))
}
