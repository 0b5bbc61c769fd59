//! Network addresses, which may have a password written inside them.

use std::fmt;

use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::Secret;

/// A URL with its login taken out. It prints as scheme, host and port alone, because many cameras
/// take their password in the path or the query.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", description = "")]
pub struct Address {
    /// Has no user name and no password.
    pub url: Url,
    pub username: Option<String>,
    pub password: Option<Secret>,
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const FORM: &str = "an address looks like scheme://host:port/path";
        let (scheme, rest) = text.trim().split_once("://").ok_or(FORM)?;
        let (login, place) = split_login(rest);
        let url = Url::parse(&format!("{scheme}://{place}"))
            .map_err(|cause| format!("{cause}; {FORM}"))?;
        if !url.has_host() || !url.username().is_empty() {
            return Err(format!("it has no host; {FORM}"));
        }
        // A login with bare delimiters in it was plainly not percent-encoded.
        let literal = login.contains(['@', '#', '/', '?']);
        let decode = |part: &str| match percent_decode_str(part).decode_utf8() {
            Ok(decoded) if !literal => decoded.into_owned(),
            _ => part.to_owned(),
        };
        let (username, password) = match login.split_once(':') {
            Some((username, password)) => (decode(username), Some(decode(password))),
            None => (decode(login), None),
        };
        if username.contains('\0') || password.as_ref().is_some_and(|text| text.contains('\0')) {
            return Err("its login has a NUL character".to_owned());
        }
        Ok(Self {
            url,
            username: Some(username).filter(|name| !name.is_empty()),
            password: password.map(Secret::new),
        })
    }
}

/// Splits what follows `scheme://` at its last `@`, since people paste passwords unescaped.
fn split_login(rest: &str) -> (&str, &str) {
    match rest.rsplit_once('@') {
        Some((login, place)) if !login.split(':').next().unwrap_or(login).contains('/') => {
            (login, place)
        }
        _ => ("", rest),
    }
}

impl Address {
    /// Whether scheme, host and port are the same.
    pub fn is_on_server_of(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }

    pub fn has_tls(&self) -> bool {
        matches!(self.url.scheme(), "rtsps" | "https")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.url[..url::Position::BeforePath])
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Cuts every network address in a message from another library down to scheme, host and port.
pub fn hide_addresses(message: &str) -> String {
    let mut shown = String::new();
    let mut rest = message;
    while let Some(at) = rest.find("://") {
        let (before, after) = rest.split_at(at + "://".len());
        shown.push_str(before);
        rest = after;
        if before.ends_with("file://") || before.ends_with("scheme://") {
            continue;
        }
        // A password may have spaces, so the login is looked for up to the next address.
        let reach = after.find("://").unwrap_or(after.len());
        let place = &after[reach - split_login(&after[..reach]).1.len()..];
        let end = place.find(char::is_whitespace).unwrap_or(place.len());
        shown.push_str(place[..end].split(['/', '?', '#']).next().unwrap_or(""));
        rest = &place[end..];
    }
    shown + rest
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Address {
        Address::try_from(text.to_owned()).unwrap()
    }

    #[test]
    fn a_pasted_password_is_taken_as_it_stands() {
        let address = parse("rtsp://viewer:p@#%23:/?@camera.local:554/sub?channel=1");
        assert_eq!(
            address.url.as_str(),
            "rtsp://camera.local:554/sub?channel=1"
        );
        assert_eq!(address.username.as_deref(), Some("viewer"));
        assert_eq!(address.password, Some(Secret::new("p@#%23:/?")));
        assert_eq!(format!("{address:?}"), "rtsp://camera.local:554");
    }

    #[test]
    fn an_at_sign_in_the_path_is_no_login() {
        assert_eq!(parse("http://camera/a@b").url.as_str(), "http://camera/a@b");
    }

    #[test]
    fn messages_lose_logins_paths_and_queries() {
        assert_eq!(
            hide_addresses("404, URL: http://a:b c@cam:80/x?pwd=1, see file:///a/b or mqtt:// too"),
            "404, URL: http://cam:80 see file:///a/b or mqtt:// too"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn an_escaped_password_comes_back(password in "\\PC{0,20}") {
            let escaped = utf8_percent_encode(&password, NON_ALPHANUMERIC);
            let text = format!("rtsp://me:{escaped}@host/path");
            prop_assert_eq!(parse(&text).password, Some(Secret::new(password)));
            prop_assert_eq!(hide_addresses(&text), "rtsp://host");
        }

        #[test]
        fn no_text_panics(text in "[a:/@#?% é]{0,24}") {
            hide_addresses(&text);
            let _ = Address::try_from(text);
        }
    }
}
