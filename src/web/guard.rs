//! Who is answered: the token, and the checks that keep other sites out of the owner's browser.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::Refusal;
use crate::config::{Secret, Web};

const RESPONSE_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
         media-src blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) struct Guard {
    /// `None` if the config has none and none could be made.
    token: Option<Secret>,
    /// Whether watching and drawing need the token too. Setting up always does.
    is_locked: bool,
    names: Vec<String>,
}

impl Guard {
    pub(super) fn new(web: &Web, generated: Option<Secret>) -> Self {
        let is_locked = web.token.is_some() || web.generate_token;
        let mut names = web.hosts.clone();
        names.push("localhost".to_owned());
        if is_locked {
            let own = gethostname::gethostname().to_string_lossy().into_owned();
            names.extend([format!("{own}.local"), own]);
        }
        let token = web.token.clone().or(generated);
        Self {
            token,
            is_locked,
            names,
        }
    }

    /// Another site can point a name of its own at this box; it cannot do that with an address.
    fn knows(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else {
            return false;
        };
        let host = authority.host().trim_end_matches('.');
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if address.is_loopback() || self.is_locked => true,
            _ => (self.names.iter()).any(|name| name.eq_ignore_ascii_case(host)),
        }
    }

    fn check_host_and_origin(&self, headers: &HeaderMap) -> Result<(), Refusal> {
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
            true => Ok(()),
            false => Err(foreign()),
        }
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else {
            return false;
        };
        let given = headers.get(header::AUTHORIZATION);
        let parts = given.and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
        parts.is_some_and(|(scheme, given)| {
            // A header cannot carry spaces at its ends.
            let wanted = token.expose().as_bytes().trim_ascii();
            scheme.eq_ignore_ascii_case(b"Bearer ") && given.trim_ascii().ct_eq(wanted).into()
        })
    }
}

fn foreign() -> Refusal {
    let reason = "requests from another site are refused; a proxy must pass the Host header on";
    Refusal::new(StatusCode::FORBIDDEN, reason)
}

/// Around every route.
pub(super) async fn everything(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.check_host_and_origin(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in RESPONSE_HEADERS {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Around every route but the page's own files, which hold no data and may be linked to.
pub(super) async fn data(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    // An `<img>` on another site sends no Origin.
    let site = request.headers().get("sec-fetch-site");
    if site.is_some_and(|site| site != "same-origin" && site != "none") {
        return foreign().into_response();
    }
    match guard.is_locked {
        true => token(State(guard), request, next).await,
        false => next.run(request).await,
    }
}

/// Around the routes that set up cameras and the broker, even on loopback.
pub(super) async fn token(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    if !guard.admits(request.headers()) {
        let reason = "send the header Authorization: Bearer <token>; flowsentry token prints it";
        let refusal = Refusal::new(StatusCode::UNAUTHORIZED, reason);
        return ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response();
    }
    next.run(request).await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn guard(table: serde_json::Value) -> Guard {
        Guard::new(&serde_json::from_value(table).unwrap(), None)
    }

    #[test]
    fn only_addresses_and_known_names_are_answered() {
        let open = guard(json!({}));
        let locked = guard(json!({"token": "t", "hosts": ["Gate.example"]}));
        let cases = [
            ("localhost:9000", true, true),
            ("LOCALHOST.", true, true),
            ("127.0.0.1:8420", true, true),
            ("[::1]:8420", true, true),
            ("192.0.2.7:8420", false, true),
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
                guard.admits(&HeaderMap::from_iter([(header::AUTHORIZATION, value)]))
            };
            let shorter: String = token.chars().skip(1).collect();
            prop_assert!(admits(&token));
            prop_assert!(!admits("") && !admits(&shorter) && !admits(&(token + "x")));
        }
    }
}
