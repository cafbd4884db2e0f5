//! 10,000 calls to a service that is down, and then calls to one that fails now and then.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use retry_runtime::Verdict;

use crate::{
    clients::{Client, Endpoint},
    on_paused_clock,
    service::Error,
};

const CALLS: u32 = 10_000;

#[derive(Default)]
struct Unreliable {
    is_down: AtomicBool,
    requests: AtomicU32,
}

impl Endpoint for Unreliable {
    async fn request(&self) -> Result<(), Error> {
        let is_unlucky = self.requests.fetch_add(1, Relaxed) % 10 == 9;
        tokio::time::sleep(Duration::from_millis(100)).await;
        if is_unlucky || self.is_down.load(Relaxed) {
            Err(Error::Answer(Verdict::transient()))
        } else {
            Ok(())
        }
    }
}

pub fn report() {
    println!(
        "\n| Client | Requests / call, 10 workers | 1,000 workers | Lost of the next 100 calls |"
    );
    println!("|---|--:|--:|--:|");
    for client in
        [Client::Upstream, Client::Backon(3), Client::TokioRetry(3), Client::TowerBudget(3)]
    {
        let [(few, lost), (many, _)] =
            [10, 1000].map(|workers| on_paused_clock(measure(client, workers)));
        println!("| {} | {few:.3} | {many:.3} | {lost} |", client.name());
    }
}

async fn measure(client: Client, workers: u32) -> (f64, u32) {
    let (memory, service) = (Arc::default(), Arc::new(Unreliable::default()));
    client.send_with(&memory, &service, workers, CALLS).await;
    service.is_down.store(true, Relaxed);
    service.requests.store(0, Relaxed);
    client.send_with(&memory, &service, workers, CALLS).await;
    let per_call = f64::from(service.requests.swap(0, Relaxed)) / f64::from(CALLS);
    service.is_down.store(false, Relaxed);
    (per_call, client.send_with(&memory, &service, 1, 100).await)
}
