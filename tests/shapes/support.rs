//! Values that report their clones and drops.

use std::sync::{Arc, Mutex};

pub use retry_runtime::retry;

pub use crate::script::{Error, Reply, Script};

pub type R<T> = Result<T, Error>;

/// Succeeds at the third attempt.
pub fn flaky() -> Script {
    Script::transient(2)
}

/// What has happened so far, in order.
#[derive(Clone, Debug, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn note(&self, event: impl ToString) {
        self.0.lock().unwrap().push(event.to_string());
    }

    pub fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).join(", ")
    }

    pub fn permit(&self, name: &str) -> Permit {
        Permit { name: name.to_owned(), log: self.clone() }
    }

    pub fn value(&self, name: &str) -> Value {
        Value(self.permit(name))
    }
}

/// Not `Clone`.
#[derive(Debug)]
pub struct Permit {
    pub name: String,
    pub log: Log,
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.log.note(format!("drop {}", self.name));
    }
}

/// A clone of `a` is named `a'`.
#[derive(Debug)]
pub struct Value(pub Permit);

impl Value {
    /// Uses the value up in one attempt.
    pub fn send(self, script: &Script) -> Reply {
        self.0.log.note(format!("send {}", self.0.name));
        script.send(&self.0.name)
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        self.0.log.value(&format!("{}'", self.0.name))
    }
}

pub fn sendable<F: Future + Send>(future: F) -> F {
    future
}
