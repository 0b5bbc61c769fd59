//! Who may use which route.

use schemars::JsonSchema;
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
    JsonSchema,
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

/// Who makes a request.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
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

/// What a route asks of a request.
#[derive(Clone, Copy)]
pub(super) struct Access {
    /// The least.
    pub(super) role: Role,
    pub(super) is_open_on_loopback: bool,
}

impl Access {
    pub(super) const MONITORING: Self = Self {
        is_open_on_loopback: true,
        ..Self::COUNTS
    };
    pub(super) const COUNTS: Self = Self::token(Role::Counts);
    pub(super) const VIEWER: Self = Self::token(Role::Viewer);
    pub(super) const ADMIN: Self = Self::token(Role::Admin);

    const fn token(role: Role) -> Self {
        Self {
            role,
            is_open_on_loopback: false,
        }
    }
}
