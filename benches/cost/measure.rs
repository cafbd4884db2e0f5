//! Counts the instructions of a case under callgrind, and times it beside the others.

use std::{
    env,
    hint::black_box,
    pin::{Pin, pin},
    process::Command,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

use tokio::runtime::{Builder, Runtime};

use crate::service::{Reply, Service};

pub const UNDER_CALLGRIND: &str = "--under-callgrind";
const COUNTED_CALLS: u32 = 2_000;
const TIMED_CALLS: u32 = 20_000;
const ROUNDS: usize = 40;

pub struct Case {
    pub name: &'static str,
    future_size: usize,
    /// Makes that many calls.
    run: Box<dyn Fn(u32)>,
}

/// One that outlives every case, so that their futures can borrow it.
pub fn leaked<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

pub fn paused_runtime() -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

impl Case {
    /// Polls each call to its end by hand, inside a runtime but with none of its costs.
    pub fn polled<F: Future<Output = Reply>>(
        name: &'static str,
        call: impl Fn(&'static Service) -> F + 'static,
    ) -> Self {
        let (service, runtime) = (
            leaked(Service::default()),
            Builder::new_current_thread().enable_time().build().unwrap(),
        );
        let run = move |calls| {
            let _entered = runtime.enter();
            for _ in 0..calls {
                complete(pin!(call(black_box(service))));
            }
        };
        Self { name, future_size: size_of::<F>(), run: Box::new(run) }
    }

    /// Fails twice and then succeeds, on a paused clock.
    pub fn failing<F: Future<Output = Reply>>(
        name: &'static str,
        call: impl Fn(&'static Service) -> F + 'static,
    ) -> Self {
        let (service, runtime) = (leaked(Service::default()), paused_runtime());
        let run = move |calls| {
            runtime.block_on(async {
                for _ in 0..calls {
                    service.fail_next(2);
                    call(service).await.unwrap();
                }
            });
        };
        Self { name, future_size: size_of::<F>(), run: Box::new(run) }
    }

    pub fn run_counted(&self) {
        (self.run)(COUNTED_CALLS);
        counted(&*self.run);
    }

    fn instructions(&self, section: &str) -> f64 {
        let output = Command::new("valgrind")
            .args([
                "--tool=callgrind",
                "--callgrind-out-file=/dev/null",
                "--toggle-collect=*measure::counted",
            ])
            .arg(env::current_exe().unwrap())
            .args([UNDER_CALLGRIND, section, self.name])
            .output()
            .expect("valgrind is needed to count instructions");
        let log = String::from_utf8_lossy(&output.stderr);
        let total = log
            .lines()
            .find_map(|line| line.split_once("Collected :")?.1.trim().parse::<f64>().ok());
        total
            .filter(|_| output.status.success())
            .unwrap_or_else(|| panic!("callgrind failed:\n{log}"))
            / f64::from(COUNTED_CALLS)
    }

    fn allocations(&self) -> f64 {
        allocation_counter::measure(|| (self.run)(COUNTED_CALLS)).count_total as f64
            / f64::from(COUNTED_CALLS)
    }
}

/// Polls as an executor does: through a pointer, with nothing known of the future's state.
pub fn complete(mut future: Pin<&mut dyn Future<Output = Reply>>) {
    let mut cx = Context::from_waker(Waker::noop());
    loop {
        if let Poll::Ready(reply) = black_box(future.as_mut()).poll(&mut cx) {
            return assert!(reply.is_ok());
        }
    }
}

#[inline(never)]
fn counted(run: &dyn Fn(u32)) {
    run(COUNTED_CALLS);
    // Without this the call above would be a jump, and callgrind would not see it as inside.
    black_box(());
}

/// The best time of each job. They take turns, so that a noisy moment hits them all alike.
pub fn best_times<T>(jobs: &[T], rounds: usize, mut run: impl FnMut(&T)) -> Vec<Duration> {
    let mut best = vec![Duration::MAX; jobs.len()];
    for _ in 0..rounds {
        for (job, best) in jobs.iter().zip(&mut best) {
            let start = Instant::now();
            run(job);
            *best = start.elapsed().min(*best);
        }
    }
    best
}

/// Prints each case against the first.
pub fn table(section: &str, cases: &[Case]) {
    println!(
        "\n## {section}\n\n| | instructions | over the first | time | bytes over the first | allocations |\n|---|--:|--:|--:|--:|--:|"
    );
    let times = best_times(cases, ROUNDS, |case| (case.run)(TIMED_CALLS));
    let instructions: Vec<f64> = cases.iter().map(|case| case.instructions(section)).collect();
    for ((case, time), count) in cases.iter().zip(&times).zip(&instructions) {
        println!(
            "| {} | {count:.0} | {:+.0} | {:.2}x | {:+} | {:.1} |",
            case.name,
            count - instructions[0],
            time.div_duration_f64(times[0]),
            case.future_size.cast_signed() - cases[0].future_size.cast_signed(),
            case.allocations(),
        );
    }
}
