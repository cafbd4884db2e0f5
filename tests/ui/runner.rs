//! Every rejection, one mistake a file: `AREA/NAME.rs` fails with `NAME.stderr`, and its twin
//! `NAME.ok.rs` compiles. After changing a message, run with `TRYBUILD=overwrite` and read the diff.

use std::{collections::BTreeSet, fs, path::PathBuf};

#[deny(warnings)]
#[allow(dead_code, reason = "a twin shows the fix and need not call it")]
mod twins {
    include!(concat!(env!("OUT_DIR"), "/twins.rs"));
}

fn files(pattern: &str) -> impl Iterator<Item = PathBuf> {
    glob::glob(pattern).unwrap().map(Result::unwrap)
}

fn mistakes() -> impl Iterator<Item = PathBuf> {
    files("*/*.rs").filter(|path| !path.to_string_lossy().ends_with(".ok.rs"))
}

#[test]
fn each_mistake_gets_its_message() {
    let cases = trybuild::TestCases::new();
    mistakes().for_each(|mistake| cases.compile_fail(mistake));
    // This runs the cases, and may write the files that the checks below read.
    drop(cases);
    each_has_a_twin_and_nothing_is_left_over();
    each_gives_one_error_that_is_the_same_on_any_machine();
}

#[test]
fn the_readme_shows_the_real_error() {
    let error = include_str!("keys/missing.stderr").replace("keys/missing.rs", "src/main.rs");
    assert!(include_str!("../../README.md").contains(&error));
}

fn each_has_a_twin_and_nothing_is_left_over() {
    let expected: BTreeSet<_> = mistakes()
        .flat_map(|mistake| ["rs", "ok.rs", "stderr"].map(|kind| mistake.with_extension(kind)))
        .collect();
    let found = files("*/*.*").filter(|path| !path.starts_with("wip")).collect();
    let odd: Vec<_> = expected.symmetric_difference(&found).collect();
    assert!(!expected.is_empty() && odd.is_empty(), "missing or left over: {odd:?}");
}

fn each_gives_one_error_that_is_the_same_on_any_machine() {
    for path in files("*/*.stderr") {
        let output = fs::read_to_string(&path).unwrap();
        let count = |start| output.lines().filter(|line| line.starts_with(start)).count();
        let expected = match path.file_stem().unwrap().to_str() {
            Some("three_mistakes") => (3, 0),
            Some("mistakes_together") => (2, 0),
            Some("unread_warning") => (1, 1),
            _ => (1, 0),
        };
        assert_eq!((count("error"), count("warning")), expected, "{}", path.display());
        // These vary with the `rust-src` component, and with the features that are on.
        for unstable in ["$RUST", "other types implement"] {
            assert!(!output.contains(unstable), "{} shows `{unstable}`", path.display());
        }
    }
}
