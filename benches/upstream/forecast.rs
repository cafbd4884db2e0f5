//! Each kind of weather, beside a plain `#[retry]` and backon with 10 retries.

use std::time::Duration;

use retry_runtime::Verdict;

use crate::{
    deadlines::{Served, Traffic},
    on_paused_clock,
    weather::{Client, Limit, Tally, Weather},
};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A name, the weather, and the number of processes.
fn rows(seed: u64) -> Vec<(String, Weather, u32)> {
    let batch = |workers, jobs, latency| Weather {
        workers,
        jobs,
        latency: ms(latency),
        refusal_latency: ms(10),
        seed,
        ..Weather::default()
    };
    let hinted = |seconds| Verdict::throttled().with_retry_after(Duration::from_secs(seconds));
    let limit = |per_second, burst, refusal| Some(Limit { per_second, burst, refusal });
    let (down, throttled) = (Verdict::transient, Verdict::throttled);
    let mut rows = Vec::new();
    let mut add = |name: &str, weather: Weather, processes| {
        rows.push((
            format!("{name}; {} workers, {} jobs", weather.workers, weather.jobs),
            weather,
            processes,
        ));
    };
    for (seconds, batch) in [
        (2, batch(500, 50_000, 100)),
        (20, batch(500, 50_000, 100)),
        (60, batch(4, 2000, 200)),
        (600, batch(50, 10_000, 100)),
    ] {
        add(
            &format!("503s for {seconds} s"),
            Weather { outage: 6.0..6.0 + f64::from(seconds), ..batch },
            1,
        );
    }
    let flapping = Weather { outage: 5.0..10.0, period: Some(10.0), ..batch(50, 20_000, 200) };
    add("503s for 5 s in every 10", flapping, 1);
    for workers in [16, 200] {
        add(
            "A limit that answers 503",
            Weather { limit: limit(100.0, 100.0, down()), ..batch(workers, 20_000, 100) },
            1,
        );
    }
    for (name, share, failure, batch) in [
        ("5% 503s", 0.05, down(), batch(50, 20_000, 100)),
        ("30% 503s", 0.3, down(), batch(200, 20_000, 100)),
        ("30% 429s", 0.3, throttled(), batch(8, 2000, 500)),
        ("1% 429s with a hint of 1 s", 0.01, hinted(1), batch(50, 20_000, 100)),
        ("5% 429s with a hint of 10 s", 0.05, hinted(10), batch(50, 20_000, 100)),
    ] {
        add(name, Weather { noise: Some((share, failure)), ..batch }, 1);
    }
    for (name, jobs, failure, workers) in [
        ("One job always throttled", 500..501, throttled(), 1),
        ("One job with a hint of a day", 500..501, hinted(86_400), 20),
        ("50 jobs in a row always throttled", 500..550, throttled(), 100),
        ("50 jobs in a row with a hint of a day", 500..550, hinted(86_400), 1),
    ] {
        add(name, Weather { bad: Some((jobs, 1, failure)), ..batch(workers, 5000, 100) }, 1);
    }
    for (name, per_second, burst, workers) in [
        ("600,000 tokens a minute", 10_000.0, 600_000.0, 100),
        ("10,000 tokens a second", 10_000.0, 10_000.0, 20),
        ("30,000 tokens a minute", 500.0, 30_000.0, 50),
    ] {
        add(
            name,
            Weather {
                limit: limit(per_second, burst, throttled()),
                spread: Some(50.0),
                ..batch(workers, 5000, 500)
            },
            1,
        );
    }
    for processes in [2, 4] {
        let weather = Weather { limit: limit(50.0, 50.0, throttled()), ..batch(100, 9000, 10) };
        add(&format!("{processes} processes on one limit"), weather, processes);
    }
    add(
        "A limit with no burst",
        Weather { limit: limit(50.0, 1.0, throttled()), ..batch(100, 9000, 10) },
        1,
    );
    add(
        "A limit of 3 a minute",
        Weather { limit: limit(0.05, 3.0, throttled()), ..batch(8, 100, 1000) },
        1,
    );
    let noisy = Weather {
        limit: limit(100.0, 100.0, throttled()),
        noise: Some((0.2, throttled())),
        ..batch(200, 20_000, 300)
    };
    add("A limit and 20% 429s", noisy, 1);
    let mixture = Weather {
        limit: limit(100.0, 100.0, throttled()),
        noise: Some((0.1, down())),
        outage: 50.0..80.0,
        ..batch(200, 20_000, 300)
    };
    add("A limit, 10% 503s and an outage", mixture, 1);
    rows
}

pub fn report(seed: u64) {
    println!("\n| Weather | Lost | Time / ideal | Wasted / job | Goal |\n|---|--:|--:|--:|---|");
    for (name, weather, processes) in rows(seed) {
        let send = |client| on_paused_clock(weather.send(client, processes));
        let ideal = send(Client::Ideal).seconds;
        let tallies = [Client::Upstream, Client::Plain, Client::Backon].map(send);
        let column = |cell: &dyn Fn(&Tally) -> String| tallies.each_ref().map(cell).join(" / ");
        println!(
            "| {name} | {} | {} | {} | {} |",
            column(&|it| it.lost.to_string()),
            column(&|it| format!("{:.2}", it.seconds / ideal)),
            column(&|it| format!("{:.3}", f64::from(it.wasted) / f64::from(weather.jobs))),
            goal(&tallies, ideal),
        );
    }
}

/// Whether ours has at most half the excess time and half the waste of the best peer that loses no more.
fn goal([ours, peers @ ..]: &[Tally; 3], ideal: f64) -> &'static str {
    let halves = |measure: &dyn Fn(&Tally) -> f64| {
        peers
            .iter()
            .all(|peer| peer.lost > ours.lost || measure(ours) <= measure(peer).max(0.0) / 2.0)
    };
    match (halves(&|it| it.seconds - ideal), halves(&|it| it.wasted.into())) {
        (true, true) => "met",
        (false, true) => "time missed",
        (true, false) => "waste missed",
        (false, false) => "both missed",
    }
}

pub fn report_deadlines() {
    println!(
        "\n| Calls with a deadline | Client | Calls lost | Calls served / limit | Jobs done / limit | Refused |"
    );
    println!("|---|---|--:|--:|--:|--:|");
    let traffic = |arrivals, backlog| Traffic {
        limit: 100.0,
        burst: 100.0,
        throttles: true,
        arrivals,
        clump: 1,
        seconds: 200.0,
        latency: ms(500),
        backlog,
        noise: 0.0,
        seed: 0,
    };
    for (name, traffic) in [
        ("At twice the limit", traffic(200.0, 0)),
        ("5 a second, behind 50,000 jobs", traffic(5.0, 50_000)),
        ("At twice the limit, behind 50,000 jobs", traffic(200.0, 50_000)),
        (
            "At twice a limit of 3 a second that answers 503, with 10% 503s",
            Traffic {
                limit: 3.0,
                burst: 3.0,
                throttles: false,
                noise: 0.1,
                seconds: 2000.0,
                ..traffic(6.0, 0)
            },
        ),
    ] {
        for client in [Client::Upstream, Client::Plain, Client::Backon] {
            let Served { calls, in_time, jobs_done, refused } =
                on_paused_clock(traffic.send(client));
            let [served, done] = [in_time, jobs_done]
                .map(|count| f64::from(count) / traffic.limit / traffic.seconds);
            println!(
                "| {name} | {client:?} | {} of {calls} | {served:.2} | {done:.2} | {refused} |",
                calls - in_time
            );
        }
    }
}
