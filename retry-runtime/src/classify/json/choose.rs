//! Which piece of a reply is the answer, if exactly one is.

use std::{cell::LazyCell, collections::HashSet};

use serde::Deserialize;

use super::{
    digest::digest,
    feedback, probe,
    read::read,
    scan::{self, Piece, Unreadable},
    schema::is_schema,
};
use crate::classify::invalid::Invalid;

/// Enough of an answer's keys to know another try at it.
const MOST_KEYS: usize = 1000;

pub(super) fn answer<'a, T: Deserialize<'a>>(reply: &'a str) -> Result<T, Invalid> {
    let opener = probe::opener::<T>();
    let mut pieces = scan::pieces(reply).map_err(|why| match why {
        Unreadable::CutOff => feedback::cut_off(),
        Unreadable::TooManyPieces => feedback::too_many_pieces(),
    })?;
    if pieces.last().is_some_and(Piece::is_cut_off) {
        return Err(feedback::cut_off());
    }
    drop_asides(&mut pieces, opener);

    let mut found: Option<(_, Piece, T)> = None;
    let mut misfits = Vec::new();
    let mut first = None;
    for piece in pieces {
        let Some(value) = (!piece.is_fragment()).then(|| read(piece.text)).flatten() else {
            misfits.push(piece);
            continue;
        };
        let (text, known) =
            first.get_or_insert_with(|| (piece.text, LazyCell::new(|| digest(piece.text).ok())));
        if piece.text != *text && (known.is_none() || **known != digest(piece.text).ok()) {
            return Err(feedback::two_answers());
        }
        let rank = prominence(&piece);
        if found.as_ref().is_none_or(|(best, ..)| rank > *best) {
            found = Some((rank, piece, value));
        }
    }

    let Some((_, answer, value)) = found else {
        let has_shape = |piece: &Piece| opener.is_some_and(|opener| piece.text.starts_with(opener));
        let nearest = (misfits.iter())
            .max_by_key(|piece| (has_shape(piece), piece.stands_alone(), piece.text.len()));
        return Err(nearest.map_or_else(|| feedback::missing(opener), feedback::misfit::<T>));
    };
    match rival(&answer, &misfits) {
        Some(rival) => Err(feedback::misfit::<T>(rival)),
        None => Ok(value),
    }
}

/// A model sets its answer apart, and corrects itself further down.
fn prominence(piece: &Piece) -> (bool, usize) {
    (piece.stands_alone(), piece.before.len())
}

/// A failed try at the same thing that outranks `answer`, which is then only an example or a draft.
fn rival<'p, 'a>(answer: &Piece, misfits: &'p [Piece<'a>]) -> Option<&'p Piece<'a>> {
    let answer_keys = LazyCell::new(|| keys(answer.text).take(MOST_KEYS).collect::<HashSet<_>>());
    let rank = prominence(answer);
    let is_alike = |piece: &Piece| {
        let opens_alike = piece.text.bytes().next() == answer.text.bytes().next();
        // What a model sets apart after a value in a sentence is its answer, whatever its keys.
        let is_final = piece.stands_alone() && !rank.0 && piece.before.len() > rank.1;
        if answer_keys.is_empty() {
            (opens_alike || answer.text == "null" && piece.text.starts_with(['{', '[']))
                && !is_inline_numbers(piece)
        } else {
            (opens_alike && is_final || keys(piece.text).any(|key| answer_keys.contains(key)))
                && (answer_keys.contains("properties") || !is_schema(piece.text))
        }
    };
    let is_unfinished = |piece: &Piece| piece.after.is_empty() && !piece.text.ends_with(['}', ']']);
    (misfits.iter().rev())
        .find(|piece| (prominence(piece) > rank || is_unfinished(piece)) && is_alike(piece))
}

/// The word before each colon, however it is quoted.
fn keys(text: &str) -> impl Iterator<Item = &str> {
    let is_outside_word = |c: char| !c.is_alphanumeric() && c != '_';
    (text.rsplit(':').skip(1))
        .filter_map(move |part| part.rsplit(is_outside_word).find(|word| !word.is_empty()))
}

/// Removes what is JSON only by accident: the citation `[1]`, `items[0]`, a checkbox, `{}`.
fn drop_asides(pieces: &mut Vec<Piece>, opener: Option<char>) {
    pieces.retain(|piece| !is_subscript_or_link(piece));
    let is_short = |piece: &Piece| is_inline_numbers(piece) && !piece.text.contains(',');
    let is_aside = |piece: &Piece| match opener {
        Some('[') => is_short(piece),
        _ => is_inline_numbers(piece),
    };
    if pieces.iter().any(|piece| !is_inline_numbers(piece)) {
        pieces.retain(|piece| !is_aside(piece));
    } else if !pieces.iter().any(|piece| !is_short(piece) || is_introduced(piece)) {
        pieces.clear();
    }
    // Otherwise nothing tells `[1]` from `[2, 3]`, and they stay to count as two answers.
}

/// Whether it is one quotation, as in `row["name"]` or `["A title"](https://a.example)`.
fn is_subscript_or_link(piece: &Piece) -> bool {
    let is_attached =
        piece.before.ends_with(|c: char| c.is_ascii_alphanumeric()) || piece.after.starts_with('(');
    is_attached && !piece.stands_alone() && serde_json::from_str::<[String; 1]>(piece.text).is_ok()
}

/// Whether it is in a sentence, and holds nothing but whole numbers.
fn is_inline_numbers(piece: &Piece) -> bool {
    let inside = piece.text.strip_prefix(['[', '{']).and_then(|rest| rest.strip_suffix([']', '}']));
    inside.is_some_and(|inside| inside.bytes().all(|byte| b"0123456789, []".contains(&byte)))
        && !piece.stands_alone()
}

fn is_introduced(piece: &Piece) -> bool {
    let before = piece.before.trim_end();
    [":", "=", "`", " is", " are"].iter().any(|lead| before.ends_with(lead))
}
