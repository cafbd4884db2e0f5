//! Runs the tables of `docs/verdicts.md`.

use std::time::Duration;

use retry_runtime::{http, llm};
use serde_json::{Value, json};

use crate::{headers, status, words};

/// The cells of each row of the table under `heading`.
fn rows<const N: usize>(heading: &str) -> Vec<[&'static str; N]> {
    let page = include_str!("../../docs/verdicts.md");
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    table(section)
}

pub fn table<const N: usize>(section: &'static str) -> Vec<[&'static str; N]> {
    let lines = section.lines().filter(|line| line.starts_with('|')).skip(2);
    let cells = |line: &'static str| line.trim_matches('|').split('|').map(str::trim).collect();
    let rows: Vec<_> = lines.map(|line| Vec::try_into(cells(line)).unwrap()).collect();
    assert!(!rows.is_empty());
    rows
}

#[derive(Debug, Default)]
struct Example {
    headers: Vec<(&'static str, &'static str)>,
    body: Value,
}

impl Example {
    /// One example for each alternative in a cell such as "`a` or `b` with `c`".
    fn each(cell: &'static str) -> Vec<Self> {
        let mut examples: Vec<Self> = Vec::new();
        for [before, signal] in cell.split('`').collect::<Vec<_>>().as_chunks().0 {
            if *before != " with " {
                examples.push(Self::default());
            }
            examples.last_mut().unwrap().add(signal);
        }
        assert!(!examples.is_empty(), "{cell}");
        examples
    }

    fn add(&mut self, signal: &'static str) {
        if signal.starts_with('"') {
            self.set("error.message", &format!("{}, and so on", signal.trim_matches('"')));
        } else if let Some((path, value)) = signal.split_once(" = ") {
            self.set(path, value);
        } else if let Some(header) = signal.split_once(": ") {
            self.headers.push(header);
        } else {
            self.set("error.code", signal);
        }
    }

    fn set(&mut self, path: &str, value: &str) {
        let field =
            path.split('.').fold(&mut self.body, |parent, key| match key.strip_suffix("[]") {
                Some(key) => {
                    parent[key] = json!([{}]);
                    &mut parent[key][0]
                }
                None => &mut parent[key],
            });
        *field = value.parse().unwrap_or_else(|_| value.into());
    }

    fn classify(&self, code: u16) -> retry_runtime::Verdict {
        let headers = headers(self.headers.iter().copied());
        http::classify(status(code), &headers, self.body.to_string().as_bytes())
    }
}

#[test]
fn every_status() {
    let rows = rows::<3>("Statuses");
    for code in 100..1000 {
        let holds = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            (first.parse().unwrap()..=last.parse().unwrap()).contains(&code)
        };
        let [_, class, applied] =
            rows.iter().find(|[list, ..]| list.split(", ").any(holds)).unwrap();
        let verdict = http::classify(status(code), &headers([]), b"");
        assert_eq!(words(&verdict), [class, format!("http_{code}").as_str(), applied]);
        assert_eq!(verdict.retry_after(), None);
    }
}

#[test]
fn providers() {
    for [_, code, signal, class, tag, applied] in rows("Providers") {
        for example in Example::each(signal) {
            let verdict = example.classify(code.parse().unwrap());
            assert_eq!(words(&verdict), [class, tag, applied], "{example:?}");
        }
    }
}

#[test]
fn each_hint_outweighs_those_below_it() {
    let rows = rows("Hints");
    let is_retry_after = |cell: &str| cell.starts_with("`Retry-After");
    for (index, [_, cell, wait]) in rows.iter().enumerate() {
        let rivals = rows[index + 1..].iter().map(|[_, rival, _]| *rival);
        let rivals = rivals.filter(|rival| !(is_retry_after(cell) && is_retry_after(rival)));
        for rival in rivals.map(Some).chain([None]) {
            for mut example in Example::each(cell) {
                example.headers.push(("date", "Tue, 03 Nov 2026 10:00:00 GMT"));
                rival.iter().for_each(|rival| example.add(rival.split('`').nth(1).unwrap()));
                let wait = Duration::from_secs_f64(wait.parse().unwrap());
                assert_eq!(example.classify(429).retry_after(), Some(wait), "{example:?}");
            }
        }
    }
}

#[test]
fn completions_in_each_framing() {
    for [signal, class, tag] in rows("Completions") {
        for Example { body, .. } in Example::each(signal) {
            let mut framings =
                vec![format!("{body}"), format!("\u{feff}{body:#}\r\n"), format!("[{body}]")];
            // As an event, a queued response is the start of a stream.
            if tag != "no_answer" {
                framings.push(format!(": ping\r\n\r\ndata:{body}\r\n\r\n"));
            }
            for text in framings {
                let verdict = llm::classify(text.as_bytes()).expect(&text);
                assert_eq!(words(&verdict), [class, tag, "maybe"], "{text}");
            }
        }
    }
}
