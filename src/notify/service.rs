//! One request to ntfy or a webhook, and what its answer means. It blocks.

use std::io::ErrorKind;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use ureq::Agent;
use url::Url;
use uuid::Uuid;

use crate::config::{Notifier, Secret, hide_addresses};

/// For all of one request, with a picture on a slow uplink.
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: u64 = 64 << 10;
/// A service that asks for more is asked again after this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// Of ntfy's five, the least that wakes a dozing phone, and the most that makes no sound.
const LOUD: &str = "4";
const QUIET: &str = "2";
/// Of a body that it refuses, ntfy's server reads so much. On a longer one it hangs up.
const DRAINED_BYTES: usize = 256 << 10;
/// ntfy's code for a user whose attachments have had their day's traffic.
const NO_BANDWIDTH: u32 = 42905;

/// A redirect would take the token and the picture to a server that nobody has named.
static CLIENT: LazyLock<Agent> = LazyLock::new(|| {
    let settings = crate::http::client().timeout_global(Some(PATIENCE));
    settings
        .max_redirects(0)
        .http_status_as_error(false)
        .build()
        .into()
});

pub(super) enum Message {
    Webhook(Value),
    Ntfy(Notification),
}

pub(super) struct Notification {
    /// One with the same takes this one's place, from ntfy 2.16 on.
    pub(super) sequence: Uuid,
    pub(super) title: String,
    pub(super) message: String,
    pub(super) link: Option<Url>,
    pub(super) is_quiet: bool,
    pub(super) picture: Option<Arc<[u8]>>,
}

/// Its `cause` holds no secret.
pub(super) struct Failure {
    pub(super) cause: String,
    pub(super) blame: Blame,
    pub(super) retry_after: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Blame {
    /// It is away or busy.
    Service,
    /// The address or the token.
    Settings,
    /// Sending the same again is of no use.
    Message,
}

/// True if the service can replace what it was sent.
pub(super) fn send(notifier: &Notifier, message: &Message) -> Result<bool, Failure> {
    let notification = match message {
        Message::Ntfy(notification) => notification,
        Message::Webhook(event) => {
            let body = event.to_string();
            return post(notifier, &[], ("application/json", body.as_bytes())).map(|_| false);
        }
    };
    // ntfy takes each of its headers in the query too, where any text stays text.
    let sequence = notification.sequence.to_string();
    let mut query = vec![
        ("sid", &*sequence),
        ("title", &notification.title),
        ("message", &notification.message),
        ("priority", if notification.is_quiet { QUIET } else { LOUD }),
    ];
    query.extend((notification.link.iter()).map(|link| ("click", link.as_str())));
    let with_picture = notification.picture.as_ref().map(|picture| {
        let query = [&query[..], &[("filename", "picture.jpg")]].concat();
        post(notifier, &query, ("image/jpeg", picture))
    });
    // A server takes no attachments until it is set up for them, and then only up to a quota.
    let answer = match with_picture {
        Some(Ok(answer)) => answer,
        Some(Err(failure)) if failure.blame != Blame::Message => return Err(failure),
        _ => post(notifier, &query, ("text/plain", b""))?,
    };
    // An older one passes over what it does not know, and so does not say it back.
    Ok(answer["sequence_id"] == sequence)
}

fn post(
    notifier: &Notifier,
    query: &[(&str, &str)],
    (kind, body): (&str, &[u8]),
) -> Result<Value, Failure> {
    let address = notifier.address().map_or("", |it| it.url.as_str());
    let mut request = (CLIENT.post(address).query_pairs(query.to_vec())).content_type(kind);
    if let Some(authorization) = authorization(notifier) {
        request = request.header("authorization", authorization);
    }
    let mut response = request.send(body).map_err(|cause| Failure {
        cause: hide_addresses(&format!("it cannot be reached: {cause}")),
        blame: match cause.into_io().kind() {
            ErrorKind::BrokenPipe | ErrorKind::ConnectionReset if body.len() > DRAINED_BYTES => {
                Blame::Message
            }
            _ => Blame::Service,
        },
        retry_after: Duration::ZERO,
    })?;
    // Any other service's words may repeat its secret address.
    let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES);
    let answer = (notifier.ntfy.as_ref()).and_then(|_| serde_json::from_reader(body.reader()).ok());
    let (status, answer): (_, Value) = (response.status(), answer.unwrap_or_default());
    let (blame, cure) = match status.as_u16() {
        200..300 => return Ok(answer),
        400 | 413 | 422 => (Blame::Message, ""),
        429 if answer["code"] == NO_BANDWIDTH => (Blame::Message, ""),
        408 | 429 | 500.. => (Blame::Service, ""),
        300..400 => (Blame::Settings, "; give the address that it leads to"),
        401 | 403 => (Blame::Settings, "; check the token"),
        _ => (Blame::Settings, "; check the address"),
    };
    let words = answer["error"].as_str().map(|it| format!(" ({it:.200})"));
    let retry_after = response.headers().get("retry-after");
    let retry_after = retry_after.and_then(|it| parse_delay(it.to_str().ok()?));
    Err(Failure {
        cause: format!("it answers {status}{}{cure}", words.unwrap_or_default()),
        blame,
        retry_after: retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER),
    })
}

fn authorization(notifier: &Notifier) -> Option<String> {
    let token = notifier.token.as_ref().map(|token| token.expose().trim());
    if let Some(token) = token.filter(|token| !token.is_empty()) {
        return Some(format!("Bearer {token}"));
    }
    let address = notifier.address()?;
    let password = address.password.as_ref().map_or("", Secret::expose);
    let login = format!("{}:{password}", address.username.as_deref().unwrap_or(""));
    (login != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(login)))
}

/// Seconds, or a date.
fn parse_delay(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
        date.duration_since(jiff::Timestamp::now()).try_into().ok()
    })
}
