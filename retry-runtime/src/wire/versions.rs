//! The response of each version of reqwest, as far as it is read here.

use std::error::Error;

use http::{Extensions, HeaderMap, StatusCode};

use crate::model::{Classify, Verdict};

/// Why a body broke off.
pub type Break = (Verdict, Box<dyn Error + Send + Sync>);

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the response of a version of reqwest that is turned on",
    note = "reqwest 0.13 needs retry-runtime's feature `reqwest`, and 0.12 needs `reqwest012`"
)]
pub trait Response: Send + 'static {
    fn status(&self) -> StatusCode;
    fn headers_mut(&mut self) -> &mut HeaderMap;
    fn extensions(&self) -> &Extensions;
    fn content_length(&self) -> Option<u64>;
    fn host_and_path(&self) -> (Option<&str>, &str);
    fn chunk(&mut self) -> impl Future<Output = Result<Option<bytes::Bytes>, Break>> + Send;
}

macro_rules! version {
    ($reqwest:ident) => {
        impl Response for $reqwest::Response {
            fn status(&self) -> StatusCode {
                self.status()
            }

            fn headers_mut(&mut self) -> &mut HeaderMap {
                self.headers_mut()
            }

            fn extensions(&self) -> &Extensions {
                self.extensions()
            }

            fn content_length(&self) -> Option<u64> {
                self.content_length()
            }

            fn host_and_path(&self) -> (Option<&str>, &str) {
                (self.url().host_str(), self.url().path())
            }

            async fn chunk(&mut self) -> Result<Option<bytes::Bytes>, Break> {
                self.chunk().await.map_err(|error| (error.classify(), error.without_url().into()))
            }
        }
    };
}

#[cfg(feature = "reqwest")]
version!(reqwest);
#[cfg(feature = "reqwest012")]
version!(reqwest012);
