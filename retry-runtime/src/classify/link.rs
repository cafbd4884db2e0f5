//! One error in a chain of causes, seen through the wrappers that hide its type.

use std::{error::Error, io, sync::Arc};

use super::classified::Classified;

#[derive(Clone, Copy)]
pub struct Link<'a> {
    error: &'a (dyn Error + 'static),
    /// What the chain started from. It alone knows the type of a value used as context.
    #[cfg(feature = "anyhow")]
    anyhow: Option<&'a anyhow::Error>,
}

impl<'a> Link<'a> {
    pub(super) fn new(error: &'a (dyn Error + 'static)) -> Self {
        Self {
            error,
            #[cfg(feature = "anyhow")]
            anyhow: None,
        }
    }

    #[cfg(feature = "anyhow")]
    pub(super) fn of_anyhow(error: &'a anyhow::Error) -> Self {
        Self { anyhow: Some(error), ..Self::new(error.as_ref()) }
    }

    /// The link as a `T`. A boxed or shared source is a link of the pointer's type.
    pub fn downcast<T: Error + 'static>(self) -> Option<&'a T> {
        (self.error.downcast_ref::<T>())
            .or_else(|| self.error.downcast_ref::<Box<T>>().map(Box::as_ref))
            .or_else(|| self.error.downcast_ref::<Arc<T>>().map(Arc::as_ref))
    }

    /// The same, or the `T` that this link holds as `anyhow`'s context.
    pub fn find<T: Error + Send + Sync + 'static>(self) -> Option<&'a T> {
        self.downcast().or_else(|| self.held_by_anyhow())
    }

    /// Like `source()`, which on these wrappers skips the very error that they hold.
    pub(super) fn cause(mut self) -> Option<Self> {
        self.error = if let Some(error) = self.downcast::<io::Error>() {
            error.get_ref()?
        } else if let Some(error) = self.downcast::<Classified>() {
            error.get_ref()
        } else if let Some(error) = self.error.downcast_ref::<Arc<dyn Error + Send + Sync>>() {
            &**error
        } else if let Some(error) = self.held_by_anyhow::<Box<dyn Error + Send + Sync>>() {
            &**error
        } else {
            self.error.source()?
        };
        Some(self)
    }

    /// `anyhow` finds a value anywhere in its chain, and the address tells which link holds it.
    #[cfg(feature = "anyhow")]
    fn held_by_anyhow<T>(self) -> Option<&'a T>
    where
        T: std::fmt::Display + std::fmt::Debug + Send + Sync + 'static,
    {
        let value = self.anyhow?.downcast_ref::<T>()?;
        let is_at = |error: &dyn Error| std::ptr::addr_eq(error, value);
        // A context of no size shares its address with the error beneath it.
        let is_beneath = size_of::<T>() > 0 && self.error.source().is_some_and(is_at);
        (is_at(self.error) && !is_beneath).then_some(value)
    }

    #[cfg(not(feature = "anyhow"))]
    fn held_by_anyhow<T>(self) -> Option<&'a T> {
        None
    }
}
