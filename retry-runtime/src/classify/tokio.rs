//! The verdicts of tokio's errors.

use tokio::{task::JoinError, time::error::Elapsed};

use super::registry::KnownType;
use crate::model::{Classify, Verdict};

inventory::submit!(KnownType::of::<Elapsed>());
inventory::submit!(KnownType::of::<JoinError>());

#[diagnostic::do_not_recommend]
impl Classify for Elapsed {
    fn classify(&self) -> Verdict {
        Verdict::transient().with_tag("elapsed")
    }
}

#[diagnostic::do_not_recommend]
impl Classify for JoinError {
    fn classify(&self) -> Verdict {
        if self.is_cancelled() {
            Verdict::cancelled().with_tag("task_cancelled")
        } else {
            Verdict::unknown().with_tag("task_panicked")
        }
    }
}
