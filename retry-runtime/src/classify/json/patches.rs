//! serde stops at the first fault. To find the next, the JSON is read again with that one patched over.
//!
//! Values are numbered in the order in which they begin.

use std::cell::Cell;

#[derive(Default)]
pub(super) struct Patches {
    /// The values to leave out.
    omitted: Vec<usize>,
    /// The fields to add, each with the number of its object.
    blanks: Vec<(usize, String)>,
    begun: Cell<usize>,
    /// The innermost value that failed in this reading.
    failed: Cell<Option<usize>>,
    is_in_blank: Cell<bool>,
    /// The value that the reading came to last, of those that were left out.
    last_omitted: Cell<Option<usize>>,
}

impl Patches {
    pub fn begin_value(&self) -> usize {
        self.begun.replace(self.begun.get() + 1)
    }

    pub fn latest_value(&self) -> usize {
        self.begun.get() - 1
    }

    /// Whether the next value, if there is one, is to be left out.
    pub fn omits_next(&self) -> bool {
        self.omitted.contains(&self.begun.get())
    }

    pub fn note_omission(&self) {
        self.last_omitted.set(Some(self.begin_value()));
    }

    pub fn blank(&self, object: usize, given: usize) -> Option<String> {
        self.blanks.iter().filter(|(of, _)| *of == object).nth(given).map(|it| it.1.clone())
    }

    pub fn note_failure(&self, number: usize) {
        self.failed.set(self.failed.get().or(Some(number)));
    }

    pub fn note_blank(&self, is_in_blank: bool) {
        self.is_in_blank.set(is_in_blank);
    }

    /// Whether the reading's failure may be a patch's doing, unless it is of a missing field.
    pub fn may_have_caused_failure(&self) -> bool {
        let is_patched = |failed| self.blanks.iter().any(|(object, _)| *object >= failed);
        self.is_in_blank.get()
            || self.last_omitted.get() > self.failed.get()
            || self.failed.get().is_some_and(is_patched)
    }

    pub fn failed_in_blank(&self) -> bool {
        self.is_in_blank.get()
    }

    /// Patches the failure over, for another reading. False if nothing would be left to read.
    pub fn cover_failure(&mut self, missing: Option<&str>) -> bool {
        let failed = self.failed.take().unwrap_or(0);
        let missing = missing.filter(|_| !self.is_in_blank.get());
        (self.begun, self.is_in_blank, self.last_omitted) = Default::default();
        if let Some(field) = missing {
            self.blanks.push((failed, field.to_owned()));
        } else {
            // What was inside it is no longer counted.
            self.omitted.retain(|number| *number < failed);
            self.blanks.retain(|(object, _)| *object < failed);
            self.omitted.push(failed);
        }
        missing.is_some() || failed > 0
    }
}
