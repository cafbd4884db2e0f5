//! The metrics, by name and label.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::FutureExt;
use metrics::{
    Counter, CounterFn, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder,
    SharedString, Unit,
};
use retry_runtime::{Effect, Retrier, Verdict};

use crate::{
    script::Script,
    support::{MANUAL, Turn, charge},
};

/// The sum of each series, under a name such as `calls{function=charge}`.
#[derive(Default)]
struct Sums(Mutex<BTreeMap<String, Arc<Sum>>>);

#[derive(Default)]
struct Sum(Mutex<f64>);

impl Sums {
    fn series(&self, key: &Key) -> Arc<Sum> {
        let labels: Vec<_> =
            key.labels().map(|it| format!("{}={}", it.key(), it.value())).collect();
        let name = format!("{}{{{}}}", key.name(), labels.join(","));
        self.0.lock().unwrap().entry(name).or_default().clone()
    }

    fn lines(&self) -> Vec<String> {
        let all = self.0.lock().unwrap();
        all.iter().map(|(name, sum)| format!("{name} {}", sum.0.lock().unwrap())).collect()
    }
}

impl HistogramFn for Sum {
    fn record(&self, value: f64) {
        *self.0.lock().unwrap() += value;
    }
}

impl CounterFn for Sum {
    fn increment(&self, value: u64) {
        self.record(value as f64);
    }

    fn absolute(&self, _: u64) {}
}

impl Recorder for Sums {
    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.series(key))
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
}

#[tokio::test(start_paused = true)]
async fn the_metrics_are_those_that_the_manual_shows() {
    let (_turn, sums) = (Turn::take(), Sums::default());
    let _recording = metrics::set_default_local_recorder(&sums);
    for failures in 0..3 {
        let _ = charge(&Script::transient(failures)).await;
    }
    let mut takes = [2, 1].map(Duration::from_secs).into_iter();
    let slow_once = |_| tokio::time::sleep(takes.next().unwrap()).map(std::io::Result::Ok);
    let hedged = Retrier::new("search", Effect::Pure).hedge(Duration::from_millis(1500));
    hedged.run(slow_once).await.unwrap();
    let shown: Vec<_> = MANUAL.lines().filter(|line| line.starts_with("retry_")).collect();
    assert_eq!(sums.lines(), shown);
    let name = |line: &'static str| line.split(['{', '`']).find(|it| it.starts_with("retry_"));
    let listed = MANUAL.lines().filter(|line| line.starts_with("| `retry_"));
    assert_eq!(listed.map(name).collect::<BTreeSet<_>>(), shown.into_iter().map(name).collect());
}

#[test]
fn names_and_tags_made_at_run_time_cannot_grow_the_labels_without_bound() {
    let (_turn, sums) = (Turn::take(), Sums::default());
    let _recording = metrics::set_default_local_recorder(&sums);
    for n in 0..1000 {
        let verdict = Verdict::unknown().with_tag(format!("tag {n}"));
        let _ = Retrier::new(format!("job {n}"), Effect::Pure).failed_as(&verdict, &n);
    }
    let lines = sums.lines();
    // Other tests in this process take a few of the names.
    assert!((190..=201).contains(&lines.len()));
    assert!(lines.last().unwrap().starts_with("retry_outcomes_total{function=other,"));
}
