//! Loopback servers that misbehave on demand.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use reqwest::{ClientBuilder, Response};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
};

pub struct Server {
    pub address: String,
    connections: Arc<AtomicUsize>,
}

impl Server {
    pub async fn start<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let connections = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&connections);
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::SeqCst);
                tokio::spawn(handle(socket));
            }
        });
        Self { address, connections }
    }

    /// Reads a request without a body, sends `bytes`, and then does as `after` says.
    pub async fn sending(bytes: impl Into<Vec<u8>>, after: After) -> Self {
        let bytes: Arc<[u8]> = bytes.into().into();
        Self::start(move |mut socket| {
            let bytes = Arc::clone(&bytes);
            async move {
                let _ = socket.read(&mut [0; 8192]).await;
                let _ = socket.write_all(&bytes).await;
                match after {
                    After::Close => {}
                    After::Reset => socket.set_zero_linger().unwrap(),
                    After::Stall => pending().await,
                    After::Flood => while socket.write_all(&[b' '; 1 << 16]).await.is_ok() {},
                }
            }
        })
        .await
    }

    pub fn url(&self) -> String {
        format!("http://{}/hook/SECRET?key=SECRET", self.address)
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    pub async fn get(&self) -> Response {
        client().build().unwrap().get(self.url()).send().await.unwrap()
    }
}

#[derive(Clone, Copy)]
pub enum After {
    Close,
    Reset,
    Stall,
    Flood,
}

/// A response whose body ends when the connection does, unless `head` says otherwise.
pub fn response(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}")
}

/// A port that refuses connections for as long as the socket is kept, and its address.
pub fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

#[allow(deprecated, reason = "ring is the quickest provider to build")]
pub fn client() -> ClientBuilder {
    let _ = rustls::crypto::ring::default_provider().install_default();
    crate::builder().no_proxy()
}
