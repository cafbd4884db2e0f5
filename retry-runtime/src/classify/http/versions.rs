//! Gives the error of each version of reqwest its verdict.

use std::sync::Arc;

use super::transport::{Kind, ReqwestError, classify_without_redirects};
use crate::{
    classify::registry::KnownType,
    model::{Classify, Verdict},
};

macro_rules! version {
    ($reqwest:ident) => {
        inventory::submit!(KnownType::of::<$reqwest::Error>());

        /// A refusal may have applied: the server can handle a POST and then redirect it to an address
        /// that refuses, and the error looks the same. See [`classify_without_redirects`].
        #[diagnostic::do_not_recommend]
        impl Classify for $reqwest::Error {
            crate::model::has_source!();

            fn classify(&self) -> Verdict {
                despite_redirects(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl ReqwestError for $reqwest::Error {
            fn kind(&self) -> Kind {
                Kind {
                    status: self.status(),
                    has_url: self.url().is_some(),
                    is_builder: self.is_builder(),
                    is_redirect: self.is_redirect(),
                    is_connect: self.is_connect(),
                    is_timeout: self.is_timeout(),
                    is_request: self.is_request(),
                }
            }
        }
    };
}

#[cfg(feature = "reqwest")]
version!(reqwest);
#[cfg(feature = "reqwest012")]
version!(reqwest012);

fn despite_redirects(error: &impl ReqwestError) -> Verdict {
    let (verdict, kind) = (classify_without_redirects(error), error.kind());
    // A redirect that cannot be followed is a builder error too, and always has a URL.
    if kind.is_builder && !kind.has_url { verdict } else { verdict.unproven() }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: ReqwestError> ReqwestError for $pointer {
            fn kind(&self) -> Kind {
                T::kind(self)
            }
        }
    )*};
}
pointers!(&T, Box<T>, Arc<T>);

#[cfg(feature = "middleware")]
inventory::submit!(KnownType::of::<reqwest_middleware::Error>());

#[cfg(feature = "middleware")]
#[diagnostic::do_not_recommend]
impl Classify for reqwest_middleware::Error {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        match self {
            Self::Reqwest(error) => error.classify(),
            Self::Middleware(error) => error.classify(),
        }
    }
}
