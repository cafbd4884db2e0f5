//! What a model was paid for.

/// The tokens of one attempt, from [`Failure::tokens`](crate::Failure::tokens).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Tokens {
    /// The prompt's, cached or not.
    pub input: u32,
    /// The answer's, with its reasoning.
    pub output: u32,
}

impl Tokens {
    pub(crate) const fn is_zero(&self) -> bool {
        self.input == 0 && self.output == 0
    }

    pub(crate) const fn plus(self, more: Self) -> Self {
        Self {
            input: self.input.saturating_add(more.input),
            output: self.output.saturating_add(more.output),
        }
    }
}
