//! `completion_stream`, however the bytes come.

use futures::{TryStreamExt, stream};
use reqwest::{Body, Response};
use retry_runtime::{Classify, http::ResponseExt};

use crate::{
    replies::{STREAMS, framings},
    server::{After, Server, response},
};

const PART: &str = r#"{"choices":[{"delta":{"content":"é \" }"}}]}"#;
const STOP: &str = r#"{"choices":[{"delta":{},"finish_reason":"stop"}]}"#;

pub fn in_pieces(body: &[u8], size: usize) -> Response {
    let pieces: Vec<_> =
        body.chunks(size).map(|piece| std::io::Result::Ok(piece.to_vec())).collect();
    http::Response::new(Body::wrap_stream(stream::iter(pieces))).into()
}

/// The events, and the tag of the error after them.
async fn read(response: Response) -> (Vec<String>, Option<String>) {
    let (mut stream, mut events) = (response.completion_stream().await.unwrap(), Vec::new());
    loop {
        match stream.try_next().await {
            Ok(Some(event)) => events.push(event),
            end => {
                assert!(stream.next().await.is_none());
                return (events, end.err().map(|it| it.classify().tag().unwrap().to_owned()));
            }
        }
    }
}

#[tokio::test]
async fn each_providers_events_come_whole_in_every_framing_and_at_every_split() {
    for (stream, _) in STREAMS {
        let events: Vec<_> = stream.lines().map(str::to_owned).collect();
        for body in framings(&stream.lines().collect::<Vec<_>>()) {
            let body = format!("\u{feff}{body}");
            for size in [1, 2, 7, 100, body.len()] {
                assert_eq!(
                    read(in_pieces(body.as_bytes(), size)).await,
                    (events.clone(), None),
                    "{body}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_stream_that_is_cut_at_any_byte_before_its_end_fails_and_gives_no_torn_event() {
    for body in framings(&[PART, PART, STOP]) {
        for end in 0..body.rfind('}').unwrap() {
            let (events, tag) = read(in_pieces(&body.as_bytes()[..end], 5)).await;
            assert!(events.iter().all(|event| event == PART), "{events:?}");
            assert!(
                tag.is_some() && (events.is_empty() || tag.unwrap() == "cut_off"),
                "{body} {end}"
            );
        }
    }
}

#[tokio::test]
async fn a_bad_ending_is_an_error_after_the_events_before_it() {
    let other = r#"{"choices":[{"index":1,"delta":{"content":"b"}}]}"#;
    for (rest, count, tag) in [
        (format!("data: {}\n\ndata: [DONE]\n\n", STOP.replace("stop", "length")), 2, "truncated"),
        (
            format!("event: error\ndata: {{\"type\":\"overloaded_error\"}}\n\ndata: {STOP}\n\n"),
            1,
            "http_529",
        ),
        (format!("data: {{\"choices\":[\n\ndata: {STOP}\n\ndata: [DONE]\n\n"), 1, "cut_off"),
        (format!("data: {{\"choices\":[{{\"del{PART}\n\ndata: {STOP}\n\n"), 1, "cut_off"),
        ("data: Internal Server Error\n\ndata: [DONE]\n\n".into(), 1, "cut_off"),
        ("data: {\"detail\":\"died\"}\n\ndata: [DONE]\n\n".into(), 1, "generation_error"),
        (
            "data: {\"object\":\"error\",\"type\":\"X\",\"code\":500}\n\ndata: [DONE]\n\n".into(),
            1,
            "http_500",
        ),
        (format!("data: {other}\n\ndata: {STOP}\n\n"), 3, "cut_off"),
    ] {
        let (events, error) =
            read(in_pieces(format!("data: {PART}\n\n{rest}").as_bytes(), 3)).await;
        assert_eq!((events.len(), error.as_deref()), (count, Some(tag)), "{rest}");
    }
}

#[tokio::test]
async fn the_connection_matters_only_until_the_answer_has_ended() {
    let head = "200 OK\r\ncontent-length: 100000000";
    for (events, after, tag) in [
        (format!("data: {PART}\n\n"), After::Close, Some("connection_lost")),
        (format!("data: {PART}\n\ndata: {STOP}\n\n"), After::Close, None),
        (format!("data: {PART}\n\ndata: {STOP}\n\ndata: [DONE]\n\n"), After::Stall, None),
        (format!("data: {PART}\n\ndata: "), After::Flood, Some("response_too_large")),
        (format!("{PART}\n{{"), After::Flood, Some("response_too_large")),
    ] {
        let server = Server::sending(response(head, &events), after).await;
        let (read, error) = read(server.get().await).await;
        assert_eq!((&*read[0], error.as_deref()), (PART, tag), "{events}");
    }
}

#[tokio::test]
async fn an_event_comes_before_the_stream_ends_and_silence_ends_it() {
    let server =
        Server::sending(response("200 OK", &format!("data: {PART}\n\n")), After::Stall).await;
    let mut stream = server.get().await.completion_stream().await.unwrap();
    assert_eq!(stream.next().await.unwrap().unwrap(), PART);
    tokio::time::pause();
    assert_eq!(stream.next().await.unwrap().unwrap_err().classify().tag(), Some("timeout"));
}

#[tokio::test]
async fn other_dialects_need_their_end_too_and_what_is_no_event_is_left_out() {
    for (piece, end) in [
        (
            r#"{"token":{"text":"a"},"details":null}"#,
            r#"{"token":{},"details":{"finish_reason":"eos_token"}}"#,
        ),
        (
            r#"{"is_finished":false,"text":"a"}"#,
            r#"{"is_finished":true,"finish_reason":"COMPLETE"}"#,
        ),
        (r#"{"response":"a"}"#, "[DONE]"),
        (PART, STOP),
    ] {
        let cut = format!("data: ping\n\ndata: {piece}\n\n");
        assert_eq!(
            read(in_pieces(cut.as_bytes(), 9)).await,
            (vec![piece.into()], Some("cut_off".into()))
        );
        let (events, error) =
            read(in_pieces(format!("{cut}data: {end}\n\ndata: [D").as_bytes(), 9)).await;
        assert_eq!((events.iter().all(|it| it.starts_with('{')), error), (true, None), "{piece}");
    }
}

#[tokio::test]
async fn a_first_document_that_is_torn_is_cut_off() {
    for body in ["[", r#"{"choices":["#] {
        assert_eq!(read(in_pieces(body.as_bytes(), 3)).await, (vec![], Some("cut_off".into())));
    }
}
