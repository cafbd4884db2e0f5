//! Where a store is, and how to name it without its password.

use std::path::{Path, PathBuf};

use crate::{Error, error::Cause};

#[derive(Clone)]
pub(crate) enum Address {
    File(PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(String),
}

impl Address {
    /// A connection string is never taken for a path, or a file would get a password for its name.
    pub(crate) fn parse(typed: &Path) -> Result<Self, Error> {
        let text = typed.to_str().unwrap_or_default().trim();
        let (scheme, rest) = match text.split_once(":/") {
            Some((scheme, rest)) if scheme.len() > 1 && !scheme.contains('/') => (scheme, rest),
            _ if text.starts_with("host=") || text.contains("password=") => ("", ""),
            _ => return Ok(Self::File(typed.to_owned())),
        };
        let is_postgres = ["postgres", "postgresql"].contains(&&*scheme.to_lowercase());
        let cause = match rest.strip_prefix('/').filter(|_| is_postgres) {
            None => Cause::UnknownAddress,
            // The rest of the password would be looked up as a host.
            Some(rest) if rest.matches('@').count() > 1 => Cause::SecondAtSign,
            #[cfg(feature = "postgres")]
            Some(rest) => return Ok(Self::Postgres(format!("postgres://{rest}"))),
            #[cfg(not(feature = "postgres"))]
            Some(_) => Cause::NoPostgres,
        };
        Err(Error::new(without_password(text), cause))
    }

    /// The same place, whatever the working directory becomes.
    pub(crate) fn fixed(&self) -> Self {
        match self {
            Self::File(path) => Self::File(path.canonicalize().unwrap_or_else(|_| path.clone())),
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => self.clone(),
        }
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => without_password(url),
        }
    }

    pub(crate) fn error(&self, cause: Cause) -> Error {
        Error::new(self.name(), cause)
    }
}

/// A password can be in the query too, and can hold any character.
fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.contains('='))
    else {
        return "…".into();
    };
    let place = match rest.rsplit_once('@') {
        Some((before, _)) if before.contains('?') => "…",
        Some((_, place)) => place,
        // With its `@` left out, a password looks like a port.
        None if rest.split_once(':').is_some_and(|(_, port)| !is_port(port)) => "…",
        None => rest,
    };
    format!("{scheme}://{}", place.split('?').next().unwrap_or_default())
}

fn is_port(text: &str) -> bool {
    text.split(['/', '?']).next().is_some_and(|port| port.parse::<u16>().is_ok())
}
