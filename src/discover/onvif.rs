//! Asks an ONVIF device for its profiles' stream addresses.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::{SignedDuration, Timestamp, civil, tz::TimeZone};
use roxmltree::{Document, Node};
use sha1::{Digest, Sha1};
use url::Url;

use super::ws_discovery::{Device, on_host};
use super::{Found, Login, Stream, printable, xml};

const REQUEST_PATIENCE: Duration = Duration::from_secs(4);
const MAX_ANSWER_BYTES: u64 = 1 << 20;
const MAX_PROFILES: usize = 16;
const DEVICE: &str = r#"xmlns="http://www.onvif.org/ver10/device/wsdl""#;
const MEDIA: &str = r#"xmlns="http://www.onvif.org/ver10/media/wsdl""#;
const SCHEMA: &str = r#"xmlns="http://www.onvif.org/ver10/schema""#;
const SECURITY: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss";

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("it needs a user name and a password")]
    NeedsLogin,
    #[error("it refuses the login; many cameras want a user made in their ONVIF settings")]
    WrongLogin,
    #[error("its ONVIF service does not answer: {0}")]
    NoAnswer(#[from] ureq::Error),
    #[error("its ONVIF service gives no stream address; see the camera's manual for its RTSP path")]
    Unusable,
}

pub(super) fn describe(device: &Device, login: Option<Login>) -> Found {
    let agent = ureq::Agent::config_builder()
        .timeout_global(Some(REQUEST_PATIENCE))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None);
    let mut client = Client {
        agent: agent.build().into(),
        device,
        login,
        clock_lead: None,
    };
    let (streams, problem) = match client.streams() {
        Ok(streams) => (streams, None),
        Err(problem) => (Vec::new(), Some(problem.to_string())),
    };
    Found {
        kind: "onvif",
        name: device.name.clone(),
        address: device.address.to_string(),
        streams,
        problem,
    }
}

struct Client<'a> {
    agent: ureq::Agent,
    device: &'a Device,
    login: Option<Login<'a>>,
    /// How far the device's clock is ahead. Known once it has asked for a login, which is dated.
    clock_lead: Option<SignedDuration>,
}

