//! The certificates of an `mqtts://` or `wss://` connection.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::{Invalid, Secret, load};

/// PEM text.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tls {
    /// `None` trusts the system's authorities.
    authority: Option<String>,
    /// The client's certificate chain and its key.
    identity: Option<(String, Secret)>,
}

impl Tls {
    /// Reads and checks `ca-file`, `cert-file` and `key-file`.
    pub(super) fn read(
        [ca, cert, key]: [Option<&Path>; 3],
        folder: &Path,
    ) -> Result<Self, Invalid> {
        let read = |key: &str, file: &Path| {
            let path = folder.join(file);
            load::read_text(&path).map_err(|cause| {
                Invalid::new(
                    key,
                    format!("{}: {cause} (PEM is expected)", path.display()),
                )
            })
        };
        let identity = match (cert, key) {
            (Some(cert), Some(key)) => Some((
                read("cert-file", cert)?,
                Secret::new(read("key-file", key)?),
            )),
            (Some(_), None) => {
                return Err(Invalid::new("key-file", "cert-file needs this key too"));
            }
            (None, Some(_)) => {
                return Err(Invalid::new("cert-file", "key-file needs this key too"));
            }
            (None, None) => None,
        };
        let tls = Self {
            authority: ca.map(|ca| read("ca-file", ca)).transpose()?,
            identity,
        };
        tls.client_config()?;
        Ok(tls)
    }

    pub(super) fn client_config(&self) -> Result<ClientConfig, Invalid> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.authority {
            Some(pem) => certificates("ca-file", pem)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        if roots.is_empty() {
            let reason = "no authority is trusted; give a PEM file with the broker's CA, or leave \
                          the key out and install the package ca-certificates";
            return Err(Invalid::new("ca-file", reason));
        }
        #[allow(deprecated, reason = "the other provider is far harder to cross-build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|cause| Invalid::new("url", cause))?
            .with_root_certificates(roots);
        let Some((chain, key)) = &self.identity else {
            return Ok(builder.with_no_client_auth());
        };
        let chain = certificates("cert-file", chain)?;
        let key = PrivateKeyDer::from_pem_slice(key.expose().as_bytes()).map_err(|_| {
            Invalid::new(
                "key-file",
                "it holds no private key in PEM form without a passphrase",
            )
        })?;
        builder.with_client_auth_cert(chain, key).map_err(|cause| {
            let cure = "it must be an X.509 version 3 certificate for the key in key-file";
            Invalid::new("cert-file", format!("{cause}; {cure}"))
        })
    }
}

fn certificates(key: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, Invalid> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(Invalid::new(key, "it holds no certificate in PEM form")),
    }
}
