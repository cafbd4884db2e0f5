//! The `retry-review` tool.

mod filter;
mod item;
mod list;
mod output;
mod prune;
mod resolve;
mod show;
mod spend;
mod steps;
mod tally;
mod tokens;
mod when;

use std::{io, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::{
    books,
    db::{Access, Address, Store},
    error::Cause,
};
use output::Output;

/// Review the calls that retries could not save, and see where retries go.
#[derive(Parser)]
#[command(name = "retry-review", version)]
#[command(
    after_help = "Times are UTC. Exit status: 0 done, 1 failed, 2 bad usage, 3 `tally --check` found something."
)]
struct Arguments {
    /// The store that `retry_review::install` writes to: a file, or a postgres:// URL
    #[arg(
        long,
        global = true,
        value_name = "STORE",
        env = "RETRY_REVIEW_DB",
        hide_env_values = true,
        default_value = "review.db"
    )]
    db: PathBuf,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the failing jobs, one line each: those in doubt first, then the oldest
    List(list::List),
    /// Show one item, with its attempts as a timeline
    Show(show::Show),
    /// Close open items, by id or by filter
    Resolve(resolve::Resolve),
    /// Remove old records. Open items and the tally are always kept
    Prune(prune::Prune),
    /// Count failures by week, function and tag, and show what retries cost and gained
    Tally(tally::Tally),
}

/// Runs the tool with the process's arguments.
#[must_use]
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let mut status = ExitCode::SUCCESS;
    match run(&arguments, &mut status) {
        Err(error) if !is_closed_pipe(&error) => {
            output::tell(&format!("error: {error}"));
            ExitCode::FAILURE
        }
        _ => status,
    }
}

/// `status` is set before anything is printed, so that a closed pipe cannot hide it.
fn run(arguments: &Arguments, status: &mut ExitCode) -> Result<()> {
    let Arguments { db: path, json, command } = arguments;
    let writes = matches!(command, Command::Resolve(_) | Command::Prune(_));
    let address = Address::parse(path)?;
    let store = Store::open(&address, if writes { Access::Write } else { Access::Read })
        .map_err(|cause| address.error(cause))?;
    // A reader who may not write is shown the same effects where they lie.
    let _ = books::sweep(&store);
    if !writes {
        store.begin_snapshot().map_err(|cause| address.error(cause))?;
    }
    let mut out = Output::new(*json);
    let done = match command {
        Command::List(list) => list.run(&store, &mut out),
        Command::Show(show) => show.run(&store, &mut out),
        Command::Resolve(resolve) => resolve.run(&store, &mut out),
        Command::Prune(prune) => prune.run(&store, &mut out),
        Command::Tally(tally) => tally.run(&store, &mut out, status),
    };
    done.map_err(|error| {
        error.downcast::<Cause>().map_or_else(|other| other, |cause| address.error(cause).into())
    })?;
    Ok(out.flush()?)
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
