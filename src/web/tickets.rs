//! Addresses from which a `<video>` or a download, which can send no header, gets one file.
//!
//! Such an address stands for the token that asked for it, so it dies when that is revoked.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use subtle::ConstantTimeEq;

use super::{App, Refusal, tokens};

/// Long enough to watch a clip with pauses, and soon worthless in a log or a browser's history.
const LIFETIME: Duration = Duration::from_secs(60 * 60);
/// The oldest makes room. Each card that is pointed at takes one.
const MAX_TICKETS: usize = 256;

struct Ticket {
    /// Relative, as a proxy may serve the page under a path.
    url: String,
    authorization: Option<HeaderValue>,
    issued: Instant,
}

#[derive(Clone, Default)]
pub(super) struct Tickets(Arc<Mutex<VecDeque<Ticket>>>);

impl Tickets {
    /// The `Authorization` that exactly this address stands for, and only for reading.
    pub(super) fn redeem(&self, request: &Request) -> Option<HeaderValue> {
        let uri = request.method().is_safe().then(|| request.uri())?;
        let given = uri.path_and_query()?.as_str().strip_prefix('/')?.as_bytes();
        let mut tickets = self.0.lock();
        tickets.retain(|ticket| ticket.issued.elapsed() < LIFETIME);
        let is_given = |ticket: &&Ticket| ticket.url.as_bytes().ct_eq(given).into();
        tickets.iter().find(is_given)?.authorization.clone()
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Link {
    /// Relative to the page. It lasts an hour, or until a restart or the token's end.
    url: String,
}

/// The handler of `<route>/link`, which gives an address of `<route>` with the same query.
pub(super) async fn issue(
    State(app): State<Arc<App>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Json<Link>, Refusal> {
    let secret = tokens::random().map_err(Refusal::fault)?;
    let route = uri.path().trim_end_matches("/link").trim_start_matches('/');
    let query = uri.query().unwrap_or_default();
    let url = format!("{route}?{query}&ticket={}", secret.expose());
    let mut tickets = app.tickets.0.lock();
    tickets.truncate(MAX_TICKETS - 1);
    tickets.push_front(Ticket {
        url: url.clone(),
        authorization: headers.get(header::AUTHORIZATION).cloned(),
        issued: Instant::now(),
    });
    Ok(Json(Link { url }))
}
