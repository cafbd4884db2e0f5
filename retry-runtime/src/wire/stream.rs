//! A completion, event by event.

use std::{
    fmt,
    future::poll_fn,
    mem,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures_core::Stream;

use super::{
    reading::{Unread, from_host, next_chunk},
    versions::Response,
};
use crate::{
    classify::{http::HttpError, llm::events::Events},
    context,
    model::Tokens,
};

/// One event can hold several images.
const EVENT_LIMIT: usize = 32 << 20;

type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;
type Event = Result<String, HttpError>;
/// An event, and the reading of the one after it.
struct Next(Pending<Option<(Event, Next)>>);

/// The events of a model's response, from
/// [`completion_stream`](crate::http::ResponseExt::completion_stream).
///
/// Each is the data of a server-sent event, or one object of NDJSON or of a JSON array. `[DONE]` is left
/// out. The last item is an error if the server reports one, if the stream stops before its end or is
/// silent for 10 minutes, if an event is over 32 MiB, or if [`classify`](crate::llm::classify) would refuse
/// the whole. The [guide](crate::guide::models#streams) has an example.
#[must_use]
pub struct CompletionStream(Option<Next>);

impl CompletionStream {
    pub(super) fn new(response: impl Response) -> Self {
        let (events, reported) = Default::default();
        Self(Some(Box::new(Reader { response, events, reported, end: None }).into_next()))
    }

    /// The next event, or `None` after the last. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Result<String, HttpError>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }
}

impl Stream for CompletionStream {
    type Item = Result<String, HttpError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        let Some(next) = &mut self.0 else { return Poll::Ready(None) };
        let (event, next) = ready!(next.0.as_mut().poll(cx)).unzip();
        self.0 = next.filter(|_| matches!(event, Some(Ok(_))));
        Poll::Ready(event)
    }
}

impl fmt::Debug for CompletionStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompletionStream").finish_non_exhaustive()
    }
}

struct Reader<R> {
    response: R,
    events: Events,
    reported: Tokens,
    /// Set once no more of the body will be read.
    end: Option<Result<(), Unread>>,
}

impl<R: Response> Reader<R> {
    fn into_next(mut self: Box<Self>) -> Next {
        Next(Box::pin(async { Some((self.next().await?, self.into_next())) }))
    }

    async fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.events.pop() {
                return Some(Ok(event));
            }
            if let Some(end) = self.end.take() {
                return self.error(end).map(Err);
            }
            self.end = self.read().await;
            // As they come, since the caller may stop at any event.
            let (now, before) = (self.events.tokens(), self.reported);
            self.reported = now;
            context::note_tokens(Tokens {
                input: now.input - before.input,
                output: now.output - before.output,
            });
        }
    }

    async fn read(&mut self) -> Option<Result<(), Unread>> {
        let end = match next_chunk(&mut self.response).await {
            Ok(Some(chunk)) => {
                self.events.push(&chunk);
                let is_too_long = self.events.held() > EVENT_LIMIT;
                let end = self.events.is_over().then_some(Ok(()));
                return end.or(is_too_long.then_some(Err(Unread::TooLong(EVENT_LIMIT))));
            }
            end => end.map(drop),
        };
        self.events.finish();
        Some(end.or_else(|unread| if self.events.has_ended() { Ok(()) } else { Err(unread) }))
    }

    fn error(&mut self, end: Result<(), Unread>) -> Option<HttpError> {
        let (status, headers) = (self.response.status(), mem::take(self.response.headers_mut()));
        let error = match end {
            Err(unread) => unread.error(status, headers, Vec::new()),
            Ok(()) => {
                let (problem, event) = self.events.problem()?;
                HttpError::of_problem(status, headers, event.into(), problem)
            }
        };
        Some(from_host(&self.response, error))
    }
}
