//! WS-Discovery: a multicast question to which ONVIF devices answer with their service's address.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{printable, xml};

const GROUP: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(239, 255, 255, 250), 3702);
/// The question is repeated, since a datagram may be lost.
const ROUNDS: u32 = 2;
/// A device may delay its answer by up to 500 ms.
const ROUND: Duration = Duration::from_secs(1);
const MAX_DEVICES: usize = 256;

#[derive(Debug, PartialEq)]
pub(super) struct Device {
    pub(super) address: IpAddr,
    pub(super) name: String,
    /// Of its device service, on `address`.
    pub(super) service: Url,
}

/// Asks on every IPv4 interface but loopback, or on the named one.
pub(super) fn probe(interface: Option<&str>) -> anyhow::Result<Vec<Device>> {
    let own = own_addresses(interface)?;
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).context("cannot open a socket")?;
    let id = uuid::Uuid::now_v7().urn().to_string();
    let (question, mut answer) = (question(&id), vec![0; u16::MAX.into()]);
    let mut devices = BTreeMap::new();
    for _ in 0..ROUNDS {
        for address in &own {
            let sent = (socket2::SockRef::from(&socket).set_multicast_if_v4(address))
                .and_then(|()| socket.send_to(question.as_bytes(), GROUP));
            if let Err(cause) = sent {
                log::warn!("cannot look for cameras from {address}: {cause}");
            }
        }
        let end = Instant::now() + ROUND;
        while let Some(left) = end
            .checked_duration_since(Instant::now())
            .filter(|left| !left.is_zero())
        {
            socket.set_read_timeout(Some(left))?;
            if let Ok((length, from)) = socket.recv_from(&mut answer)
                && devices.len() < MAX_DEVICES
                && let Some(device) =
                    read_answer(&String::from_utf8_lossy(&answer[..length]), from, &id)
            {
                devices.insert((device.address, device.service.clone()), device);
            }
        }
    }
    Ok(devices.into_values().collect())
}

fn own_addresses(wanted: Option<&str>) -> anyhow::Result<Vec<Ipv4Addr>> {
    let all = if_addrs::get_if_addrs().context("cannot list the network interfaces")?;
    let all = Vec::from_iter(all.iter().filter_map(|interface| match interface.ip() {
        IpAddr::V4(address) => Some((interface.name.as_str(), address)),
        IpAddr::V6(_) => None,
    }));
    let chosen = all
        .iter()
        .filter(|(name, address)| wanted.map_or(!address.is_loopback(), |wanted| wanted == *name));
    let chosen = Vec::from_iter(chosen.map(|(_, address)| *address));
    ensure!(
        wanted.is_none() || !chosen.is_empty(),
        "there is no interface {} with an IPv4 address; there are: {}",
        wanted.unwrap_or_default(),
        Vec::from_iter(all.iter().map(|(name, _)| *name)).join(", ")
    );
    Ok(chosen)
}

fn question(id: &str) -> String {
    const ADDRESSING: &str = r#"xmlns="http://schemas.xmlsoap.org/ws/2004/08/addressing""#;
    const DISCOVERY: &str = "http://schemas.xmlsoap.org/ws/2005/04/discovery";
    xml::envelope(
        &format!(
            "<MessageID {ADDRESSING}>{id}</MessageID>\
             <To {ADDRESSING}>urn:schemas-xmlsoap-org:ws:2005:04:discovery</To>\
             <Action {ADDRESSING}>{DISCOVERY}/Probe</Action>"
        ),
        &format!(
            r#"<d:Probe xmlns:d="{DISCOVERY}" xmlns:dn="http://www.onvif.org/ver10/network/wsdl"><d:Types>dn:NetworkVideoTransmitter</d:Types></d:Probe>"#
        ),
    )
}

fn read_answer(text: &str, from: SocketAddr, id: &str) -> Option<Device> {
    let document = roxmltree::Document::parse(text.trim_end_matches('\0')).ok()?;
    let root = document.root();
    // Printers and computers answer every question, whatever type it asks for.
    let scopes =
        xml::text(root, &["ProbeMatch", "Scopes"]).filter(|scopes| scopes.contains("onvif://"))?;
    if xml::text(root, &["RelatesTo"]) != Some(id) {
        return None;
    }
    let scope = |key: &str| {
        let prefix = format!("onvif://www.onvif.org/{key}/");
        let value = scopes
            .split_whitespace()
            .find_map(|scope| scope.strip_prefix(&prefix))?;
        Some(printable(&percent_decode_str(value).decode_utf8_lossy()))
    };
    let name = match (scope("name"), scope("hardware")) {
        (Some(name), Some(model)) if !name.contains(&model) => format!("{name} {model}"),
        (name, model) => name.or(model).unwrap_or_else(|| "Camera".to_owned()),
    };
    let mut services = xml::text(root, &["ProbeMatch", "XAddrs"])?.split_whitespace();
    Some(Device {
        service: services
            .find_map(|service| on_host(service, from.ip()).filter(|url| url.scheme() == "http"))?,
        address: from.ip(),
        name,
    })
}

/// `text` moved to the host that gave it, without a login. Devices name addresses that they once
/// had, and none may send us, or a password, to another host.
pub(super) fn on_host(text: &str, host: IpAddr) -> Option<Url> {
    let mut url = Url::parse(text).ok()?;
    url.set_ip_host(host).ok()?;
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(url)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn answer(scopes: &str, services: &str) -> Option<Device> {
        let body = format!(
            "<ProbeMatch><Scopes>{scopes}</Scopes><XAddrs>{services}</XAddrs></ProbeMatch>"
        );
        let text = xml::envelope("<RelatesTo>urn:1</RelatesTo>", &body);
        read_answer(&text, ([127, 0, 0, 2], 3702).into(), "urn:1")
    }

    #[test]
    fn an_answer_gives_a_printable_name_and_a_service_on_its_own_host() {
        let scopes =
            "onvif://www.onvif.org/hardware/C1 onvif://www.onvif.org/name/Back%20%1B[2Jdoor";
        let device = answer(scopes, "https://a/secure http://me:pw@[::1]:8000/onvif").unwrap();
        assert_eq!(device.name, "Back [2Jdoor C1");
        assert_eq!(device.service.as_str(), "http://127.0.0.2:8000/onvif");
        assert_eq!(answer("ldap:///printer", "http://a/"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn no_answer_names_another_host(service in "(http|file|x):/{0,3}[a1:/@#?%\\[\\]. é]{0,16}") {
            if let Some(device) = answer("onvif://", &service) {
                prop_assert_eq!(device.service.host_str(), Some("127.0.0.2"));
            }
        }
    }
}
