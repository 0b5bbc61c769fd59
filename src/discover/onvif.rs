//! Asks an ONVIF device for its profiles' stream addresses.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use digest_auth::{AuthContext, WwwAuthenticateHeader};
use jiff::{SignedDuration, Timestamp, civil, tz::TimeZone};
use roxmltree::{Document, Node};
use sha1::{Digest, Sha1};
use url::Url;

use super::ws_discovery::{Device, on_host};
use super::{Found, Login, Stream, printable, xml};
use crate::pipeline::{self, Failure};

const REQUEST_PATIENCE: Duration = Duration::from_secs(4);
const MAX_ANSWER_BYTES: u64 = 1 << 20;
const MAX_PROFILES: usize = 16;
const DEVICE: &str = r#"xmlns="http://www.onvif.org/ver10/device/wsdl""#;
const MEDIA_1: &str = "http://www.onvif.org/ver10/media/wsdl";
const MEDIA_2: &str = "http://www.onvif.org/ver20/media/wsdl";
const SCHEMA: &str = r#"xmlns="http://www.onvif.org/ver10/schema""#;
const SECURITY: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss";

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("it needs a user name and a password")]
    NeedsLogin,
    #[error("it refuses the login; many cameras want a user made in their ONVIF settings")]
    WrongLogin,
    #[error(transparent)]
    LoginRests(#[from] Failure),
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
        challenge: None,
        clock_lead: None,
    };
    let (streams, problem) = match client.visit() {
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
    /// Known once it has asked for an HTTP digest login.
    challenge: Option<WwwAuthenticateHeader>,
    /// How far the device's clock is ahead. Known once it has asked for a WS-Security login, which
    /// is dated.
    clock_lead: Option<SignedDuration>,
}

enum Answer {
    Body(String),
    /// It wants an HTTP digest login.
    Challenge(Box<WwwAuthenticateHeader>),
    /// It wants a login, and names none that HTTP has.
    NotAuthorized,
}

/// The two media services. Only the second knows H.265.
#[derive(Clone, Copy)]
enum Media {
    One,
    Two,
}

