//! Holds the tables of `docs/classifying.md` to what the classifiers do.

use std::{io::ErrorKind::*, time::Duration};

use retry_runtime::{Classify, Verdict};

/// Checks each quoted name in the table under `heading` against the verdict that `judge` gives it.
pub fn assert_table(heading: &str, judge: impl Fn(&str) -> Verdict) {
    let page = include_str!("../../docs/classifying.md").lines();
    let rows = (page.skip_while(|line| !line.ends_with(&format!("# {heading}"))))
        .skip_while(|line| !line.starts_with("|---"))
        .skip(1)
        .take_while(|line| line.starts_with('|'));
    let mut checked = 0;
    for row in rows {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        for name in cells[1].split('`').skip(1).step_by(2) {
            let verdict = judge(name);
            let applied = if verdict.may_have_applied() { "maybe" } else { "no" };
            assert_eq!([verdict.class().as_str(), applied], cells[2..4], "{heading}: {name}");
            checked += 1;
        }
    }
    assert!(checked > 0, "no table under {heading}");
}

/// `ConnectionReset` as `_connection_reset`.
pub fn snake_case(name: &str) -> String {
    let word = |c: char| if c.is_uppercase() { format!("_{}", c.to_lowercase()) } else { c.into() };
    name.chars().map(word).collect()
}

#[test]
fn io_kinds() {
    #[rustfmt::skip]
    let kinds = [
        ConnectionRefused, ConnectionReset, ConnectionAborted, BrokenPipe, UnexpectedEof, TimedOut,
        WouldBlock, Interrupted, ResourceBusy, HostUnreachable, NetworkUnreachable, NetworkDown,
        NotFound, PermissionDenied, InvalidInput, InvalidData, Unsupported, StorageFull, QuotaExceeded,
    ];
    assert_table("`io::Error`", |name| {
        let kind = kinds.into_iter().find(|kind| format!("{kind:?}") == name).unwrap();
        let verdict = std::io::Error::from(kind).classify();
        assert_eq!(verdict.tag().unwrap(), format!("io{}", snake_case(name)));
        verdict
    });
}

#[tokio::test(start_paused = true)]
async fn tokio_errors() {
    let never = std::future::pending::<()>;
    let aborted = tokio::spawn(never());
    aborted.abort();
    let errors = [
        anyhow::Error::new(tokio::time::timeout(Duration::ZERO, never()).await.unwrap_err()),
        aborted.await.unwrap_err().into(),
        tokio::spawn(async { panic!("on purpose") }).await.unwrap_err().into(),
    ];
    assert_table("tokio", |tag| {
        errors.iter().map(Classify::classify).find(|verdict| verdict.tag() == Some(tag)).unwrap()
    });
}
