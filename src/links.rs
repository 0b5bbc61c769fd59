//! The addresses at which a browser finds the page.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::config::{Secret, Web};

/// Such as `https://192.0.2.7:8420/`. The first is the best for another device.
pub(crate) fn pages(web: &Web, port: u16) -> Vec<String> {
    let scheme = if web.tls { "https" } else { "http" };
    let page = |address| format!("{scheme}://{}/", SocketAddr::new(address, port));
    addresses(web.listen.ip()).into_iter().map(page).collect()
}

/// The token goes after `#`, which a browser never sends.
pub(crate) fn with_token(page: &str, token: &Secret) -> String {
    let token = utf8_percent_encode(token.expose().trim(), NON_ALPHANUMERIC);
    format!("{page}#token={token}")
}

/// Those of a server that listens on `listen`, with loopback last. There is at least one.
pub(crate) fn addresses(listen: IpAddr) -> Vec<IpAddr> {
    if !listen.is_unspecified() {
        return vec![listen];
    }
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    (interfaces.iter().map(if_addrs::Interface::ip))
        .filter(|address| address.is_ipv4() && !address.is_loopback())
        .chain([Ipv4Addr::LOCALHOST.into()])
        .collect()
}

pub(crate) fn own_names() -> [String; 2] {
    let own = gethostname::gethostname().to_string_lossy().into_owned();
    [format!("{own}.local"), own]
}
