//! Whether the service takes a volley when it has room. If it does not, a refused volley shows nothing.

use super::trial::FASTER;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Burst {
    Unknown,
    /// It has refused a volley, and taken none.
    Doubted,
    /// It has taken one, and this was the lowest pace at which it did.
    Taken(f64),
    /// It refused one even after a rest.
    Refused,
}

impl Burst {
    pub const fn take(&mut self, rate: f64) {
        *self = Self::Taken(if let Self::Taken(then) = *self { then.min(rate) } else { rate });
    }

    /// Notes a volley that was refused at the pace `rate`, and says whether to try one after a rest.
    pub fn doubt(&mut self, rate: f64) -> bool {
        match *self {
            Self::Unknown => *self = Self::Doubted,
            // One can pass by luck, and the pace must not sink for ever on its word.
            Self::Taken(then) if rate * FASTER * FASTER < then => *self = Self::Unknown,
            Self::Taken(_) => {}
            Self::Doubted | Self::Refused => return true,
        }
        false
    }

    /// A limit has shown itself, so the volley after a rest may have met other processes.
    pub fn reconsider(&mut self) {
        if self.is_refused() {
            *self = Self::Doubted;
        }
    }

    pub fn is_refused(self) -> bool {
        self == Self::Refused
    }
}
