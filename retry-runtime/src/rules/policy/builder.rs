//! A policy, and how code builds one.

use std::{fmt, time::Duration};

/// How a wait is drawn from its ceiling, so that callers that failed together do not return together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Jitter {
    /// Anywhere from zero to the ceiling.
    #[default]
    Full,
    /// In the upper half of the ceiling.
    Equal,
    /// The ceiling itself.
    None,
}

/// An overlay on a function's options, given as `policy = expr` and read at each call.
///
/// Each method is named after its option, and what is not set stays as the attribute has it. A policy
/// cannot turn on what the compiler did not check: `repairable`, `timeout` and `deadline` apply only
/// where the attribute names them. With the `serde` feature it is saved and loaded whole.
///
/// ```
/// use retry_runtime::{Policy, retry};
/// use std::{io, time::Duration};
///
/// #[retry(policy = policy, effect = "pure")]
/// fn read(policy: &Policy) -> io::Result<u32> {
///     if attempt!().number() <= 5 { Err(io::ErrorKind::TimedOut.into()) } else { Ok(7) }
/// }
///
/// let patient = Policy::new().transient(5).base_delay(Duration::ZERO);
/// assert_eq!(read(&patient).unwrap(), 7);
/// ```
///
/// Four methods panic on an absurd value. For a value from outside the program, use their `try_` twins:
///
/// ```
/// let error = retry_runtime::Policy::new().try_max_attempts(0).unwrap_err();
/// assert!(error.to_string().starts_with("`max_attempts`"));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Policy {
    pub(crate) transient: Option<u32>,
    pub(crate) repairable: Option<u32>,
    pub(crate) max_attempts: Option<u32>,
    pub(crate) base_delay: Option<Duration>,
    pub(crate) factor: Option<f64>,
    pub(crate) max_delay: Option<Duration>,
    pub(crate) jitter: Option<Jitter>,
    pub(crate) max_retry_after: Option<Duration>,
    pub(crate) retry_for: Option<Duration>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) deadline: Option<Duration>,
}

impl Policy {
    /// A policy that changes nothing.
    pub const fn new() -> Self {
        Self {
            transient: None,
            repairable: None,
            max_attempts: None,
            base_delay: None,
            factor: None,
            max_delay: None,
            jitter: None,
            max_retry_after: None,
            retry_for: None,
            timeout: None,
            deadline: None,
        }
    }

    /// Retries after transient failures.
    pub const fn transient(self, retries: u32) -> Self {
        Self { transient: Some(retries), ..self }
    }

    /// Retries after repairable failures.
    pub const fn repairable(self, retries: u32) -> Self {
        Self { repairable: Some(retries), ..self }
    }

    /// The cap on attempts of all kinds.
    ///
    /// # Panics
    ///
    /// If `attempts` is 0.
    #[track_caller]
    pub const fn max_attempts(self, attempts: u32) -> Self {
        Self { max_attempts: Some(attempts), ..self }.checked()
    }

    /// The ceiling of the first wait.
    pub const fn base_delay(self, delay: Duration) -> Self {
        Self { base_delay: Some(delay), ..self }
    }

    /// What each wait's ceiling is multiplied by.
    ///
    /// # Panics
    ///
    /// If `factor` is below 1, or not finite.
    #[track_caller]
    pub fn factor(self, factor: impl Into<f64>) -> Self {
        Self { factor: Some(factor.into()), ..self }.checked()
    }

    /// The highest ceiling of a wait. It does not shorten a server's hint.
    pub const fn max_delay(self, delay: Duration) -> Self {
        Self { max_delay: Some(delay), ..self }
    }

    /// How a wait is drawn from its ceiling.
    pub const fn jitter(self, jitter: Jitter) -> Self {
        Self { jitter: Some(jitter), ..self }
    }

    /// The longest server hint worth waiting for.
    pub const fn max_retry_after(self, hint: Duration) -> Self {
        Self { max_retry_after: Some(hint), ..self }
    }

    /// The time after which no attempt starts.
    pub const fn retry_for(self, time: Duration) -> Self {
        Self { retry_for: Some(time), ..self }
    }

    /// The time after which one attempt is interrupted.
    ///
    /// # Panics
    ///
    /// If `time` is zero.
    #[track_caller]
    pub const fn timeout(self, time: Duration) -> Self {
        Self { timeout: Some(time), ..self }.checked()
    }

    /// The time after which the whole call is interrupted.
    ///
    /// # Panics
    ///
    /// If `time` is zero.
    #[track_caller]
    pub const fn deadline(self, time: Duration) -> Self {
        Self { deadline: Some(time), ..self }.checked()
    }

    /// [`max_attempts`](Self::max_attempts), for a value that may be absurd.
    ///
    /// # Errors
    ///
    /// Where that would panic.
    pub const fn try_max_attempts(self, attempts: u32) -> Result<Self, InvalidPolicy> {
        Self { max_attempts: Some(attempts), ..self }.valid()
    }

    /// [`factor`](Self::factor), for a value that may be absurd.
    ///
    /// # Errors
    ///
    /// Where that would panic.
    pub fn try_factor(self, factor: impl Into<f64>) -> Result<Self, InvalidPolicy> {
        Self { factor: Some(factor.into()), ..self }.valid()
    }

    /// [`timeout`](Self::timeout), for a value that may be absurd.
    ///
    /// # Errors
    ///
    /// Where that would panic.
    pub const fn try_timeout(self, time: Duration) -> Result<Self, InvalidPolicy> {
        Self { timeout: Some(time), ..self }.valid()
    }

    /// [`deadline`](Self::deadline), for a value that may be absurd.
    ///
    /// # Errors
    ///
    /// Where that would panic.
    pub const fn try_deadline(self, time: Duration) -> Result<Self, InvalidPolicy> {
        Self { deadline: Some(time), ..self }.valid()
    }

    pub(super) const fn valid(self) -> Result<Self, InvalidPolicy> {
        Err(InvalidPolicy(match self {
            Self { max_attempts: Some(0), .. } => {
                "`max_attempts` counts the first attempt too, so it must be at least 1"
            }
            Self { factor: Some(factor), .. } if !(factor.is_finite() && factor >= 1.0) => {
                "`factor` must be a finite number of at least 1, or waits would shrink"
            }
            Self { timeout: Some(Duration::ZERO), .. } => {
                "`timeout` must be above zero, or no attempt could finish"
            }
            Self { deadline: Some(Duration::ZERO), .. } => {
                "`deadline` must be above zero, or no attempt could finish"
            }
            _ => return Ok(self),
        }))
    }

    #[track_caller]
    pub(crate) const fn checked(self) -> Self {
        match self.valid() {
            Ok(policy) => policy,
            Err(InvalidPolicy(fault)) => panic!("{}", fault),
        }
    }
}

/// An absurd value for a [`Policy`]. The message names the setting and what it must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidPolicy(&'static str);

impl fmt::Display for InvalidPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for InvalidPolicy {}
