//! One test's turn at the process's sinks, and its log.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fmt::Debug,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use retry_runtime::{
    retry,
    review::{self, Ledger, Sink, SinkHandle},
};
use tracing::{
    Subscriber,
    field::Field,
    span,
    subscriber::{DefaultGuard, set_default},
};

use crate::script::{Reply, Script};

pub const MANUAL: &str = include_str!("../../docs/telemetry.md");

#[retry(name = "charge", jitter = "none", key = script.id, effect = "effectful")]
pub async fn charge(script: &Script) -> Reply {
    script.call()
}

/// An event's fields as text, with its `target` and `level` among them.
pub type Event = BTreeMap<&'static str, String>;

pub struct Turn {
    sinks: RefCell<Vec<SinkHandle>>,
    log: Arc<Log>,
    _subscribed: DefaultGuard,
    _alone: MutexGuard<'static, ()>,
}

impl Turn {
    pub fn take() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _alone = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let log = Arc::<Log>::default();
        Self { sinks: RefCell::default(), _subscribed: set_default(log.clone()), log, _alone }
    }

    pub fn add_sink(&self, sink: impl Sink) {
        self.sinks.borrow_mut().push(review::set_sink(sink));
    }

    pub fn add_ledger(&self, ledger: impl Ledger) {
        self.sinks.borrow_mut().push(review::set_ledger(ledger));
    }

    /// The events since the last look.
    pub fn events(&self) -> Vec<Event> {
        std::mem::take(&mut self.log.0.lock().unwrap())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.sinks.take().into_iter().for_each(SinkHandle::remove);
        review::include_content(false);
    }
}

#[derive(Default)]
struct Log(Mutex<Vec<Event>>);

impl Subscriber for Log {
    fn event(&self, event: &tracing::Event<'_>) {
        let about = event.metadata();
        let mut fields =
            Event::from([("target", about.target().into()), ("level", about.level().to_string())]);
        event.record(&mut |field: &Field, value: &dyn Debug| {
            fields.insert(field.name(), format!("{value:?}").trim_matches('"').into());
        });
        self.0.lock().unwrap().push(fields);
    }

    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

/// Checks that a row of the manual has this event's target, level, message and fields.
#[track_caller]
pub fn assert_documented(event: &Event) {
    let start = format!("| `{}` | {} | {} |", event["target"], event["level"], event["message"]);
    let row = MANUAL.lines().find(|row| row.starts_with(&start)).expect(&start);
    let fields = event.keys().filter(|name| !["target", "level", "message"].contains(name));
    for field in fields {
        let shared = row.contains("the record's") && MANUAL.contains(&format!("| `{field}`"));
        assert!(shared || row.contains(&format!("`{field}`")), "{field} in {start}");
    }
}
