//! What reading a reply or an error body costs: `cargo bench --bench parsing`.
//!
//! Each figure is the fastest of several rounds. Figures that are compared take turns, so that a
//! busy machine slows them alike.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use retry_runtime::{
    http::{self, HeaderMap, StatusCode},
    json, llm,
};
use serde::Deserialize;
use serde_json::{Value, json};

const SIZES: [(&str, usize); 4] =
    [("100 B", 100), ("10 kB", 10_000), ("1 MB", 1_000_000), ("10 MB", 10_000_000)];
const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(10);

#[derive(Deserialize)]
#[expect(dead_code, reason = "only the time to build it matters")]
struct Order {
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "only the time to build it matters")]
struct Item {
    name: String,
    cents: u64,
}

/// The nanoseconds that one call of each job takes.
fn time<const N: usize>(jobs: [&dyn Fn(); N]) -> [f64; N] {
    let mut fastest = [f64::INFINITY; N];
    let mut calls = [1_u32; N];
    for _ in 0..ROUNDS {
        for ((job, fastest), calls) in jobs.iter().zip(&mut fastest).zip(&mut calls) {
            let start = Instant::now();
            (0..*calls).for_each(|_| job());
            *fastest = fastest.min(start.elapsed().as_nanos() as f64 / f64::from(*calls));
            *calls = ((ROUND.as_nanos() as f64 / fastest.max(1.0)) as u32).max(1);
        }
    }
    fastest
}

fn fill(unit: &str, bytes: usize) -> String {
    unit.repeat((bytes / unit.len()).max(1))
}

fn many_items(bytes: usize) -> String {
    let item = r#"{"name": "a cup of tea", "cents": 350}"#;
    format!(r#"{{"items": [{}{item}]}}"#, fill(&format!("{item}, "), bytes - 50))
}

fn one_long_string(bytes: usize) -> String {
    format!(r#"{{"items": [{{"name": "{}", "cents": 350}}]}}"#, fill("word ", bytes - 40))
}

fn valid_replies() {
    println!("json::parse, as a multiple of serde_json on the bare JSON");
    println!("{:<25}{:>14}{:>8}{:>8}{:>10}", "", "serde_json ns", "bare", "fenced", "in prose");
    let parse = |reply: &str| drop(black_box(json::parse::<Order>(black_box(reply)).unwrap()));
    for (name, make) in [("many items", many_items as fn(_) -> _), ("one string", one_long_string)]
    {
        for (size, bytes) in SIZES {
            let bare = make(bytes);
            let fenced = format!("```json\n{bare}\n```");
            let prose = format!("Going by [1], here is the order: {bare} Anything else?");
            let [plain, times @ ..] = time([
                &|| drop(black_box(serde_json::from_str::<Order>(black_box(&bare)).unwrap())),
                &|| parse(&bare),
                &|| parse(&fenced),
                &|| parse(&prose),
            ]);
            let [bare, fenced, prose] = times.map(|time| time / plain);
            println!("{name:<18}{size:>7}{plain:>14.0}{bare:>8.2}{fenced:>8.2}{prose:>10.2}");
        }
    }
}

/// Prints a row of nanoseconds per byte, which stays level if the time is linear.
fn per_byte(name: &str, make: impl Fn(usize) -> String, read: impl Fn(&str)) {
    print!("{name:<32}");
    for (_, bytes) in SIZES {
        let input = make(bytes);
        let [nanos] = time([&|| read(black_box(&input))]);
        print!("{:>9.2}", nanos / input.len() as f64);
    }
    println!();
}

fn heading(title: &str) {
    println!("\n{title}, ns per byte");
    println!("{:<32}{}", "", SIZES.map(|(size, _)| format!("{size:>9}")).concat());
}

fn hostile_replies() {
    heading("json::parse on a unit repeated");
    for unit in [
        "[",
        "{",
        "{\"a\":",
        "[1] ",
        "[\"\"]",
        "{a:} ",
        "{\"items\":[]}",
        "{\"a\":1},\"",
        "\"\n",
        "\"a\":[\"\"] ",
        "```",
        "``` \"",
        "<think>",
        "</think>",
        "0\n",
    ] {
        let name = format!("{unit:?}");
        let make = |bytes| format!("{{\"items\": [ ]}} x\n{}", fill(unit, bytes));
        per_byte(&name, make, |reply| drop(black_box(json::parse::<Order>(reply))));
    }
    per_byte(
        "the same number, as a Value",
        |bytes| fill("0\n", bytes),
        |reply| drop(black_box(json::parse::<Value>(reply))),
    );
}

fn bodies() {
    heading("http::classify and llm::classify");
    let headers = HeaderMap::from_iter([("retry-after".parse().unwrap(), 7.into())]);
    let error = |body: &str| {
        drop(black_box(http::classify(StatusCode::TOO_MANY_REQUESTS, &headers, body.as_bytes())));
    };
    let usable = |body: &str| assert_eq!(llm::classify(body.as_bytes()), None);
    let words = |bytes| fill("word ", bytes);
    let delta = |reason: Value| json!({"choices": [{"index": 0, "delta": {"content": "word "}, "finish_reason": reason}]});

    let envelope =
        |bytes| json!({"error": {"code": "rate_limit_exceeded", "message": words(bytes)}});
    per_byte("http, a JSON error", |bytes| envelope(bytes).to_string(), error);
    per_byte("http, an HTML page", |bytes| fill("<p>Too many requests</p>", bytes), error);
    let completion = |bytes| json!({"choices": [{"message": {"content": words(bytes)}, "finish_reason": "stop"}]});
    per_byte("llm, a completion", |bytes| completion(bytes).to_string(), usable);
    let stream = |bytes| {
        let events = fill(&format!("data: {}\n\n", delta(Value::Null)), bytes);
        format!("{events}data: {}\n\ndata: [DONE]\n\n", delta("stop".into()))
    };
    per_byte("llm, an event stream", stream, usable);
}

fn main() {
    valid_replies();
    hostile_replies();
    bodies();
}
