//! A Temporal worker whose activities are `#[retry]` functions. `crash-test.sh` runs it.

mod bridge;
mod payments;
#[path = "../../checkout/provider.rs"]
mod provider;
mod workflow;

use std::{future::pending, path::PathBuf, process};

use clap::Parser;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, Url};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::{
    payments::Payments,
    workflow::{Checkout, Steps},
};

#[derive(Parser)]
enum Command {
    /// Runs a stand-in payment provider on loopback, and prints its URL
    Provider,
    /// Runs a worker on the task queue `checkout`
    Worker {
        /// Temporal's URL
        temporal: Url,
        /// The payment provider's URL
        provider: String,
        /// A folder that all workers share
        claims: PathBuf,
    },
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Provider => {
            println!("{}", provider::start().await?);
            pending().await
        }
        Command::Worker { temporal, provider, claims } => {
            work(
                temporal,
                Steps { payments: Payments::new(provider)?, claims: bridge::Claims(claims) },
            )
            .await
        }
    }
}

async fn work(temporal: Url, steps: Steps) -> anyhow::Result<()> {
    let runtime = Runtime::from_current_tokio(Default::default())?;
    // Temporal shows this beside a running activity, which tells the script whom to kill.
    let identity = process::id().to_string();
    let connection =
        Connection::connect(ConnectionOptions::new(temporal).identity(identity).build()).await?;
    let client = Client::new(connection, ClientOptions::new("default").build())?;
    let options = WorkerOptions::new("checkout")
        .register_workflow::<Checkout>()?
        .register_activities(steps)
        .build();
    Ok(Worker::new(&runtime, client, options)?.run().await?)
}
