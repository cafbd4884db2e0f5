//! A stand-in for a rate-limited API that has an outage, on loopback.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{Router, extract::State, http::StatusCode, routing::post};

pub const PER_SECOND: f64 = 50.0;
/// When, after it has started, the service answers every request with a 503.
const OUTAGE: Range<Duration> = Duration::from_secs(5)..Duration::from_secs(9);

struct Bucket {
    tokens: f64,
    counted: Instant,
    started: Instant,
    refused: u32,
}

pub struct Service {
    pub url: String,
    bucket: Arc<Mutex<Bucket>>,
}

impl Service {
    pub fn refused(&self) -> u32 {
        self.bucket.lock().unwrap().refused
    }
}

pub async fn start() -> std::io::Result<Service> {
    let started = Instant::now();
    let bucket =
        Arc::new(Mutex::new(Bucket { tokens: PER_SECOND, counted: started, started, refused: 0 }));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    let router = Router::new().route("/", post(translate)).with_state(Arc::clone(&bucket));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(Service { url, bucket })
}

async fn translate(
    State(bucket): State<Arc<Mutex<Bucket>>>,
    text: String,
) -> Result<String, StatusCode> {
    bucket.lock().unwrap().take()?;
    tokio::time::sleep(Duration::from_millis(200)).await;
    Ok(text.to_uppercase())
}

impl Bucket {
    fn take(&mut self) -> Result<(), StatusCode> {
        let idle = std::mem::replace(&mut self.counted, Instant::now()).elapsed();
        self.tokens = (self.tokens + idle.as_secs_f64() * PER_SECOND).min(PER_SECOND);
        if OUTAGE.contains(&self.started.elapsed()) {
            self.refused += 1;
            return Err(StatusCode::SERVICE_UNAVAILABLE);
        } else if self.tokens < 1.0 {
            self.refused += 1;
            return Err(StatusCode::TOO_MANY_REQUESTS);
        }
        self.tokens -= 1.0;
        Ok(())
    }
}
