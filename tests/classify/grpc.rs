use std::{net::SocketAddr, time::Duration};

use retry_runtime::{Class, Classify, Verdict};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpSocket},
};
use tonic::{Code, Status, body::Body, transport::Endpoint};
use tower::ServiceExt;

use crate::tables::{assert_table, snake_case};

#[test]
fn the_table_of_codes_is_true() {
    assert_table("tonic", |name| {
        let code = (1..=16).map(Code::from).find(|code| format!("{code:?}") == name).unwrap();
        let verdict = Status::new(code, "unavailable, timeout expired").classify();
        assert_eq!(verdict.tag().unwrap(), format!("grpc{}", snake_case(name)));
        verdict
    });
}

fn pushed_back(code: Code, millis: &'static str) -> Verdict {
    let mut status = Status::new(code, "");
    status.metadata_mut().insert("grpc-retry-pushback-ms", millis.parse().unwrap());
    status.classify()
}

#[test]
fn a_pushback_is_a_hint_or_a_refusal() {
    let wait = Some(Duration::from_millis(1500));
    assert_eq!(pushed_back(Code::Unavailable, "1500").retry_after(), wait);
    let exhausted = pushed_back(Code::ResourceExhausted, "1500");
    assert_eq!((exhausted.is_throttled(), exhausted.retry_after()), (true, wait));
    assert_eq!(pushed_back(Code::PermissionDenied, "1500").class(), Class::Deterministic);
    for code in [Code::Cancelled, Code::Internal, Code::NotFound] {
        assert_eq!(pushed_back(code, "-1"), Status::new(code, "").classify(), "{code}");
    }
    for refusal in ["-1", "soon", "", "1.5", "99999999999"] {
        for code in [Code::Unavailable, Code::ResourceExhausted] {
            assert_eq!(pushed_back(code, refusal).class(), Class::Deterministic, "{refusal}");
        }
    }
}

#[test]
fn a_stream_that_the_peer_cancels_is_no_cancellation() {
    let with_cause = |code| {
        let mut status = Status::new(code, "");
        status.set_source(std::sync::Arc::new(h2::Error::from(h2::Reason::CANCEL)));
        status.classify()
    };
    assert_eq!(
        with_cause(Code::Cancelled),
        Verdict::transient().with_tag("grpc_connection_closed")
    );
    assert_eq!(with_cause(Code::Internal), Verdict::unknown().with_tag("grpc_internal"));
}

fn endpoint(address: SocketAddr) -> Endpoint {
    Endpoint::from_shared(format!("http://{address}")).unwrap()
}

/// The status that a generated client makes of a call that fails in transport.
async fn call(endpoint: Endpoint) -> Status {
    let response = endpoint.connect_lazy().oneshot(http::Request::new(Body::empty())).await;
    Status::from_error(response.unwrap_err().into())
}

#[tokio::test]
async fn a_refused_connection_was_not_applied() {
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = endpoint(not_listening.local_addr().unwrap());

    let refused = Verdict::transient().not_applied().with_tag("io_connection_refused");
    assert_eq!(endpoint.connect().await.unwrap_err().classify(), refused);
    assert_eq!(call(endpoint).await.classify(), refused);
}

#[tokio::test]
async fn the_clients_own_timeout_is_no_cancellation() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let status =
        call(endpoint(silent.local_addr().unwrap()).timeout(Duration::from_millis(20))).await;

    assert_eq!(status.code(), Code::Cancelled);
    let timeout = Verdict::transient().with_tag("grpc_timeout");
    assert_eq!(status.classify(), timeout);
    assert_eq!(anyhow::Error::new(status).classify(), timeout);
}

#[tokio::test]
async fn a_connection_lost_after_the_request_may_have_applied() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let serve = async {
        let mut connection =
            h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
        connection.accept().await.unwrap().unwrap();
    };
    let (status, ()) = tokio::join!(call(endpoint(listener.local_addr().unwrap())), serve);

    let verdict = status.classify();
    assert_eq!(
        (verdict.class(), verdict.may_have_applied()),
        (Class::Transient, true),
        "{status:?}"
    );
}

#[test]
fn a_failure_to_connect_is_transient_only_if_its_cause_is() {
    use std::io::{Error, ErrorKind};
    for (cause, class) in [
        (Error::from(ErrorKind::AddrNotAvailable), Class::Transient),
        (Error::new(ErrorKind::InvalidData, "bad certificate"), Class::Deterministic),
        (Error::other("the proxy said 403"), Class::Unknown),
    ] {
        let verdict = Status::from_error(tonic::ConnectError(cause.into()).into()).classify();
        assert_eq!((verdict.class(), verdict.may_have_applied()), (class, false));
    }
}

#[tokio::test]
async fn a_stream_that_the_server_never_took_was_not_applied() {
    for goes_away in [false, true] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            let mut socket = listener.accept().await.unwrap().0;
            if goes_away {
                // SETTINGS, and once the request is on its way, GOAWAY with a last stream of 0.
                socket.write_all(&[0, 0, 0, 4, 0, 0, 0, 0, 0]).await.unwrap();
                tokio::time::sleep(Duration::from_millis(100)).await;
                socket
                    .write_all(&[0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0])
                    .await
                    .unwrap();
                return std::future::pending().await;
            }
            let mut connection = h2::server::handshake(socket).await.unwrap();
            while let Some(Ok((_, mut answer))) = connection.accept().await {
                answer.send_reset(h2::Reason::REFUSED_STREAM);
            }
        });
        let status = call(endpoint(address)).await;
        assert_eq!(
            status.classify(),
            Verdict::transient().not_applied().with_tag("grpc_stream_refused"),
            "{status:?}"
        );
    }
}

#[test]
fn retry_info_is_a_hint() {
    use tonic_types::{ErrorDetails, StatusExt};
    let wait = Duration::from_millis(2500);
    let verdict = |code| {
        Status::with_error_details(code, "", ErrorDetails::with_retry_info(Some(wait))).classify()
    };
    assert_eq!(verdict(Code::Unavailable).retry_after(), Some(wait));
    assert!(verdict(Code::ResourceExhausted).is_throttled());
}
