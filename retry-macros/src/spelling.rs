//! "Did you mean".

/// The meaning of the spelling nearest to `written`, if one is near enough to be a slip.
pub fn nearest<'a, T>(
    written: &str,
    spellings: impl IntoIterator<Item = (&'a str, T)>,
) -> Option<T> {
    let written = written.to_lowercase();
    spellings
        .into_iter()
        .map(|(spelling, meaning)| (strsim::damerau_levenshtein(&written, spelling), meaning))
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, _)| *distance <= written.len() / 3)
        .map(|(_, meaning)| meaning)
}
