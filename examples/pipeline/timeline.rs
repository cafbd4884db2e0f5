//! Prints what happens as it happens.

use std::{
    fmt::Display,
    sync::{Arc, Mutex},
    time::Instant,
};

use retry_runtime::{Record, Retrying, explain};

#[derive(Clone, Default)]
pub struct Timeline(Arc<Mutex<Page>>);

#[derive(Default)]
struct Page {
    call_started: Option<Instant>,
    /// Who said what, for the tests.
    lines: Vec<String>,
}

impl Timeline {
    /// Runs one call under a heading, and says how it ended.
    pub async fn call<T, E: Display>(
        &self,
        title: &str,
        call: impl Future<Output = Result<T, E>>,
        describe: impl FnOnce(T) -> String,
    ) {
        println!("\n{title}");
        self.0.lock().unwrap().call_started = Some(Instant::now());
        match explain(call).await {
            Ok(value) => self.line("ok", describe(value)),
            Err(error) => {
                let ending = error.record().map(ending);
                self.line("error", error.into_inner());
                ending.iter().for_each(|ending| self.line("stop", ending));
            }
        }
    }

    pub fn server(&self, event: impl Display) {
        self.line("server", event);
    }

    pub fn retry(&self, error: &dyn Display, retrying: &Retrying) {
        let (verdict, wait) = (retrying.verdict(), retrying.wait());
        let next = match verdict.feedback() {
            Some(_) => "asks again at once, with the reason".to_owned(),
            None => format!("sends the same request in {:.2}s", wait.as_secs_f64()),
        };
        self.line("error", error);
        self.line("retry", format!("{}: {next}", label(verdict.class(), verdict.tag())));
    }

    fn line(&self, who: &str, text: impl Display) {
        // A model's text must not reach the terminal as control codes.
        let text = text.to_string().replace(char::is_control, " ");
        let mut page = self.0.lock().unwrap();
        let seconds = page.call_started.map_or(0.0, |start| start.elapsed().as_secs_f64());
        println!("  {seconds:5.2}s  {who:6}  {text}");
        page.lines.push(format!("{who} {text}"));
    }

    #[cfg(test)]
    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().lines.clone()
    }
}

fn ending(record: &Record) -> String {
    let review = if record.needs_review() { ", and goes to review" } else { "" };
    let outcome = label(record.outcome(), record.tag());
    format!("{outcome}: ends at attempt {}{review}", record.attempt_count())
}

fn label(name: impl Display, tag: Option<&str>) -> String {
    tag.map_or_else(|| name.to_string(), |tag| format!("{name} ({tag})"))
}
