//! A stand-in for a rate-limited API, on loopback.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{Router, extract::State, http::StatusCode, routing::post};

pub const PER_SECOND: f64 = 50.0;

struct Bucket {
    tokens: f64,
    counted: Instant,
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
    let bucket =
        Arc::new(Mutex::new(Bucket { tokens: PER_SECOND, counted: Instant::now(), refused: 0 }));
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
        if self.tokens < 1.0 {
            self.refused += 1;
            return Err(StatusCode::TOO_MANY_REQUESTS);
        }
        self.tokens -= 1.0;
        Ok(())
    }
}
