//! reqwest's errors, each made on real sockets and checked against `transport.md`.

use std::{io, sync::Arc, time::Duration};

use reqwest::{Body, ClientBuilder, Error, Proxy, dns, redirect};
use retry_runtime::{Classify, http};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tower::{
    BoxError,
    util::{AndThenLayer, MapErrLayer},
};

use crate::{
    server::{After, Server, client, closed_port, response},
    tables::table,
    words,
};

const MOMENT: Duration = Duration::from_millis(100);

#[tokio::test]
async fn every_documented_situation() {
    for [situation, class, tag, applied] in table(include_str!("transport.md")) {
        let error = provoke(situation).await;
        let by_default = applied.replace("no*", "maybe");
        assert_eq!(words(&error.classify()), [class, tag, &by_default], "{situation}: {error:?}");
        let direct = http::classify_without_redirects(&error);
        assert_eq!(words(&direct), [class, tag, applied.trim_end_matches('*')], "{situation}");
    }
}

#[tokio::test]
async fn a_post_that_was_handled_and_then_redirected_may_have_applied() {
    let (_port, down) = closed_port();
    let unusable = ["app://done/".into(), "mailto:a@a.invalid".into()];
    for location in [format!("http://{down}/")].into_iter().chain(unusable) {
        let head = format!("303 X\r\nlocation: {location}");
        let server = Server::sending(response(&head, ""), After::Close).await;
        let error = post(client(), &server.url()).await;
        assert!(error.is_connect() || error.is_builder(), "{error:?}");
        assert!(error.classify().may_have_applied(), "{location}");
    }
}

async fn provoke(situation: &str) -> Error {
    let (_port, down) = closed_port();
    let ok = |head, body| response(&format!("200 OK{head}"), body);
    match situation {
        "Bad URL" => post(client(), "not a url").await,
        "URL that is not HTTP" => post(client(), &format!("app://{down}")).await,
        "Connection refused" => post(client(), &format!("http://{down}")).await,
        "Name not resolved" => {
            post(client().dns_resolver(Arc::new(NoSuchName)), "http://a.invalid").await
        }
        "Connect timeout" => tls(client().connect_timeout(MOMENT), "", After::Stall).await,
        "Host or network unreachable" => failing_connector(io::ErrorKind::HostUnreachable).await,
        "The system times out in a handshake" => failing_connector(io::ErrorKind::TimedOut).await,
        "Closed before the request" => closed_at_once(client()).await,
        "HTTP/2 closed before the request" => {
            closed_at_once(client().http2_prior_knowledge()).await
        }
        "HTTP/2 ENHANCE_YOUR_CALM" => http2(frame(RST_STREAM, 1, &[ENHANCE_YOUR_CALM])).await,
        "HTTP/2 HTTP_1_1_REQUIRED" => http2(frame(RST_STREAM, 1, &[HTTP_1_1_REQUIRED])).await,
        "Bad certificate" => {
            post(client(), &format!("https://{}", self_signed().await.address)).await
        }
        "TLS to a plain port" => tls(client(), &response("400 X", ""), After::Stall).await,
        "Closed during the TLS handshake" => tls(client(), "", After::Close).await,
        "Proxy down" => post(through(&down), &format!("https://{down}")).await,
        "Proxy wants credentials" => tunnel(&response("407 X", "")).await,
        "Proxy answers CONNECT with 403" => tunnel(&response("403 X", "")).await,
        "Proxy answers CONNECT with 503" => tunnel(&response("503 X", "")).await,
        "Proxy closes on CONNECT" => tunnel("").await,
        "HTTP/2 stream refused" => http2(frame(RST_STREAM, 1, &[REFUSED_STREAM])).await,
        "HTTP/2 stream reset" => http2(frame(RST_STREAM, 1, &[INTERNAL_ERROR])).await,
        "HTTP/2 GOAWAY before the stream" => http2(frame(GOAWAY, 0, &[0, NO_ERROR])).await,
        "HTTP/2 GOAWAY after the stream" => http2(frame(GOAWAY, 0, &[1, NO_ERROR])).await,
        "Total timeout while connecting" => tls(client().timeout(MOMENT), "", After::Stall).await,
        "Total timeout" => plain(client().timeout(MOMENT), "", After::Stall).await,
        "Closed before a response" => plain(client(), "", After::Close).await,
        "Reset" => plain(client(), "", After::Reset).await,
        "Not HTTP" => plain(client(), "SSH-2.0-OpenSSH\r\n", After::Stall).await,
        "Redirect loop" => {
            let client = client().redirect(redirect::Policy::limited(2));
            plain(client, &response("307 X\r\nlocation: /", ""), After::Close).await
        }
        "The request's own body fails" => failing_upload().await,
        "Body shorter than its length" => {
            plain(client(), &ok("\r\ncontent-length: 9", "[1"), After::Close).await
        }
        "Chunked body cut" => {
            plain(client(), &ok("\r\ntransfer-encoding: chunked", "2\r\n[1\r\n"), After::Close)
                .await
        }
        "Body stalls" => plain(client().timeout(MOMENT), &ok("", "[1"), After::Stall).await,
        "JSON cut short" => plain(client(), &ok("", "[1"), After::Close).await,
        "Not JSON" => plain(client(), &ok("", ""), After::Close).await,
        "JSON of the wrong shape" => plain(client(), &ok("", "{}"), After::Close).await,
        "`error_for_status` on a 429" => {
            plain(client(), &response("429 X", ""), After::Close).await
        }
        "`error_for_status` on a 409" => {
            plain(client(), &response("409 X", ""), After::Close).await
        }
        _ => panic!("no test reproduces \"{situation}\""),
    }
}

