//! Many calls at once.

use std::{pin::pin, thread};

use tokio::task::JoinSet;
use tower::retry::budget::TpsBudget;

use crate::{
    contenders::{backon, by_hand, ours, ours_with_upstream, tower},
    measure::{best_times, complete, leaked, paused_runtime},
    service::{Reply, Service},
};

/// Successful calls from one and from two threads that share a budget.
pub fn two_threads() {
    const CALLS: u32 = 1_000_000;
    let (service, budget) = (leaked(Service::default()), leaked(TpsBudget::default()));
    let ours = || complete(pin!(ours_with_upstream(service)));
    let tower = || complete(pin!(tower::<0>(service, Some(budget))));
    let jobs: [(&str, usize, &(dyn Fn() + Sync)); 4] = [
        ("Upstream", 1, &ours),
        ("Upstream", 2, &ours),
        ("tower", 1, &tower),
        ("tower", 2, &tower),
    ];
    let times = best_times(&jobs, 9, |(_, threads, call)| {
        thread::scope(|scope| {
            (0..*threads).for_each(|_| drop(scope.spawn(|| (0..CALLS).for_each(|_| call()))))
        });
    });
    println!("| | threads | time for a call |\n|---|--:|--:|");
    for ((name, threads, _), time) in jobs.iter().zip(&times) {
        println!("| {name} | {threads} | {:.2}x |", time.div_duration_f64(times[0]));
    }
}

/// Calls that all fail once, wait together on a paused clock, and succeed.
pub fn many_in_backoff() {
    fn run<F: Future<Output = Reply> + Send + 'static>(
        calls: u32,
        call: impl Fn(&'static Service) -> F,
    ) {
        let service = leaked(Service::default());
        service.fail_next(calls);
        paused_runtime().block_on(async {
            let tasks: JoinSet<Reply> = (0..calls).map(|_| call(service)).collect();
            assert!(tasks.join_all().await.iter().all(Result::is_ok));
        });
    }
    let libraries: [(&str, &dyn Fn(u32)); 3] = [
        ("hand-written loop", &|calls| run(calls, by_hand::<0>)),
        ("#[retry]", &|calls| run(calls, ours::<0>)),
        ("backon", &|calls| run(calls, backon::<0>)),
    ];
    println!("| | calls | time | peak bytes for a call |\n|---|--:|--:|--:|");
    for calls in [1_000, 100_000] {
        let times = best_times(&libraries, 7, |(_, run)| run(calls));
        for ((name, run), time) in libraries.iter().zip(&times) {
            let bytes = allocation_counter::measure(|| run(calls)).bytes_max / u64::from(calls);
            println!("| {name} | {calls} | {:.2}x | {bytes} |", time.div_duration_f64(times[0]));
        }
    }
}
