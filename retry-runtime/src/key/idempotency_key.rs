//! The ready-made key.

use std::{fmt, str::FromStr, sync::Arc};

use siphasher::sip128::SipHasher24;

use super::as_key::{AsKey, KeyRef};
use crate::{context, random};

const MAX_LENGTH: usize = 255;

/// An idempotency key that is safe to put in a header: 1 to 255 visible ASCII characters.
///
/// Make it once for each thing that must happen once, outside the retried function.
///
/// ```
/// use retry_runtime::IdempotencyKey;
///
/// let order: IdempotencyKey = "order-17".parse()?;
/// assert_eq!(order.child("charge"), order.child("charge"));
/// assert_ne!(order.child("charge"), order.child("receipt"));
/// # Ok::<(), retry_runtime::InvalidKey>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct IdempotencyKey(Arc<str>);

impl IdempotencyKey {
    /// A new key, in the form of a version 4 UUID.
    ///
    /// An attempt that makes a random key and then runs a keyed effect is not retried, because the
    /// retry would make another key.
    #[must_use]
    pub fn random() -> Self {
        context::note_fresh_key();
        Self::uuid(u128::from(random::bits()) << 64 | u128::from(random::bits()), 4)
    }

    /// The key of one step of the work that this key names, in the form of a version 8 UUID.
    /// It is the same in every process and every release.
    #[must_use]
    pub fn child(&self, step: &str) -> Self {
        // No key holds a space, so no two pairs give the same input.
        Self::uuid(SipHasher24::new().hash(format!("{self} {step}").as_bytes()).as_u128(), 8)
    }

    /// The key's text.
    #[must_use]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Some services accept only UUIDs, and most limit a key's length.
    fn uuid(bits: u128, version: u128) -> Self {
        let hex = format!("{:032x}", bits & !(0xf << 76 | 0b11 << 62) | version << 76 | 0b10 << 62);
        Self([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into())
    }
}

/// Why a text is not an [`IdempotencyKey`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InvalidKey {
    /// It is empty or too long.
    Length(usize),
    /// It holds a space, a control character or one outside ASCII.
    Character(char),
}

impl fmt::Display for InvalidKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Length(length) => write!(
                f,
                "an idempotency key has 1 to {MAX_LENGTH} characters, and this one has {length}"
            ),
            Self::Character(found) => write!(
                f,
                "an idempotency key holds only visible ASCII characters, and this one holds {found:?}"
            ),
        }
    }
}

impl std::error::Error for InvalidKey {}

impl FromStr for IdempotencyKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        match text.chars().find(|character| !character.is_ascii_graphic()) {
            Some(character) => Err(InvalidKey::Character(character)),
            None if (1..=MAX_LENGTH).contains(&text.len()) => Ok(Self(text.into())),
            None => Err(InvalidKey::Length(text.len())),
        }
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl AsRef<str> for IdempotencyKey {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

#[diagnostic::do_not_recommend]
impl AsKey for IdempotencyKey {
    #[inline]
    fn as_key(&self) -> KeyRef<'_> {
        self.0.as_key()
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for IdempotencyKey {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for IdempotencyKey {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