impl Media {
    fn get_profiles(self) -> String {
        match self {
            Self::One => format!(r#"<GetProfiles xmlns="{MEDIA_1}"/>"#),
            Self::Two => {
                format!(r#"<GetProfiles xmlns="{MEDIA_2}"><Type>VideoEncoder</Type></GetProfiles>"#)
            }
        }
    }

    fn get_stream_uri(self, profile: &str) -> String {
        let (namespace, setup) = match self {
            Self::One => (
                MEDIA_1,
                format!(
                    "<StreamSetup><Stream {SCHEMA}>RTP-Unicast</Stream><Transport {SCHEMA}>\
                     <Protocol>RTSP</Protocol></Transport></StreamSetup>"
                ),
            ),
            Self::Two => (MEDIA_2, "<Protocol>RTSP</Protocol>".to_owned()),
        };
        format!(
            r#"<GetStreamUri xmlns="{namespace}">{setup}<ProfileToken>{}</ProfileToken></GetStreamUri>"#,
            xml::escaped(profile)
        )
    }
}

impl Client<'_> {
    /// A camera counts these logins as it does those for video.
    fn visit(&mut self) -> Result<Vec<Stream>, Problem> {
        let attempt = self.login.map(|(username, password)| {
            let login = pipeline::Login::new(&self.device.service, username, password);
            login.shorten_rest();
            login.attempt()
        });
        let (attempt, streams) = (attempt.transpose()?, self.streams());
        if let (Some(attempt), Err(Problem::WrongLogin)) = (attempt, &streams) {
            attempt.refused();
        }
        streams
    }

    fn streams(&mut self) -> Result<Vec<Stream>, Problem> {
        let (host, service) = (self.device.address, self.device.service.clone());
        let request = format!(
            "<GetServices {DEVICE}><IncludeCapability>false</IncludeCapability></GetServices>"
        );
        let second = self.call(&service, &request, |root| {
            let is_second = |it: &Node| xml::text(*it, &["Namespace"]) == Some(MEDIA_2);
            on_host(
                xml::text(xml::all(root, "Service").find(is_second)?, &["XAddr"])?,
                host,
            )
        });
        match second.and_then(|media| self.streams_of(Media::Two, &media)) {
            Err(Problem::Unusable) => {}
            outcome => return outcome,
        }
        let request =
            format!("<GetCapabilities {DEVICE}><Category>Media</Category></GetCapabilities>");
        let first = self.call(&service, &request, |root| {
            on_host(xml::text(root, &["Media", "XAddr"])?, host)
        })?;
        self.streams_of(Media::One, &first)
    }

    fn streams_of(&mut self, version: Media, media: &Url) -> Result<Vec<Stream>, Problem> {
        let host = self.device.address;
        let profiles = self.call(media, &version.get_profiles(), |root| {
            let profiles = xml::all(root, "Profiles").filter_map(profile);
            Some(Vec::from_iter(profiles.take(MAX_PROFILES)))
        })?;
        let mut streams = Vec::new();
        for (token, stream) in profiles {
            match self.call(media, &version.get_stream_uri(&token), |root| {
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

    /// The login goes only to a device that has asked for one, and in the form that it asks for.
    fn call<T>(
        &mut self,
        service: &Url,
        body: &str,
        read: impl Fn(Node) -> Option<T>,
    ) -> Result<T, Problem> {
        // A nonce may be good for one request, or one service, so each call may need a new one.
        let mut may_renew = true;
        loop {
            match self.post(service, body)? {
                Answer::Body(text) => {
                    let document = Document::parse(&text).ok();
                    return (document.and_then(|it| read(it.root()))).ok_or(Problem::Unusable);
                }
                _ if self.login.is_none() => return Err(Problem::NeedsLogin),
                Answer::Challenge(challenge) if may_renew => {
                    (self.challenge, may_renew) = (Some(*challenge), false);
                }
                Answer::NotAuthorized if self.clock_lead.is_none() => {
                    self.clock_lead = Some(self.read_clock().unwrap_or_default());
                }
                _ => return Err(Problem::WrongLogin),
            }
        }
    }

    fn post(&mut self, service: &Url, body: &str) -> Result<Answer, Problem> {
        let header = (self.login.zip(self.clock_lead)).map(|(login, lead)| security(login, lead));
        let envelope = xml::envelope(header.as_deref().unwrap_or_default(), body);
        let mut request =
            (self.agent.post(service.as_str())).content_type("application/soap+xml; charset=utf-8");
        if let Some(((username, password), challenge)) = self.login.zip(self.challenge.as_mut()) {
            let path = &service[url::Position::BeforePath..url::Position::AfterQuery];
            let context =
                AuthContext::new_post(username, password, path, Some(envelope.as_bytes()));
            let proof = challenge.respond(&context).map_err(|_| Problem::Unusable)?;
            request = request.header("authorization", proof.to_header_string());
        }
        let mut response = request.send(envelope)?;
        let reader = response.body_mut().with_config().limit(MAX_ANSWER_BYTES);
        let text = reader.lossy_utf8(true).read_to_string()?;
        let is_refused = ["NotAuthorized", "FailedAuthentication"]
            .iter()
            .any(|fault| text.contains(fault));
        let challenge = (response.headers().get_all("www-authenticate").iter())
            .find_map(|value| digest_auth::parse(value.to_str().ok()?).ok());
        match (response.status().as_u16(), challenge) {
            (200, _) => Ok(Answer::Body(text)),
            (401, Some(challenge)) => Ok(Answer::Challenge(challenge.into())),
            (status, _) if status == 401 || is_refused => Ok(Answer::NotAuthorized),
            _ => Err(Problem::Unusable),
        }
    }

    fn read_clock(&mut self) -> Option<SignedDuration> {
        let (service, request) = (
            self.device.service.clone(),
            format!("<GetSystemDateAndTime {DEVICE}/>"),
        );
        let Ok(Answer::Body(answer)) = self.post(&service, &request) else {
            return None;
        };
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
    let encoder = (["VideoEncoder", "VideoEncoderConfiguration"].into_iter())
        .find_map(|name| xml::all(profile, name).next())?;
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
