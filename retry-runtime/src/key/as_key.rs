//! What can serve as an idempotency key.

use std::{borrow::Cow, fmt, num::NonZero, rc::Rc, sync::Arc};

/// A value that can serve as an idempotency key.
///
/// Strings, integers, `Uuid`s, [`IdempotencyKey`](crate::IdempotencyKey) and `Option`s of them are keys already.
/// `None` or a blank string means no key, and so no retries.
///
/// ```
/// use retry_runtime::{AsKey, KeyRef};
///
/// struct OrderId(u64);
///
/// impl AsKey for OrderId {
///     fn as_key(&self) -> KeyRef<'_> {
///         self.0.as_key()
///     }
/// }
/// assert_eq!(OrderId(17).as_key().to_string(), "17");
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an idempotency key",
    label = "a retry is safe only if the server can tell it from a new request",
    note = "use a string, an integer, a `Uuid` (feature `uuid`), an `IdempotencyKey` or an `Option` of one, or implement `AsKey` for `{Self}`"
)]
pub trait AsKey {
    /// The key, which must be the same each time it is asked for.
    fn as_key(&self) -> KeyRef<'_>;
}

/// A key as the library sees it. Get one from another key's [`as_key`](AsKey::as_key), or from a `String`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRef<'a>(Option<Value<'a>>);

/// Numbers stay numbers, so that a call that succeeds never formats its key.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Value<'a> {
    Text(Cow<'a, str>),
    Signed(i128),
    Unsigned(u128),
    #[cfg(feature = "uuid")]
    Uuid(uuid::Uuid),
}

impl<'a> KeyRef<'a> {
    pub(crate) const NONE: Self = Self(None);

    #[inline]
    fn text(text: Cow<'a, str>) -> Self {
        Self((!text.trim_start().is_empty()).then_some(Value::Text(text)))
    }

    /// False for `None` and for a blank string.
    #[inline]
    #[must_use]
    pub const fn is_present(&self) -> bool {
        self.0.is_some()
    }

    /// The same key, no longer borrowed.
    #[must_use]
    pub fn into_owned(self) -> KeyRef<'static> {
        KeyRef(self.0.map(|value| match value {
            Value::Text(text) => Value::Text(text.into_owned().into()),
            Value::Signed(number) => Value::Signed(number),
            Value::Unsigned(number) => Value::Unsigned(number),
            #[cfg(feature = "uuid")]
            Value::Uuid(uuid) => Value::Uuid(uuid),
        }))
    }
}

impl From<String> for KeyRef<'_> {
    fn from(text: String) -> Self {
        Self::text(text.into())
    }
}

impl fmt::Display for KeyRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            None => Ok(()),
            Some(Value::Text(text)) => text.fmt(f),
            Some(Value::Signed(number)) => number.fmt(f),
            Some(Value::Unsigned(number)) => number.fmt(f),
            #[cfg(feature = "uuid")]
            Some(Value::Uuid(uuid)) => uuid.fmt(f),
        }
    }
}

macro_rules! text_keys {
    ($($text:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl AsKey for $text {
            #[inline]
            fn as_key(&self) -> KeyRef<'_> {
                KeyRef::text(Cow::Borrowed(self))
            }
        }
    )*};
}
text_keys!(str, String, Cow<'_, str>);

macro_rules! integer_keys {
    ($variant:ident: $($integer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl AsKey for $integer {
            #[inline]
            fn as_key(&self) -> KeyRef<'_> {
                KeyRef(Some(Value::$variant(*self as _)))
            }
        }

        #[diagnostic::do_not_recommend]
        impl AsKey for NonZero<$integer> {
            #[inline]
            fn as_key(&self) -> KeyRef<'_> {
                KeyRef(Some(Value::$variant(self.get() as _)))
            }
        }
    )*};
}
integer_keys!(Signed: i8, i16, i32, i64, i128, isize);
integer_keys!(Unsigned: u8, u16, u32, u64, u128, usize);

macro_rules! pointer_keys {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<K: AsKey + ?Sized> AsKey for $pointer {
            #[inline]
            fn as_key(&self) -> KeyRef<'_> {
                (**self).as_key()
            }
        }
    )*};
}
pointer_keys!(&K, Box<K>, Rc<K>, Arc<K>);

#[diagnostic::do_not_recommend]
impl<K: AsKey> AsKey for Option<K> {
    #[inline]
    fn as_key(&self) -> KeyRef<'_> {
        self.as_ref().map_or(KeyRef::NONE, K::as_key)
    }
}

#[cfg(feature = "uuid")]
#[diagnostic::do_not_recommend]
impl AsKey for uuid::Uuid {
    #[inline]
    fn as_key(&self) -> KeyRef<'_> {
        KeyRef(Some(Value::Uuid(*self)))
    }
}
