//! The HTTP client's common settings.

use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// It trusts the system's authorities, which it reads from the disk.
pub(crate) fn client() -> ConfigBuilder<AgentScope> {
    let authorities = rustls_native_certs::load_native_certs().certs;
    let authorities = authorities
        .iter()
        .map(|der| Certificate::from_der(der).to_owned());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::from(authorities))
        .unversioned_rustls_crypto_provider(crate::config::tls_provider());
    ureq::Agent::config_builder().tls_config(tls.build())
}
