//! What differs between the versions of reqwest.

/// A client that trusts no certificate, and so needs none from the system.
pub fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().tls_certs_only([])
}
