//! What goes into a query, and what comes out.

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    Int(i64),
    Text(String),
    /// For `IN (?)`.
    Ints(Vec<i64>),
    Texts(Vec<String>),
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { Vec::from([$($crate::db::Value::from($value)),*]) };
}
pub(crate) use values;

macro_rules! conversions {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
conversions!(i64 => Int, u32 => Int, bool => Int, &str => Text, String => Text, Vec<i64> => Ints, Vec<String> => Texts);

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// The columns of one row, to be taken in order.
#[derive(Default)]
pub(crate) struct Row(pub(super) std::vec::IntoIter<Value>);

impl Row {
    pub(crate) fn take<T: Column>(&mut self) -> T {
        self.0.next().and_then(T::read).unwrap_or_default()
    }
}

/// The schema fixes each column's type, so only a null is not read, and it gives the default.
pub(crate) trait Column: Default {
    fn read(value: Value) -> Option<Self>;
}

impl Column for i64 {
    fn read(value: Value) -> Option<Self> {
        if let Value::Int(number) = value { Some(number) } else { None }
    }
}

impl Column for bool {
    fn read(value: Value) -> Option<Self> {
        Some(i64::read(value)? != 0)
    }
}

impl Column for String {
    fn read(value: Value) -> Option<Self> {
        if let Value::Text(text) = value { Some(text) } else { None }
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: Value) -> Option<Self> {
        Some(T::read(value))
    }
}
