//! `Upstream` beside other retry libraries: `cargo bench --bench upstream [-- PART]`.
//!
//! The parts are `crowd`, `weather [SEED]`, `deadlines`, `chart` and `batches`, which run by default on a paused clock,
//! and `nginx`, which runs in real time and needs nginx installed.

mod batches;
mod chart;
mod clients;
mod crowd;
mod deadlines;
mod forecast;
mod nginx;
mod service;
mod weather;

fn main() -> anyhow::Result<()> {
    let (flags, words): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(());
    }
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => {
            crowd::report();
            forecast::report(1);
            forecast::report_deadlines();
            chart::draw()?;
            batches::report();
        }
        ["crowd"] => crowd::report(),
        ["weather"] => forecast::report(1),
        ["weather", seed] => forecast::report(seed.parse()?),
        ["deadlines"] => forecast::report_deadlines(),
        ["chart"] => chart::draw()?,
        ["batches"] => batches::report(),
        ["nginx"] => nginx::report()?,
        [nginx::SENDER, client, url, jobs] => nginx::send(client, url, jobs.parse()?)?,
        _ => anyhow::bail!(
            "expected one of crowd, weather, deadlines, chart, batches or nginx, not {words:?}"
        ),
    }
    Ok(())
}

/// Runs `future` on a clock that jumps over every wait.
fn on_paused_clock<F: Future>(future: F) -> F::Output {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().expect("a runtime").block_on(future)
}
