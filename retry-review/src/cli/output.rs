//! Standard output. All text passes through here, and is made safe for a terminal on the way.

use std::{
    fmt::Display,
    io::{self, BufWriter, StdoutLock, Write},
};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde::Serialize;
use tabwriter::TabWriter;

use crate::text;

pub(super) const PLAIN: Style = Style::new();
pub(super) const HEADING: Style = Style::new().bold();
pub(super) const ALARM: Style = AnsiColor::Red.on_default().bold();
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default();

/// Tables are aligned this many rows at a time, so that a long one takes no more memory.
const PAGE: usize = 2000;

pub(super) struct Output {
    pub(super) json: bool,
    stdout: BufWriter<AutoStream<StdoutLock<'static>>>,
}

impl Output {
    pub(super) fn new(json: bool) -> Self {
        Self { json, stdout: BufWriter::new(AutoStream::auto(io::stdout().lock())) }
    }

    pub(super) fn line(&mut self, style: Style, line: &str) -> io::Result<()> {
        writeln!(self.stdout, "{style}{}{style:#}", text::plain(line))
    }

    /// Prints rows under `heading`, if there are any, and counts them.
    pub(super) fn table(
        &mut self,
        heading: &[&str],
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<usize> {
        self.table_of(heading, |push| rows.into_iter().try_for_each(push))
    }

    /// [`table`](Self::table), for more rows than should be held.
    pub(super) fn table_of(
        &mut self,
        heading: &[&str],
        fill: impl FnOnce(&mut dyn FnMut(Row) -> Result<()>) -> Result<()>,
    ) -> Result<usize> {
        let mut table = TabWriter::new(&mut self.stdout).ansi(true).minwidth(0);
        let mut count = 0;
        fill(&mut |row| {
            if count % PAGE == 0 && !heading.is_empty() {
                table.flush()?;
                table.write_all(Row::new(HEADING, heading).0.as_bytes())?;
            }
            count += 1;
            Ok(table.write_all(row.0.as_bytes())?)
        })?;
        table.flush()?;
        Ok(count)
    }

    /// Prints punctuation of our own, around JSON values.
    pub(super) fn syntax(&mut self, syntax: &'static str) -> io::Result<()> {
        self.stdout.write_all(syntax.as_bytes())
    }

    pub(super) fn value(&mut self, value: &impl Serialize) -> Result<()> {
        Ok(self.stdout.write_all(text::json(&serde_json::to_string(value)?).as_bytes())?)
    }

    /// Prints a JSON array, one value a line.
    pub(super) fn array(&mut self, values: &[impl Serialize]) -> Result<()> {
        self.array_of(|push| {
            values.iter().try_for_each(|value| push(&serde_json::to_string(value)?))
        })
    }

    /// [`array`](Self::array), for more values than should be held. Each comes as compact JSON.
    pub(super) fn array_of(
        &mut self,
        fill: impl FnOnce(&mut dyn FnMut(&str) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        self.syntax("[")?;
        let mut separator = "\n";
        fill(&mut |json| {
            self.syntax(std::mem::replace(&mut separator, ",\n"))?;
            Ok(self.stdout.write_all(text::json(json).as_bytes())?)
        })?;
        Ok(self.syntax("]")?)
    }

    /// Prints a command's whole answer, in the form that was asked for.
    pub(super) fn answer(&mut self, value: &impl Serialize, sentence: &str) -> Result<()> {
        if self.json {
            self.value(value)?;
            return Ok(self.syntax("\n")?);
        }
        Ok(self.line(PLAIN, sentence)?)
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}

/// One line of a table.
pub(super) struct Row(String);

impl Row {
    pub(super) fn new(style: Style, cells: &[impl AsRef<str>]) -> Self {
        let cells: Vec<_> = cells.iter().map(|cell| text::plain(cell.as_ref())).collect();
        Self(format!("{style}{}{style:#}\n", cells.join("\t").trim_end_matches('\t')))
    }
}

/// Says something on standard error, where it cannot spoil the data.
pub(super) fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", text::plain(message));
}

pub(super) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

pub(super) fn count<N: Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    format!("{number} {noun}{}", if number == N::from(1) { "" } else { "s" })
}

/// As in "3 items, 1 in doubt".
pub(super) fn count_with_doubts(number: usize, noun: &str, in_doubt: usize) -> String {
    let all = count(number, noun);
    if in_doubt == 0 { all } else { format!("{all}, {in_doubt} in doubt") }
}
