//! A shop that does as its path says, and counts.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    extract::{Path, State},
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
    routing::any,
};
use tokio::net::TcpListener;

use crate::server::closed_port;

#[derive(Default)]
struct Books {
    charges: usize,
    requests: usize,
}

/// | Path | Does |
/// |---|---|
/// | `/refuse/429` | answers that, and charges nothing |
/// | `/refuse-once/429` | the same the first time, and then charges |
/// | `/charge/200` | charges, and answers that |
/// | `/charge-then-refuse/429` | charges and answers 504 the first time, and then answers that |
/// | `/redirect/429` | charges a POST and redirects it to the same URL, where a GET gets that |
/// | `/redirect/0` | charges, and redirects to a closed port |
pub struct Shop {
    url: String,
    books: Arc<Mutex<Books>>,
}

impl Shop {
    pub async fn start() -> Self {
        let (listener, books) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::default());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes =
            Router::new().route("/{action}/{status}", any(answer)).with_state(Arc::clone(&books));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, books }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}?token=SECRET", self.url)
    }

    pub fn charges(&self) -> usize {
        self.books.lock().unwrap().charges
    }

    pub fn requests(&self) -> usize {
        self.books.lock().unwrap().requests
    }
}

async fn answer(
    State(books): State<Arc<Mutex<Books>>>,
    Path((action, code)): Path<(String, u16)>,
    method: Method,
    _: Bytes,
) -> Response {
    let mut books = books.lock().unwrap();
    books.requests += 1;
    let (charges, code) = match (&*action, books.requests) {
        ("redirect", _) if method == Method::POST => {
            books.charges += 1;
            let to = if code == 0 {
                format!("http://{}", closed_port().1)
            } else {
                format!("/redirect/{code}")
            };
            return (StatusCode::SEE_OTHER, [("location", to)]).into_response();
        }
        ("charge", _) => (true, code),
        ("refuse-once", 2..) => (true, 200),
        ("charge-then-refuse", 1) => (true, 504),
        _ => (false, code),
    };
    books.charges += usize::from(charges);
    (StatusCode::from_u16(code).unwrap(), format!("answer {}", books.requests)).into_response()
}
