//! The certificate that the page shows: the owner's, or one that the box makes once and keeps.

use std::fs;
use std::path::Path;

use anyhow::Context;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};

use crate::config::{Config, Identity, Web};
use crate::{links, state_dir};

/// Has the key too, so that the two are never out of step.
const FILE_NAME: &str = "web-certificate.pem";

/// `None` with `tls = false`.
pub(super) fn for_server(config: &Config, web: &Web) -> anyhow::Result<Option<Identity>> {
    let path = config.state_dir.join(FILE_NAME);
    let is_lost = match in_use(&config.state_dir, web) {
        Ok(identity) => return Ok(identity),
        Err(_) => path.exists(),
    };
    let pem = make(config, web).context("cannot make the page's certificate")?;
    match state_dir::replace(&path, &pem) {
        Ok(()) if is_lost => log::warn!("{} was unusable, and is made anew", path.display()),
        Ok(()) => {}
        Err(cause) => log::warn!(
            "the page's certificate lasts only until a restart; cannot write {}: {cause}",
            path.display()
        ),
    }
    Ok(Some(Identity::parse(&pem, &pem)?))
}

/// The same, but it makes none.
pub(super) fn in_use(state_dir: &Path, web: &Web) -> anyhow::Result<Option<Identity>> {
    if !web.tls || web.identity.is_some() {
        return Ok(web.identity.clone());
    }
    let path = state_dir.join(FILE_NAME);
    let pem =
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some(Identity::parse(&pem, &pem)?))
}

/// It is valid at any date, since a box without a clock battery may make it in 1970.
fn make(config: &Config, web: &Web) -> anyhow::Result<String> {
    let addresses = links::addresses(web.listen.ip());
    let names = (web.hosts.iter().cloned())
        .chain(
            links::own_names()
                .into_iter()
                .filter(|name| name.is_ascii()),
        )
        .chain(["localhost".to_owned()])
        .chain(addresses.iter().map(ToString::to_string));
    let mut fields = CertificateParams::new(Vec::from_iter(names))?;
    (fields.distinguished_name).push(DnType::CommonName, format!("flowsentry {}", config.node));
    fields.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    fields.not_before = rcgen::date_time_ymd(1970, 1, 1);
    let key = KeyPair::generate()?;
    Ok(fields.self_signed(&key)?.pem() + &key.serialize_pem())
}
