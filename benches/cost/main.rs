//! What retries cost, beside a hand-written loop and five peers. `docs/performance.md` has the method.
//!
//! `cargo bench --bench cost [-- SECTION..]` prints Markdown tables. It needs `valgrind` and `size`.

mod builds;
mod contenders;
mod interfaces;
mod load;
mod measure;
mod service;

use std::env;

use measure::{Case, table};

fn main() {
    let arguments: Vec<String> =
        env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let tables: [(&str, Vec<Case>); 5] = [
        ("ready", contenders::succeeding::<0>()),
        ("pending", contenders::succeeding::<1>()),
        ("budget", contenders::sharing_a_budget()),
        ("failing", contenders::failing_twice()),
        ("interfaces", interfaces::cases()),
    ];
    if let [flag, section, case] = &arguments[..]
        && flag == measure::UNDER_CALLGRIND
    {
        let cases = tables.iter().filter(|(name, _)| name == section).flat_map(|(_, cases)| cases);
        return cases.filter(|found| found.name == case).for_each(Case::run_counted);
    }
    let is_wanted =
        |section: &str| arguments.is_empty() || arguments.iter().any(|wanted| wanted == section);
    for (section, cases) in tables.iter().filter(|(section, _)| is_wanted(section)) {
        table(section, cases);
    }
    let others: [(&str, fn()); 5] = [
        ("threads", load::two_threads),
        ("backoff", load::many_in_backoff),
        ("code", builds::machine_code),
        ("check", builds::check_time),
        ("clean", builds::clean_build_time),
    ];
    for (section, run) in others.into_iter().filter(|(section, _)| is_wanted(section)) {
        println!("\n## {section}\n");
        run();
    }
}
