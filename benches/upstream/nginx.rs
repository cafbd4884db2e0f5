//! Batches of three minutes in real time, against nginx's `limit_req` on loopback.
//!
//! Every row has a limit of its own, so they all run at once. Each sender is a process.

use std::{
    env, fs,
    net::{TcpListener, TcpStream},
    process::{Child, Command},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use retry_runtime::{Classify, http::ResponseExt};
use serde::{Deserialize, Serialize};

use crate::{
    clients::{Client, Endpoint},
    service::Error,
};

/// The argument that makes this program a sender.
pub const SENDER: &str = "nginx-sender";
const RATE: u32 = 50;
const JOBS: u32 = RATE * 180;
const WORKERS: u32 = 100;
const CLIENTS: [Client; 3] = [Client::Upstream, Client::Backon(3), Client::Backon(10)];
/// A path, its burst, and whether it sends `Retry-After`.
const LIMITS: [(&str, u32, bool); 3] =
    [("burst", RATE, false), ("hint", RATE, true), ("strict", 0, false)];

#[derive(Serialize, Deserialize)]
struct Sent {
    lost: u32,
    refused: u32,
    seconds: f64,
}

struct Nginx {
    process: Child,
    port: u16,
    _dir: tempfile::TempDir,
}

impl Nginx {
    fn start() -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|it| format!("{it}_temp_path {it};"));
        let locations = LIMITS.map(|(path, burst, hints)| {
            let burst = if burst > 0 { format!("burst={burst} nodelay") } else { String::new() };
            let hint = if hints { "add_header Retry-After 1 always;" } else { "" };
            format!("location /{path} {{ limit_req zone=rows {burst}; {hint} empty_gif; }}")
        });
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr crit;
             events {{ worker_connections 4096; }}
             http {{
                 access_log off; keepalive_requests 1000000; {}
                 limit_req_zone $uri zone=rows:1m rate={RATE}r/s; limit_req_status 429;
                 server {{ listen 127.0.0.1:{port} backlog=4096; {} }}
             }}",
            temp_paths.join(" "),
            locations.join(" "),
        );
        fs::write(dir.path().join("nginx.conf"), config)?;
        let process = Command::new("nginx")
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(dir.path())
            .spawn()
            .context("could not run nginx; is it installed and on PATH?")?;
        let mut nginx = Self { process, port, _dir: dir };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            ensure!(nginx.process.try_wait()?.is_none(), "nginx stopped before it listened");
            thread::sleep(Duration::from_millis(20));
        }
        Ok(nginx)
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub fn report() -> Result<()> {
    let nginx = Nginx::start()?;
    let mut rows = Vec::new();
    for ((path, burst, hints), processes, client) in itertools::iproduct!(LIMITS, [1, 2], CLIENTS) {
        let url = format!("http://127.0.0.1:{}/{path}/{}", nginx.port, rows.len());
        let mut sender = Command::new(env::current_exe()?);
        sender.args(["--bench", SENDER, &client.name(), &url, &(JOBS / processes).to_string()]);
        sender.stdout(std::process::Stdio::piped());
        let senders = (0..processes).map(|_| sender.spawn()).collect::<Result<Vec<_>, _>>()?;
        rows.push((burst, hints, client, senders));
        // Apart, so that one row's opening burst does not delay another's.
        thread::sleep(Duration::from_millis(500));
    }

    println!("\n| Burst | Hints | Processes | Client | Jobs lost | Time / ideal | Refused / job |");
    println!("|--:|---|--:|---|--:|--:|--:|");
    for (burst, hints, client, senders) in rows {
        let results = senders
            .into_iter()
            .map(|sender| Ok(serde_json::from_slice(&sender.wait_with_output()?.stdout)?));
        let results = results.collect::<Result<Vec<Sent>>>()?;
        let ideal = f64::from(JOBS - burst) / f64::from(RATE);
        println!(
            "| {burst} | {} | {} | {} | {} | {:.2} | {:.3} |",
            if hints { "yes" } else { "no" },
            results.len(),
            client.name(),
            results.iter().map(|sent| sent.lost).sum::<u32>(),
            results.iter().map(|sent| sent.seconds).fold(0.0, f64::max) / ideal,
            f64::from(results.iter().map(|sent| sent.refused).sum::<u32>()) / f64::from(JOBS),
        );
    }
    Ok(())
}

struct Http {
    client: reqwest::Client,
    url: String,
    refused: AtomicU32,
}

impl Endpoint for Http {
    async fn request(&self) -> Result<(), Error> {
        let failed = |error: &dyn Classify| Error::Answer(error.classify());
        let response = self.client.get(&self.url).send().await.map_err(|error| failed(&error))?;
        self.refused.fetch_add((response.status() == 429).into(), Relaxed);
        let response = response.checked().await.map_err(|error| failed(&error))?;
        response.bytes().await.map(drop).map_err(|error| failed(&error))
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn send(client: &str, url: &str, jobs: u32) -> Result<()> {
    let client = CLIENTS.into_iter().find(|it| it.name() == client).context("no such client")?;
    #[allow(deprecated, reason = "ring is the quickest provider to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let http = Arc::new(Http { client: http, url: url.into(), refused: AtomicU32::new(0) });
    let started = Instant::now();
    let lost = client.send(&http, WORKERS, jobs).await;
    let sent = Sent {
        lost,
        refused: http.refused.load(Relaxed),
        seconds: started.elapsed().as_secs_f64(),
    };
    Ok(serde_json::to_writer(std::io::stdout(), &sent)?)
}
