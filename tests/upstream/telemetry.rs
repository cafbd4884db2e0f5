use std::{
    collections::BTreeMap,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use retry_runtime::{Upstream, Verdict};

use crate::support::*;

#[derive(Default)]
struct Gauges(Mutex<BTreeMap<Key, Arc<AtomicU64>>>);

impl Gauges {
    fn read(&self, name: &str) -> f64 {
        let key = Key::from_parts(format!("retry_upstream_{name}"), &[("upstream", "tenant-7")]);
        f64::from_bits(self.0.lock().unwrap()[&key].load(Relaxed))
    }
}

impl Recorder for Gauges {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        Counter::noop()
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.0.lock().unwrap().entry(key.clone()).or_default().clone())
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[tokio::test(start_paused = true)]
async fn gauges_follow_the_state() {
    let gauges = Gauges::default();
    let _installed = metrics::set_default_local_recorder(&gauges);
    let upstream = Upstream::builder("api").budget(0.2, 20).breaker(2, secs(30)).build();
    let upstream = upstream.with_name(format!("tenant-{}", 7));
    let read = || ["held", "waiting", "budget", "breaker_open"].map(|name| gauges.read(name));

    hold_for(&upstream, hint(secs(5))).await;
    let script = Script::ok();
    let mut held = pin!(call(&upstream, &script));
    assert!(tokio::time::timeout(secs(1), &mut held).await.is_err());
    assert!(gauges.read("rate") > 0.0);
    assert_eq!(read(), [1.0, 1.0, 20.0, 0.0]);

    held.await.unwrap();
    let _ = call(&upstream, &Script::always(Verdict::transient())).await;
    assert_eq!(read(), [0.0, 0.0, 19.2, 1.0].map(f64::floor));
}
