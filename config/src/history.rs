//! The `[history]` table.

use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Invalid;
use flowsentry_rules::values::OptionalDuration;

const DAY: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_KEEP: Duration = DAY.saturating_mul(30);
/// Enough to compare a month with the same one of the year before.
const DEFAULT_KEEP_COUNTS: Duration = DAY.saturating_mul(400);
const DEFAULT_MAX_SIZE: ByteSize = ByteSize::mb(256);
/// The empty tables and a few snapshots.
const LEAST_MAX_SIZE: ByteSize = ByteSize::mb(1);

/// How much of the past is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct History {
    /// For events and snapshots.
    #[serde(with = "OptionalDuration")]
    keep: Option<Duration>,
    #[serde(with = "OptionalDuration")]
    keep_counts: Option<Duration>,
    /// Of the database, as `256MB`.
    #[serde(deserialize_with = "crate::size")]
    #[schemars(with = "Option<String>")]
    max_size: Option<ByteSize>,
}

impl History {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        match self.max_size {
            Some(size) if size < LEAST_MAX_SIZE => Err(Invalid::new(
                "max-size",
                format!(
                    "it is too little; give at least \"{}MB\"",
                    LEAST_MAX_SIZE.as_mb()
                ),
            )),
            _ => Ok(()),
        }
    }

    pub fn keep(&self) -> Duration {
        self.keep.unwrap_or(DEFAULT_KEEP)
    }

    pub fn keep_counts(&self) -> Duration {
        self.keep_counts
            .unwrap_or(DEFAULT_KEEP_COUNTS.max(self.keep()))
    }

    pub fn max_bytes(&self) -> u64 {
        self.max_size.unwrap_or(DEFAULT_MAX_SIZE).as_u64()
    }
}
