//! The certificates of an `mqtts://` or `wss://` connection, and of the page.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use sha2::{Digest, Sha256};

use crate::{Fingerprint, Invalid, load};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tls {
    /// PEM text. `None` trusts the system's authorities.
    authority: Option<String>,
    identity: Option<Identity>,
}

/// A certificate chain and its key. Its `Debug` leaves the key out.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    chain: Vec<CertificateDer<'static>>,
    key: Arc<PrivateKeyDer<'static>>,
}

impl Identity {
    /// Reads and checks `cert-file` and `key-file`.
    pub(crate) fn read(
        cert: Option<&Path>,
        key: Option<&Path>,
        folder: &Path,
    ) -> Result<Option<Self>, Invalid> {
        match (cert, key) {
            (Some(cert), Some(key)) => {
                let chain = read_pem("cert-file", cert, folder)?;
                Self::parse(&chain, &read_pem("key-file", key, folder)?).map(Some)
            }
            (Some(_), None) => Err(Invalid::new("key-file", "cert-file needs this key too")),
            (None, Some(_)) => Err(Invalid::new("cert-file", "key-file needs this key too")),
            (None, None) => Ok(None),
        }
    }

    /// From PEM text, which may be the same for both.
    pub fn parse(chain: &str, key: &str) -> Result<Self, Invalid> {
        let chain = certificates("cert-file", chain)?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| {
            Invalid::new(
                "key-file",
                "it holds no private key in PEM form without a passphrase",
            )
        })?;
        let identity = Self {
            chain,
            key: key.into(),
        };
        identity.server_config()?;
        Ok(identity)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(Sha256::digest(&self.chain[0]).into())
    }

    pub fn server_config(&self) -> Result<ServerConfig, Invalid> {
        (ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions())
            .and_then(|builder| {
                (builder.with_no_client_auth())
                    .with_single_cert(self.chain.clone(), self.key.clone_key())
            })
            .map_err(mismatch)
    }
}

impl Tls {
    /// Reads and checks `ca-file`, `cert-file` and `key-file`.
    pub(crate) fn read(
        [ca, cert, key]: [Option<&Path>; 3],
        folder: &Path,
    ) -> Result<Self, Invalid> {
        let tls = Self {
            identity: Identity::read(cert, key, folder)?,
            authority: ca.map(|ca| read_pem("ca-file", ca, folder)).transpose()?,
        };
        tls.client_config()?;
        Ok(tls)
    }

    pub(crate) fn client_config(&self) -> Result<ClientConfig, Invalid> {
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
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|cause| Invalid::new("url", cause))?
            .with_root_certificates(roots);
        let Some(Identity { chain, key }) = &self.identity else {
            return Ok(builder.with_no_client_auth());
        };
        (builder.with_client_auth_cert(chain.clone(), key.clone_key())).map_err(mismatch)
    }
}

pub fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "the other provider is far harder to cross-build")]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn mismatch(cause: rustls::Error) -> Invalid {
    let cure = "it must be an X.509 version 3 certificate for the key in key-file";
    Invalid::new("cert-file", format!("{cause}; {cure}"))
}

fn read_pem(key: &str, file: &Path, folder: &Path) -> Result<String, Invalid> {
    let path = folder.join(file);
    load::read_text(&path).map_err(|cause| {
        Invalid::new(
            key,
            format!("{}: {cause} (PEM is expected)", path.display()),
        )
    })
}

fn certificates(key: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, Invalid> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(Invalid::new(key, "it holds no certificate in PEM form")),
    }
}
