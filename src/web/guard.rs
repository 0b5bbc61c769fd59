//! Who is answered: TLS, tokens, and the checks that keep other sites out of the owner's browser.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;

use super::access::{Access, Role, User};
use super::connections::Peer;
use super::tickets::Tickets;
use super::tokens::Tokens;
use super::{Refusal, in_background};
use crate::config::{Secret, Web};
use crate::links;

const RESPONSE_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
         media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// A request with one of these comes through a proxy, and so not from this box.
const PROXY_HEADERS: [&str; 3] = ["forwarded", "x-forwarded-for", "x-real-ip"];

pub(super) struct Guard {
    /// `None` if the config has none and none could be made.
    admin_token: Option<Secret>,
    tokens: Tokens,
    tickets: Tickets,
    /// Whether loopback needs no token.
    is_open: bool,
    needs_tls: bool,
    names: Vec<String>,
}

impl Guard {
    pub(super) fn new(web: &Web, tokens: Tokens, tickets: Tickets) -> Self {
        let mut names = web.hosts.clone();
        names.push("localhost".to_owned());
        // Anybody on the network can answer for these, and lead a browser on the box to loopback.
        if !web.open {
            names.extend(links::own_names());
        }
        let admin_token = (web.token.clone().map_or_else(|| tokens.admin(), Ok))
            .inspect_err(|cause| log::error!("the admin has no token: {cause:#}"));
        Self {
            admin_token: admin_token.ok(),
            tokens,
            tickets,
            is_open: web.open,
            needs_tls: web.tls,
            names,
        }
    }

    /// Another site can point a name of its own at this box; it cannot do that with an address.
    fn knows(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else {
            return false;
        };
        let host = authority.host().trim_end_matches('.');
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || (self.names.iter()).any(|name| name.eq_ignore_ascii_case(host))
    }

    /// Gives the host.
    fn check_host_and_origin<'a>(&self, headers: &'a HeaderMap) -> Result<&'a str, Refusal> {
        let text = |name| (headers.get(name)).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if !self.knows(host) {
            let reason = format!(
                "flowsentry does not answer to {host:?}; open it by its address, or add the name \
                 to hosts in the config's [web] table"
            );
            return Err(Refusal::new(StatusCode::FORBIDDEN, reason));
        }
        let is_own = |origin: &str| {
            matches!(origin.split_once("://"),
                Some(("http" | "https", rest)) if rest.eq_ignore_ascii_case(host))
        };
        match text(header::ORIGIN).is_none_or(is_own) {
            true => Ok(host),
            false => Err(foreign()),
        }
    }

    fn is_admins(&self, given: &[u8]) -> bool {
        // A header cannot carry spaces at its ends.
        (self.admin_token.as_ref())
            .is_some_and(|token| token.expose().as_bytes().trim_ascii().ct_eq(given).into())
    }

    async fn identify(&self, peer: Peer, access: Access, headers: &HeaderMap) -> Option<User> {
        if let Some(given) = bearer_token(headers) {
            if self.is_admins(given) {
                return Some(User::built_in(User::ADMIN, Role::Admin));
            }
            let (tokens, given) = (self.tokens.clone(), given.to_owned());
            if let Ok(Some(user)) = in_background(move || Ok(tokens.identify(&given))).await {
                return Some(user);
            }
        }
        let is_proxied = PROXY_HEADERS.iter().any(|name| headers.contains_key(*name));
        let role = match self.is_open {
            true => Some(Role::Admin),
            false => (access.is_open_on_loopback && !is_proxied).then_some(access.role),
        };
        Some(User::built_in(
            User::LOCAL,
            role.filter(|_| peer.is_loopback)?,
        ))
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let value = headers.get(header::AUTHORIZATION)?.as_bytes();
    let (scheme, token) = value.split_at_checked("Bearer ".len())?;
    scheme
        .eq_ignore_ascii_case(b"Bearer ")
        .then(|| token.trim_ascii())
}

fn foreign() -> Refusal {
    let reason = "requests from another site are refused; a proxy must pass the Host header on";
    Refusal::new(StatusCode::FORBIDDEN, reason)
}

/// Around every route.
pub(super) async fn everything(
    State(guard): State<Arc<Guard>>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.check_host_and_origin(request.headers()) {
        Ok(host) if guard.needs_tls && !peer.has_tls && !peer.is_loopback => {
            let path = request
                .uri()
                .path_and_query()
                .map_or("/", |path| path.as_str());
            Redirect::permanent(&format!("https://{host}{path}")).into_response()
        }
        Ok(_) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in RESPONSE_HEADERS {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Around every route but the page's own files and `/openapi.json`, which hold no data and may be
/// linked to. It leaves the [`User`] in the request's extensions.
pub(super) async fn data(
    State((guard, access)): State<(Arc<Guard>, Access)>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Response {
    // An `<img>` on another site sends no Origin.
    let site = request.headers().get("sec-fetch-site");
    if site.is_some_and(|site| site != "same-origin" && site != "none") {
        return foreign().into_response();
    }
    if let Some(authorization) = guard.tickets.redeem(&request) {
        (request.headers_mut()).insert(header::AUTHORIZATION, authorization);
    }
    let Some(user) = guard.identify(peer, access, request.headers()).await else {
        let reason = "send the header Authorization: Bearer <token>; flowsentry token prints it";
        let refusal = Refusal::new(StatusCode::UNAUTHORIZED, reason);
        return ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response();
    };
    if user.role < access.role {
        let reason = format!(
            "this needs the role {}, and the token has {}",
            access.role, user.role
        );
        return Refusal::new(StatusCode::FORBIDDEN, reason).into_response();
    }
    request.extensions_mut().insert(user);
    next.run(request).await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn guard(table: serde_json::Value) -> Guard {
        Guard::new(
            &serde_json::from_value(table).unwrap(),
            Tokens::new("unused".as_ref()),
            Tickets::default(),
        )
    }

    #[test]
    fn only_addresses_and_known_names_are_answered() {
        let open = guard(json!({"token": "t", "open": true}));
        let locked = guard(json!({"token": "t", "hosts": ["Gate.example"]}));
        let cases = [
            ("localhost:9000", true, true),
            ("LOCALHOST.", true, true),
            ("127.0.0.1:8420", true, true),
            ("[::1]:8420", true, true),
            ("192.0.2.7:8420", true, true),
            (&links::own_names()[0], false, true),
            ("gate.example:443", false, true),
            ("localhost.other.example", false, false),
            ("127.0.0.1.other.example", false, false),
            ("localhost@other.example", false, false),
            ("", false, false),
        ];
        for (host, without_token, with_token) in cases {
            let answered = (open.knows(host), locked.knows(host));
            assert_eq!(answered, (without_token, with_token), "{host}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn the_token_and_nothing_near_it_is_admitted(token in "[!-~é]{2,20}") {
            let guard = guard(json!({"token": token}));
            let admits = |given: &str| {
                let value = HeaderValue::from_bytes(format!("Bearer {given}").as_bytes()).unwrap();
                let headers = HeaderMap::from_iter([(header::AUTHORIZATION, value)]);
                bearer_token(&headers).is_some_and(|given| guard.is_admins(given))
            };
            let shorter: String = token.chars().skip(1).collect();
            prop_assert!(admits(&token));
            prop_assert!(!admits("") && !admits(&shorter) && !admits(&(token + "x")));
        }
    }
}
