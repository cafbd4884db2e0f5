//! One client that retries for every call site.

mod body;
mod effect;
mod redirects;
mod request;

use std::{borrow::Borrow, fmt, sync::Arc};

use http::Extensions;
use reqwest::{ClientBuilder, Request, Response, redirect};
use reqwest_middleware::{ClientWithMiddleware, Middleware, Next};

use crate::{rules::Policy, upstream::Upstream};

/// A client that retries each request as far as its effect allows, with the default settings.
/// The [guide](crate::guide::client) has the rules and an example.
///
/// # Errors
///
/// If reqwest cannot build its client.
pub fn client(builder: ClientBuilder) -> reqwest::Result<ClientWithMiddleware> {
    Retry::new().client(builder)
}

/// The settings of a [`client`].
///
/// It is also a middleware for a stack of your own. There it cannot see redirects, so most refusals
/// are no proof that nothing was applied.
#[derive(Clone, Default)]
#[must_use]
pub struct Retry {
    policy: Policy,
    upstream: Option<Arc<dyn Borrow<Upstream> + Send + Sync>>,
    redirect: Option<Arc<redirect::Policy>>,
    sees_redirects: bool,
}

impl Retry {
    /// The attribute's defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts, waits and time limits. A `timeout` or `deadline` ends when the response's headers have come.
    pub fn policy(self, policy: impl Borrow<Policy>) -> Self {
        Self { policy: *policy.borrow(), ..self }
    }

    /// Paces and holds all the client's requests together, so it suits a client for one service.
    /// It takes an `Upstream`, an `Arc` of one, or a reference to a static.
    pub fn upstream(self, upstream: impl Borrow<Upstream> + Send + Sync + 'static) -> Self {
        Self { upstream: Some(Arc::new(upstream)), ..self }
    }

    /// Which redirects the [`client`](Self::client) follows. The default is reqwest's.
    pub fn redirect(self, policy: redirect::Policy) -> Self {
        Self { redirect: Some(Arc::new(policy)), ..self }
    }

    /// Builds a client with these settings.
    ///
    /// A redirect policy that is already on `builder` is kept, but unless it is `none` the client
    /// cannot see what it does. Give it to [`redirect`](Self::redirect) instead.
    ///
    /// # Errors
    ///
    /// If reqwest cannot build its client.
    pub fn client(self, builder: ClientBuilder) -> reqwest::Result<ClientWithMiddleware> {
        let (builder, sees_redirects) = redirects::watch(builder, self.redirect.clone());
        let retry = Self { sees_redirects, ..self };
        Ok(reqwest_middleware::ClientBuilder::new(builder.build()?).with(retry).build())
    }
}

// Written out, since `async_trait` would hold the arguments twice.
impl Middleware for Retry {
    fn handle<'own, 'extensions, 'next, 'all>(
        &'own self,
        request: Request,
        extensions: &'extensions mut Extensions,
        next: Next<'next>,
    ) -> std::pin::Pin<Box<dyn Future<Output = reqwest_middleware::Result<Response>> + Send + 'all>>
    where
        'own: 'all,
        'extensions: 'all,
        'next: 'all,
    {
        let upstream = self.upstream.as_deref().map(Borrow::borrow);
        Box::pin(request::send(
            request,
            extensions,
            next,
            &self.policy,
            upstream,
            self.sees_redirects,
        ))
    }
}

impl fmt::Debug for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry").field("policy", &self.policy).finish_non_exhaustive()
    }
}
