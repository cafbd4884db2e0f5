//! Finds the stored names that a typed one stands for.

use crate::{db::Store, error::Cause};

const FUNCTIONS: &str =
    "SELECT DISTINCT function FROM weekly_calls UNION SELECT function FROM other_functions
                         UNION SELECT function FROM intents";

pub(crate) fn functions(store: &Store, typed: &str) -> Result<Vec<String>, Cause> {
    matching(store, FUNCTIONS, typed)
}

#[cfg(feature = "cli")]
pub(crate) fn tags(store: &Store, typed: &str) -> Result<Vec<String>, Cause> {
    matching(store, "SELECT DISTINCT tag FROM weekly_calls", typed)
}

/// `typed` itself if it is stored, or else the names that hold it as whole path segments, in any case.
fn matching(store: &Store, select: &str, typed: &str) -> Result<Vec<String>, Cause> {
    let segments = |name: &str| format!("::{}::", name.to_lowercase());
    let wanted = segments(typed.trim_end_matches("()").trim_end_matches('*').trim_matches(':'));
    let mut names: Vec<String> = store.all(select, &[], |row| row.take())?;
    if names.iter().any(|name| name == typed) {
        return Ok(vec![typed.to_owned()]);
    }
    names.retain(
        |name| if name.is_empty() { typed == "-" } else { segments(name).contains(&wanted) },
    );
    names.sort();
    Ok(names)
}
