//! One request as a call: the attribute's loop, with each sending as an attempt.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    fmt,
    future::poll_fn,
    sync::{Mutex, PoisonError},
};

use http::{Extensions, Method};
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Next};

use super::{
    body,
    effect::{self, Judgement},
    redirects::Redirects,
};
use crate::{
    call::{Call, Describe, Live},
    classify::http::{HttpError, classify_without_redirects, status_tag},
    context,
    key::KeyRef,
    model::{Advice, Class, Classify, Effect, Interrupted, Verdict},
    record::causes::Chain,
    redact::{redact, shorten},
    rules::{Policy, Settings},
    upstream::Upstream,
    wire::{
        limits::report_rate_limits,
        reading::from_host,
        response::{Judged, note_answer},
    },
};

/// A crawler's hosts must not each become a row of the tally.
const MOST_NAMES: usize = 100;
const MESSAGE_LIMIT: usize = 600;
/// For every effect, since adding a key to a request must not cost it retries.
const RETRIES: u32 = 3;

struct Described<'a> {
    settings: Settings,
    key: KeyRef<'static>,
    request: &'a Request,
}

impl Describe for Described<'_> {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn key(&self) -> &KeyRef<'_> {
        &self.key
    }

    /// One that is marked effectful has its key in its body.
    fn has_key(&self) -> bool {
        true
    }

    fn name(&self) -> Cow<'static, str> {
        static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let (method, host) =
            (self.request.method(), self.request.url().host_str().unwrap_or_default());
        let name = shorten(format!("{method} {host}"), 100);
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        if names.len() < MOST_NAMES {
            names.insert(name.clone());
        }
        match *method {
            _ if names.contains(&name) => name.into(),
            Method::GET => "GET other".into(),
            _ => "other request".into(),
        }
    }
}

/// What the engine knows of a failure. The response or the error itself is kept for the caller.
enum Failure {
    Answered(Verdict, String),
    Interrupted(Interrupted),
}

