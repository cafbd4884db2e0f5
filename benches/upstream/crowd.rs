//! The cost of many callers waiting at once.

use std::time::{Duration, Instant};

use crate::{
    clients::Client,
    on_paused_clock,
    service::{Limit, Service, Shape},
};

fn resident_bytes() -> usize {
    memory_stats::memory_stats().expect("this system reports memory use").physical_mem
}

pub fn report() {
    let latency = Duration::from_millis(10);
    let limit = Limit {
        shape: Shape::Bucket,
        per_second: 100,
        latency,
        refusal_latency: latency,
        hints: false,
    };
    let at_rest = resident_bytes();
    println!(
        "\n| Waiting callers | Lost | Processor time / caller | Memory / caller |\n|--:|--:|--:|--:|"
    );
    // Ascending, since the allocator keeps what an earlier run has freed.
    for callers in [10_000, 100_000, 400_000] {
        let started = Instant::now();
        let (lost, resident) = on_paused_clock(async {
            let service = Service::new(limit);
            tokio::join!(Client::Upstream.send(&service, callers, callers), async {
                tokio::time::sleep(Duration::from_secs(1)).await;
                resident_bytes()
            })
        });
        let (time, memory) =
            (started.elapsed() / callers, resident.saturating_sub(at_rest) / callers as usize);
        println!("| {callers} | {lost} | {time:.1?} | {memory} B |");
    }
}
