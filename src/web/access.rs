//! Who may use which route.

use axum::http::Method;
use serde::{Deserialize, Serialize};

use crate::config::Name;

/// Each may do all that those before it may.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    PartialOrd,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Role {
    /// Counts, metrics and health, and no picture or event
    Counts,
    /// Also the live picture, events, snapshots and clips
    Viewer,
    /// Also arming, drawing, set-up and tokens
    Admin,
}

/// Who makes a request. The guard leaves it in the request's extensions.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct User {
    pub(super) name: Name,
    pub(super) role: Role,
}

impl User {
    /// Whoever has the token that `flowsentry token` prints.
    pub(super) const ADMIN: &str = "admin";
    /// Whoever is let in on loopback without a token.
    pub(super) const LOCAL: &str = "local";

    pub(super) fn built_in(name: &'static str, role: Role) -> Self {
        Self {
            name: Name::fixed(name),
            role,
        }
    }
}

/// The least role for a request. Whatever is not named here is the admin's.
pub(super) fn least_role(method: &Method, path: &str) -> Role {
    match path {
        "/api/clip/link" => Role::Viewer,
        _ if !matches!(*method, Method::GET | Method::HEAD) => Role::Admin,
        _ if is_monitoring(path) => Role::Counts,
        "/api/state" | "/api/counts" | "/api/week" | "/api/heat" | "/api/drawing" => Role::Counts,
        "/api/frame" | "/api/events" | "/api/event" | "/api/snapshot" | "/api/clip"
        | "/api/clip/tracks" | "/api/visits" | "/api/visit" | "/api/review" => Role::Viewer,
        _ => Role::Admin,
    }
}

/// These need no token on loopback.
pub(super) fn is_monitoring(path: &str) -> bool {
    matches!(path, "/healthz" | "/metrics")
}
