//! `sslmode` and `sslrootcert`, with the meanings that `psql` gives them.

use std::{env, sync::Arc};

use percent_encoding::percent_decode_str;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::ServerFault;

/// Gives the URL as the driver takes it, which knows nothing of certificates, and what checks them.
pub(super) fn connector(url: &str) -> Result<(String, MakeRustlsConnect), ServerFault> {
    let credentials_end = url.find('@').unwrap_or(0);
    let query_start = url[credentials_end..].find('?').map_or(url.len(), |at| credentials_end + at);
    let (place, query) = url.split_at(query_start);
    let mut options: Vec<_> =
        query.trim_start_matches('?').split('&').filter(|it| !it.is_empty()).collect();
    let mut take = |name: &str, variable| {
        let given = options.extract_if(.., |option| option.starts_with(name)).last();
        let given = given
            .map(|option| percent_decode_str(&option[name.len()..]).decode_utf8_lossy().into());
        given.or(env::var(variable).ok()).filter(|value: &String| !value.is_empty())
    };
    let (mode, roots) = (take("sslmode=", "PGSSLMODE"), take("sslrootcert=", "PGSSLROOTCERT"));
    let mode = mode.map(|mode| mode.trim().to_lowercase().replace('_', "-"));
    let (mode, verifies) = match mode.as_deref() {
        Some("disable") => ("disable", false),
        Some("verify-ca" | "verify-full") => ("require", true),
        None | Some("allow" | "prefer" | "require") if roots.is_some() => ("require", true),
        None | Some("allow" | "prefer") => ("prefer", false),
        Some("require") => ("require", false),
        Some(_) => {
            return Err(ServerFault::Tls(
                "sslmode is not disable, prefer, require or verify-full".into(),
            ));
        }
    };

    // The program's own choice, or else the one that builds without cmake.
    #[allow(deprecated)]
    let provider = CryptoProvider::get_default()
        .cloned()
        .unwrap_or_else(|| crypto::ring::default_provider().into());
    let anyone = Arc::new(Anyone(provider.signature_verification_algorithms));
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| ServerFault::Tls(error.to_string()))?;
    let config = match verifies {
        true => config.with_root_certificates(trusted(roots.as_deref())?),
        false => config.dangerous().with_custom_certificate_verifier(anyone),
    };
    let mode = format!("sslmode={mode}");
    options.push(&mode);
    Ok((
        format!("{place}?{}", options.join("&")),
        MakeRustlsConnect::new(config.with_no_client_auth()),
    ))
}

fn trusted(file: Option<&str>) -> Result<RootCertStore, ServerFault> {
    let certificates = match file {
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| ServerFault::Tls(format!("sslrootcert cannot be read: {error}")))?,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        Err(ServerFault::Tls("no root certificate was found".into()))
    } else {
        Ok(roots)
    }
}

/// Encrypts without asking who the server is, as `prefer` and `require` do.
#[derive(Debug)]
struct Anyone(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Anyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
