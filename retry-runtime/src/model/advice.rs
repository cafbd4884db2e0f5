//! What a user can do about a call that stopped.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Advice {
    Redirect,
    EarlierRequest,
    KeyNotSent,
    Unknown,
}

impl Advice {
    pub const fn text(self) -> &'static str {
        match self {
            Self::Redirect => {
                "there is no proof that nothing was applied, as a redirect may have come before this refusal; \
                 send the request through `http::client`, or turn redirects off and use \
                 `checked_without_redirects` and `classify_without_redirects`"
            }
            Self::EarlierRequest => {
                "there is no proof that nothing was applied, as an earlier request in the attempt was not refused; \
                 make each request in a retried function of its own"
            }
            Self::Unknown => {
                "an unknown error is never retried; if it is from reqwest, sqlx, tokio-postgres, tonic or rig, turn on \
                 retry-runtime's feature for the version that you use, such as `reqwest012` or `sqlx08`; otherwise \
                 give it a class with `#[classify(..)]`, `.classify_as(..)` or `register_classifier!`"
            }
            Self::KeyNotSent => {
                "a request did not send the function's idempotency key, so a retry could do it twice; put the key \
                 in a header, or if it is in the body add `.with_extension(Effect::Effectful)`"
            }
        }
    }
}
