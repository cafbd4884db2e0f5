//! Reads the start of a failed response's body, and leaves all of it for the caller.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use reqwest::{Response, ResponseBuilderExt};

use crate::wire::{
    reading::within,
    response::{ERROR_BODY_LIMIT, ERROR_BODY_TIME},
};

/// Gives the response back, with the start of its body and whether that is all of it.
pub(super) async fn peek(response: Response, time: Option<Duration>) -> (Response, Vec<u8>, bool) {
    let url = http::Response::builder().url(response.url().clone()).body(());
    let (mut parts, mut rest) = http::Response::from(response).into_parts();
    parts.extensions.extend(url.map(|it| it.into_parts().0.extensions).unwrap_or_default());

    let (length, mut start, mut failure) = (rest.size_hint(), Vec::new(), None);
    let mut trailers = Vec::new();
    let reading = async {
        while start.len() <= ERROR_BODY_LIMIT {
            match poll_fn(|cx| Pin::new(&mut rest).poll_frame(cx))
                .await
                .map(|frame| frame.map(Frame::into_data))
            {
                None => return true,
                Some(Ok(Ok(data))) => start.extend_from_slice(&data),
                Some(Ok(Err(other))) => trailers.push(Ok(other)),
                Some(Err(error)) => {
                    failure = Some(Err(error));
                    break;
                }
            }
        }
        false
    };
    let is_whole =
        within(time.unwrap_or(Duration::MAX).min(ERROR_BODY_TIME), reading).await == Some(true);
    let rest = (!is_whole && failure.is_none()).then_some(rest);
    let data = (!start.is_empty()).then(|| Ok(Frame::data(Bytes::copy_from_slice(&start))));
    let read = data.into_iter().chain(trailers).chain(failure).collect();
    start.truncate(ERROR_BODY_LIMIT);
    let body = reqwest::Body::wrap(Replay { read, rest, length });
    (http::Response::from_parts(parts, body).into(), start, is_whole)
}

struct Replay {
    read: VecDeque<reqwest::Result<Frame<Bytes>>>,
    rest: Option<reqwest::Body>,
    /// Of the whole body.
    length: SizeHint,
}

impl Body for Replay {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<reqwest::Result<Frame<Bytes>>>> {
        match (self.read.pop_front(), &mut self.rest) {
            (None, Some(rest)) => Pin::new(rest).poll_frame(cx),
            (frame, _) => Poll::Ready(frame),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.rest {
            _ if !self.read.is_empty() => self.length,
            Some(rest) => rest.size_hint(),
            None => SizeHint::with_exact(0),
        }
    }
}
