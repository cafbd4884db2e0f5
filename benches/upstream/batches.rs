//! Batches of a little over three minutes, against every kind of limit.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    clients::Client,
    on_paused_clock,
    service::{Limit, Service, Shape, ideal_time},
};

const CLIENTS: [Client; 5] = [
    Client::Upstream,
    Client::Backon(3),
    Client::Backon(10),
    Client::TokioRetry(10),
    Client::TowerBudget(10),
];
const SHAPES: [Shape; 3] = [Shape::Bucket, Shape::Window, Shape::Shifting];
const FAST: Duration = Duration::from_millis(10);
const MOST_TIME: f64 = 1.15;
const MOST_REFUSED: f64 = 0.5;

struct Run {
    lost: f64,
    /// As a multiple of the ideal.
    time: f64,
    refused_per_job: f64,
}

struct Cell {
    limit: Limit,
    workers: u32,
    /// In the order of `CLIENTS`.
    runs: [Run; 5],
}

impl Cell {
    fn measure(limit: Limit, workers: u32) -> Self {
        let jobs = limit.per_second * 200;
        let ideal = on_paused_clock(ideal_time(limit, workers, jobs));
        let runs = CLIENTS.map(|client| {
            on_paused_clock(async {
                let (service, started) = (Service::new(limit), Instant::now());
                let lost = client.send(&service, workers, jobs).await;
                Run {
                    lost: f64::from(lost) / f64::from(jobs),
                    time: started.elapsed().div_duration_f64(ideal),
                    refused_per_job: f64::from(service.refused()) / f64::from(jobs),
                }
            })
        });
        Self { limit, workers, runs }
    }

    /// Our refusals as a share of the fewest of any peer that lost nothing, if there is one.
    fn refused_against_best(&self) -> Option<f64> {
        let lossless = self.runs[1..].iter().filter(|run| run.lost == 0.0);
        let best = lossless.map(|run| run.refused_per_job).min_by(f64::total_cmp)?;
        Some(self.runs[0].refused_per_job / best)
    }

    fn misses(&self) -> bool {
        let ours = &self.runs[0];
        ours.lost > 0.0 || ours.time > MOST_TIME || self.refused_against_best() > Some(MOST_REFUSED)
    }
}

fn grid() -> Vec<(Limit, u32)> {
    let mut grid = Vec::new();
    let latencies = [FAST, Duration::from_millis(500), Duration::from_secs(5)];
    for (shape, per_second, workers, latency, hints, slow_refusals) in itertools::iproduct!(
        SHAPES,
        [2, 10, 100, 1000],
        [16, 200, 1000],
        latencies,
        [false, true],
        [false, true]
    ) {
        let reaches_limit = f64::from(workers) / latency.as_secs_f64() > f64::from(per_second);
        if reaches_limit && !(slow_refusals && latency == FAST) {
            let refusal_latency = if slow_refusals { latency } else { FAST };
            grid.push((Limit { shape, per_second, latency, refusal_latency, hints }, workers));
        }
    }
    grid
}

/// The median and the largest.
fn spread(values: impl Iterator<Item = f64>) -> String {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    format!("{:.2} ({:.2})", values[values.len() / 2], values[values.len() - 1])
}

pub fn report() {
    let cells: Vec<_> =
        grid().into_iter().map(|(limit, workers)| Cell::measure(limit, workers)).collect();

    println!(
        "\n| Limit | Client | Cells with loss | Jobs lost, % | Time / ideal | Refused / job |"
    );
    println!("|---|---|--:|--:|--:|--:|");
    for (shape, (index, client)) in itertools::iproduct!(SHAPES, CLIENTS.iter().enumerate()) {
        let runs =
            || cells.iter().filter(|cell| cell.limit.shape == shape).map(|cell| &cell.runs[index]);
        println!(
            "| {shape:?} | {} | {} of {} | {} | {} | {} |",
            client.name(),
            runs().filter(|run| run.lost > 0.0).count(),
            runs().count(),
            spread(runs().map(|run| run.lost * 100.0)),
            spread(runs().map(|run| run.time)),
            spread(runs().map(|run| run.refused_per_job)),
        );
    }

    let misses: Vec<_> = cells.iter().filter(|cell| cell.misses()).collect();
    println!("\n{} of {} cells miss a target:\n", misses.len(), cells.len());
    println!(
        "| Limit | Rate | Workers | Latency | Refusal | Hints | Jobs lost, % | Time / ideal | Refused / best peer |"
    );
    println!("|---|--:|--:|--:|--:|---|--:|--:|--:|");
    for cell in misses {
        let Limit { shape, per_second, latency, refusal_latency, hints } = cell.limit;
        println!(
            "| {shape:?} | {per_second} | {} | {latency:?} | {refusal_latency:?} | {} | {:.0} | {:.2} | {} |",
            cell.workers,
            if hints { "yes" } else { "no" },
            cell.runs[0].lost * 100.0,
            cell.runs[0].time,
            cell.refused_against_best()
                .map_or("all lose jobs".into(), |share| format!("{share:.2}")),
        );
    }
}