impl Client<'_> {
    fn streams(&mut self) -> Result<Vec<Stream>, Problem> {
        let (host, service) = (self.device.address, self.device.service.clone());
        let request =
            format!("<GetCapabilities {DEVICE}><Category>Media</Category></GetCapabilities>");
        let media = self.call(&service, &request, |root| {
            on_host(xml::text(root, &["Media", "XAddr"])?, host)
        })?;
        let profiles = self.call(&media, &format!("<GetProfiles {MEDIA}/>"), |root| {
            Some(Vec::from_iter(
                xml::all(root, "Profiles")
                    .filter_map(profile)
                    .take(MAX_PROFILES),
            ))
        })?;
        let mut streams = Vec::new();
        for (token, stream) in profiles {
            let request = format!(
                "<GetStreamUri {MEDIA}><StreamSetup><Stream {SCHEMA}>RTP-Unicast</Stream>\
                 <Transport {SCHEMA}><Protocol>RTSP</Protocol></Transport></StreamSetup>\
                 <ProfileToken>{}</ProfileToken></GetStreamUri>",
                xml::escaped(&token)
            );
            match self.call(&media, &request, |root| {
                on_host(xml::text(root, &["Uri"])?, host)
            }) {
                Ok(uri) => streams.push(Stream {
                    uri: uri.into(),
                    ..stream
                }),
                // One profile may be switched off.
                Err(Problem::Unusable) => {}
                Err(problem) => return Err(problem),
            }
        }
        streams.sort_by_key(|stream| (stream.width.is_none(), stream.width, stream.height));
        (!streams.is_empty())
            .then_some(streams)
            .ok_or(Problem::Unusable)
    }

    /// The login goes only to a device that has asked for one.
    fn call<T>(
        &mut self,
        service: &Url,
        body: &str,
        read: impl Fn(Node) -> Option<T>,
    ) -> Result<T, Problem> {
        let header = (self.login.zip(self.clock_lead)).map(|(login, lead)| security(login, lead));
        let answer = self.post(service, header.as_deref().unwrap_or_default(), body);
        match answer {
            Err(Problem::NeedsLogin) if header.is_some() => Err(Problem::WrongLogin),
            Err(Problem::NeedsLogin) if self.login.is_some() => {
                self.clock_lead = Some(self.read_clock().unwrap_or_default());
                self.call(service, body, read)
            }
            answer => (Document::parse(&answer?)
                .ok()
                .and_then(|it| read(it.root())))
            .ok_or(Problem::Unusable),
        }
    }

    fn post(&self, service: &Url, header: &str, body: &str) -> Result<String, Problem> {
        let mut response = (self.agent.post(service.as_str()))
            .content_type("application/soap+xml; charset=utf-8")
            .send(xml::envelope(header, body))?;
        let reader = response.body_mut().with_config().limit(MAX_ANSWER_BYTES);
        let text = reader.lossy_utf8(true).read_to_string()?;
        let is_refused = ["NotAuthorized", "FailedAuthentication"]
            .iter()
            .any(|fault| text.contains(fault));
        match response.status().as_u16() {
            200 => Ok(text),
            status if status == 401 || is_refused => Err(Problem::NeedsLogin),
            _ => Err(Problem::Unusable),
        }
    }

    fn read_clock(&self) -> Option<SignedDuration> {
        let answer = self.post(
            &self.device.service,
            "",
            &format!("<GetSystemDateAndTime {DEVICE}/>"),
        );
        let answer = answer.ok()?;
        let document = Document::parse(&answer).ok()?;
        let part = |name| xml::text(document.root(), &["UTCDateTime", name]);
        let [month, day, hour, minute, second] =
            ["Month", "Day", "Hour", "Minute", "Second"].map(|name| part(name)?.parse().ok());
        let time = civil::DateTime::new(
            part("Year")?.parse().ok()?,
            month?,
            day?,
            hour?,
            minute?,
            second?,
            0,
        );
        let time = TimeZone::UTC.to_timestamp(time.ok()?).ok()?;
        Some(time.duration_since(Timestamp::now()))
    }
}

/// A profile's token, and its stream without an address. `None` if it has no video.
fn profile(profile: Node) -> Option<(String, Stream)> {
    let encoder = xml::all(profile, "VideoEncoderConfiguration").next()?;
    let side = |name| xml::text(encoder, &["Resolution", name])?.parse().ok();
    let stream = Stream {
        uri: String::new(),
        width: side("Width"),
        height: side("Height"),
        codec: xml::text(encoder, &["Encoding"]).map(|name| printable(name).replace("H26", "H.26")),
    };
    Some((profile.attribute("token")?.to_owned(), stream))
}

/// WS-Security's UsernameToken, which proves the password without showing it.
fn security((username, password): Login, clock_lead: SignedDuration) -> String {
    let now = Timestamp::now();
    let created = now
        .checked_add(clock_lead)
        .unwrap_or(now)
        .strftime("%Y-%m-%dT%H:%M:%SZ")
        .to_string();
    let nonce = uuid::Uuid::now_v7().into_bytes();
    let digest = Sha1::digest([&nonce, created.as_bytes(), password.as_bytes()].concat());
    format!(
        r#"<Security s:mustUnderstand="1" xmlns="{SECURITY}-wssecurity-secext-1.0.xsd"><UsernameToken><Username>{}</Username><Password Type="{SECURITY}-username-token-profile-1.0#PasswordDigest">{}</Password><Nonce EncodingType="{SECURITY}-soap-message-security-1.0#Base64Binary">{}</Nonce><Created xmlns="{SECURITY}-wssecurity-utility-1.0.xsd">{created}</Created></UsernameToken></Security>"#,
        xml::escaped(username),
        BASE64.encode(digest),
        BASE64.encode(nonce),
    )
}
