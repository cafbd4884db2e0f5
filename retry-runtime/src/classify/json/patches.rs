//! serde stops at the first fault. To find the next, the JSON is read again with that one patched over.
//!
//! Values are numbered in the order in which they begin.

use std::cell::Cell;

/// A field to add to an object.
struct Blank {
    object: usize,
    key: String,
    /// It takes the place of one that was left out, under the same key, which may be an alias.
    is_stand_in: bool,
}

#[derive(Default)]
pub(super) struct Patches {
    /// The values to leave out.
    omitted: Vec<usize>,
    blanks: Vec<Blank>,
    /// The object and the key of the value that failed, if it is a struct's field.
    failed_field: Cell<Option<(usize, String)>>,
    begun: Cell<usize>,
    /// The innermost value that failed in this reading.
    failed: Cell<Option<usize>>,
    /// The place in `blanks` of the one that is being read.
    in_blank: Cell<Option<usize>>,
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

    /// The key of the object's next blank, which is then being read.
    pub fn begin_blank(&self, object: usize, given: usize) -> Option<String> {
        let blank = self.blanks.iter().enumerate().filter(|(_, it)| it.object == object).nth(given);
        self.in_blank.set(blank.map(|(place, _)| place));
        blank.map(|(_, blank)| blank.key.clone())
    }

    /// Says that the field which began as `number` has failed, or something inside it.
    pub fn note_field(&self, number: usize, object: usize, key: &str) {
        if self.failed.get() == Some(number) {
            self.failed_field.set(Some((object, key.to_owned())));
        }
    }

    pub fn note_failure(&self, number: usize) {
        self.failed.set(self.failed.get().or(Some(number)));
    }

    /// Whether the reading's failure may be a patch's doing, unless it is of a missing field.
    pub fn may_have_caused_failure(&self) -> bool {
        let is_patched = |failed| self.blanks.iter().any(|blank| blank.object >= failed);
        self.in_blank.get().is_some()
            || self.last_omitted.get() > self.failed.get()
            || self.failed.get().is_some_and(is_patched)
    }

    pub fn failed_in_blank(&self) -> bool {
        self.in_blank.get().is_some()
    }

    /// Patches the failure over, for another reading. False if nothing would be left to read.
    pub fn cover_failure(&mut self, missing: Option<&str>) -> bool {
        let (failed, field, blank) =
            (self.failed.take().unwrap_or(0), self.failed_field.take(), self.in_blank.take());
        (self.begun, self.last_omitted) = Default::default();
        match (blank, missing) {
            (Some(place), _) if self.blanks[place].is_stand_in => drop(self.blanks.remove(place)),
            (None, Some(key)) => {
                self.blanks.push(Blank { object: failed, key: key.to_owned(), is_stand_in: false })
            }
            _ => {
                // What was inside it is no longer counted.
                self.omitted.retain(|number| *number < failed);
                self.blanks.retain(|blank| blank.object < failed);
                self.omitted.push(failed);
                self.blanks.extend(field.map(|(object, key)| Blank {
                    object,
                    key,
                    is_stand_in: true,
                }));
                return failed > 0;
            }
        }
        true
    }
}