async fn post(client: ClientBuilder, url: &str) -> Error {
    let client = client.build().unwrap();
    let call = async { client.post(url).send().await?.error_for_status()?.json::<Vec<u8>>().await };
    call.await.unwrap_err()
}

async fn plain(client: ClientBuilder, bytes: &str, after: After) -> Error {
    post(client, &Server::sending(bytes, after).await.url()).await
}

async fn tls(client: ClientBuilder, bytes: &str, after: After) -> Error {
    post(client, &format!("https://{}", Server::sending(bytes, after).await.address)).await
}

fn through(proxy: &str) -> ClientBuilder {
    client().proxy(Proxy::all(format!("http://{proxy}")).unwrap())
}

async fn tunnel(answer: &str) -> Error {
    let proxy = Server::sending(answer, After::Close).await;
    post(through(&proxy.address), "https://a.invalid").await
}

async fn failing_upload() -> Error {
    let server = Server::sending("", After::Stall).await;
    let short_file =
        futures::stream::iter([Err::<&str, _>(io::Error::from(io::ErrorKind::UnexpectedEof))]);
    let request = client().build().unwrap().post(server.url()).body(Body::wrap_stream(short_file));
    request.send().await.unwrap_err()
}

/// Loopback cannot give these kinds, so one replaces a refusal, wrapped as a TLS handshake does.
async fn failing_connector(kind: io::ErrorKind) -> Error {
    let (_port, down) = closed_port();
    let replace =
        MapErrLayer::new(move |_| BoxError::from(io::Error::other(io::Error::from(kind))));
    post(client().connector_layer(replace), &format!("http://{down}")).await
}

/// The client gets its connection only after the server has closed it.
async fn closed_at_once(client: ClientBuilder) -> Error {
    let server = Server::start(async |_| {}).await;
    let late = AndThenLayer::new(async |connection| {
        tokio::time::sleep(MOMENT).await;
        Ok::<_, BoxError>(connection)
    });
    post(client.connector_layer(late), &server.url()).await
}

struct NoSuchName;

impl dns::Resolve for NoSuchName {
    fn resolve(&self, _: dns::Name) -> dns::Resolving {
        Box::pin(async { Err("no such name".into()) })
    }
}

#[allow(deprecated, reason = "uses the provider that `client` installs")]
async fn self_signed() -> Server {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = made.signing_key.serialize_der().try_into().unwrap();
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    Server::start(move |socket| {
        let handshake = acceptor.accept(socket);
        async { drop(handshake.await) }
    })
    .await
}

const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const NO_ERROR: u32 = 0;
const INTERNAL_ERROR: u32 = 2;
const REFUSED_STREAM: u32 = 7;
const ENHANCE_YOUR_CALM: u32 = 11;
const HTTP_1_1_REQUIRED: u32 = 13;

fn frame(kind: u8, stream: u8, payload: &[u32]) -> Vec<u8> {
    let head = [0, 0, 4 * payload.len() as u8, kind, 0, 0, 0, 0, stream];
    head.into_iter().chain(payload.iter().flat_map(|word| word.to_be_bytes())).collect()
}

#[tokio::test]
async fn a_goaway_with_an_error_proves_nothing_of_the_streams_it_covers() {
    let error = http2(frame(GOAWAY, 0, &[1, INTERNAL_ERROR])).await;
    assert!(http::classify_without_redirects(&error).may_have_applied(), "{error:?}");
}

/// Waits for the request on stream 1, answers with one frame, and closes.
async fn http2(answer: Vec<u8>) -> Error {
    let server = Server::start(move |mut socket| {
        let answer = answer.clone();
        async move {
            socket.read_exact(&mut [0; 24]).await.unwrap();
            socket.write_all(&frame(SETTINGS, 0, &[])).await.unwrap();
            let mut head = [0; 9];
            while head[3] != HEADERS {
                socket.read_exact(&mut head).await.unwrap();
                let length = u16::from_be_bytes([head[1], head[2]]);
                socket.read_exact(&mut vec![0; length.into()]).await.unwrap();
            }
            socket.write_all(&answer).await.unwrap();
            socket.shutdown().await.unwrap();
            let _ = socket.read_to_end(&mut Vec::new()).await;
        }
    })
    .await;
    post(client().http2_prior_knowledge().retry(reqwest::retry::never()), &server.url()).await
}

#[tokio::test]
async fn the_classifier_for_no_redirects_takes_a_field_or_a_pointer() {
    #[derive(Debug, thiserror::Error, Classify)]
    enum Own {
        #[error(transparent)]
        #[classify(with = http::classify_without_redirects)]
        Plain(Error),
        #[error(transparent)]
        #[classify(with = http::classify_without_redirects)]
        Boxed(Box<Error>),
    }
    let refused = || provoke("Connection refused");
    for error in [Own::Plain(refused().await), Own::Boxed(refused().await.into())] {
        assert!(!error.classify().may_have_applied());
    }
}