impl Failure {
    fn verdict(&self) -> Verdict {
        match self {
            Self::Answered(verdict, _) => verdict.clone(),
            Self::Interrupted(why) => why.classify(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answered(_, message) => f.write_str(message),
            Self::Interrupted(why) => why.fmt(f),
        }
    }
}

type Sent = reqwest_middleware::Result<Response>;

pub(super) async fn send(
    mut request: Request,
    extensions: &mut Extensions,
    next: Next<'_>,
    policy: &Policy,
    upstream: Option<&Upstream>,
    sees_redirects: bool,
) -> Sent {
    let Judgement { effect, key, leaves_key_out } = match Judgement::by_itself(&request, extensions)
    {
        Some(judgement) => judgement,
        None => {
            Box::pin(Judgement::by_surroundings(&request, extensions.get::<Effect>().is_some()))
                .await
        }
    };
    let mut settings = Settings { transient: RETRIES, ..Settings::new("", effect) }.overlay(policy);
    (settings.timeout, settings.deadline) = (policy.timeout, policy.deadline);
    let mut stream = request.body_mut().take_if(|body| body.as_bytes().is_none());
    let is_sent_once = stream.is_some();
    if is_sent_once {
        settings.transient = 0;
    }
    let key = key.map_or(KeyRef::NONE, KeyRef::from);
    let mut call =
        Call::<_, Option<()>, Option<Failure>>::new(Described { settings, key, request: &request });
    if leaves_key_out {
        call.state().advise(Advice::KeyNotSent);
    }
    let (live, interrupt) =
        (Live { upstream, ..Live::NONE }, Some(Failure::Interrupted as fn(_) -> _));
    let is_inside = context::is_inside();
    let mut last: Option<Sent> = None;
    let mut may_have_applied = false;

    let ending = loop {
        if call.must_pause(live)
            && let Some(ending) = call.pause(live, interrupt).await
        {
            break ending;
        }
        last = None;
        let attempt = async {
            let mut copy = request.try_clone().expect("a body that is a stream has been taken out");
            if stream.is_some() {
                *copy.body_mut() = stream.take();
            }
            let (mut redirects, mut sending) =
                (Redirects::new(), next.clone().run(copy, extensions));
            let sent =
                last.insert(poll_fn(|cx| redirects.during(|| sending.as_mut().poll(cx))).await);
            if let Ok(response) = sent {
                if upstream.is_some() || is_inside || response.status().as_u16() >= 400 {
                    report_rate_limits(response.headers());
                }
                if response.status().as_u16() < 400 {
                    if is_inside {
                        response.extensions_mut().insert(Judged(None));
                    }
                    return Ok(());
                }
            }
            Err(sees_redirects.then(|| redirects.any()))
        };
        let mut failure = match call.attempt_limited(None, attempt).await {
            Ok(Ok(())) => {
                may_have_applied = true;
                if call.succeeded(live) {
                    break Ok(());
                }
                call.hold(());
                continue;
            }
            // Outside the attempt's limits, so that a slow body does not hide its status.
            Ok(Err(was_redirected)) => Box::pin(judge(&mut last, was_redirected, policy)).await,
            Err(why) => {
                last = Some(Err(Error::middleware(why)));
                _ = call.interrupted::<()>(why, Failure::Interrupted);
                Failure::Interrupted(why)
            }
        };
        may_have_applied |= failure.verdict().may_have_applied();
        if is_inside && !is_sent_once && policy.transient.is_none() {
            call.state().described.settings.transient =
                Box::pin(effect::retries(effect, RETRIES)).await;
        }
        // The call around it can make the body again, and is reviewed if it gives up.
        if let Failure::Answered(verdict, _) = &mut failure
            && is_inside
            && is_sent_once
            && verdict.class() == Class::Transient
        {
            *verdict = verdict.clone().expected();
        }
        if let Some(failure) =
            call.failed(failure, Failure::verdict, |_| None, live, interrupt, |_, _| {})
        {
            break Err(failure);
        }
    };
    // The calls around it hear of an effect, but a PUT is none to them.
    if is_inside && effect == Effect::Idempotent && may_have_applied {
        note_answer();
    }
    match (ending, last) {
        (Ok(()), Some(sent)) => sent,
        (Err(Failure::Interrupted(why)), _) if !call.state().in_doubt() => {
            Err(Error::middleware(why))
        }
        (Err(_), Some(Ok(mut response))) => {
            let status = response.status().as_u16();
            if let Some(Judged(Some(judged))) = response.extensions_mut().get_mut() {
                // The last refusal says nothing of an attempt before it.
                if may_have_applied && effect != Effect::Pure || call.state().in_doubt() {
                    judged.1 = judged.1.clone().unproven();
                }
                // An everyday refusal needs no review, but it is no answer.
                context::each_seat(|seat| seat.is_answered = judged.1.is_expected());
                context::innermost(|log| {
                    log.now.judged = Some((status_tag(status), judged.1.clone()))
                });
            }
            Ok(response)
        }
        (_, last) => last.expect("a call that is not interrupted has made an attempt"),
    }
}

/// `was_redirected` is `None` if that cannot be seen.
async fn judge(last: &mut Option<Sent>, was_redirected: Option<bool>, policy: &Policy) -> Failure {
    let response = match last.take().expect("only what was sent is judged") {
        Ok(response) => response,
        Err(error) => {
            let verdict = match &error {
                Error::Reqwest(error) if was_redirected == Some(false) => {
                    classify_without_redirects(error)
                }
                error => error.classify(),
            };
            let message =
                redact(&Chain { error: &error, source: error.first_cause() }, MESSAGE_LIMIT);
            *last = Some(Err(error));
            return Failure::Answered(verdict, message);
        }
    };
    let (mut response, body, is_whole) =
        body::peek(response, [policy.timeout, policy.deadline].into_iter().flatten().min()).await;
    let error =
        HttpError::of_response(response.status(), response.headers().clone(), body, !is_whole);
    let error = from_host(&response, error);
    let (message, body) = (error.to_string(), error.body().to_vec());
    let verdict = match was_redirected {
        Some(true) => error.classify().unproven(),
        Some(false) => error.without_redirects().classify(),
        None => error.classify(),
    };
    // What the caller does about an everyday refusal is its own business. A locked-out client is not.
    let is_locked_out =
        matches!(response.status().as_u16(), 401 | 403 | 407) || verdict.tag() == Some("quota");
    let is_everyday = verdict.class() == Class::Repairable
        || verdict.class() == Class::Deterministic
            && response.status().is_client_error()
            && !is_locked_out;
    response.extensions_mut().insert(Judged(Some(Box::new((body, verdict.clone())))));
    *last = Some(Ok(response));
    Failure::Answered(if is_everyday { verdict.expected() } else { verdict }, message)
}
