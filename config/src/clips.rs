//! The `[clips]` table.

use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;
use strum::VariantArray;

use crate::Invalid;
use flowsentry_rules::Recording;
use flowsentry_rules::event::Kind;
use flowsentry_rules::values::{OptionalDuration, Texts};

const DEFAULT_BEFORE: Duration = Duration::from_secs(5);
const DEFAULT_AFTER: Duration = Duration::from_secs(5);
const DEFAULT_KEEP: Duration = Duration::from_hours(14 * 24);
const DEFAULT_MAX_SIZE: ByteSize = ByteSize::gb(4);
/// This much of each camera's stream is held in memory all the time.
const MAX_BEFORE: Duration = Duration::from_mins(1);
const MAX_AFTER: Duration = Duration::from_mins(10);
const MIN_KEEP: Duration = Duration::from_secs(1);

/// Without this table no clips are recorded.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Clips {
    /// A clip starts at least this long before its first event.
    #[serde(with = "OptionalDuration")]
    before: Option<Duration>,
    /// It ends no sooner than this after its last.
    #[serde(with = "OptionalDuration")]
    after: Option<Duration>,
    /// Older clips are deleted.
    #[serde(with = "OptionalDuration")]
    keep: Option<Duration>,
    /// For all clips, as `4GB`.
    #[serde(deserialize_with = "crate::size")]
    #[schemars(with = "Option<String>")]
    max_size: Option<ByteSize>,
    /// The types of event that get a clip, in place of visits and tampering.
    #[schemars(with = "Option<Texts>")]
    on: Option<Triggers>,
}

/// The types of event that start or lengthen a clip.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Texts")]
struct Triggers(Vec<Kind>);

impl TryFrom<Texts> for Triggers {
    type Error = String;

    fn try_from(texts: Texts) -> Result<Self, String> {
        let allowed = Kind::VARIANTS
            .iter()
            .copied()
            .filter(|kind| kind.is_visible());
        let parse = |name: &String| {
            name.trim()
                .parse()
                .ok()
                .filter(|kind: &Kind| kind.is_visible())
        };
        let kinds: Option<Vec<_>> = texts.0.iter().map(parse).collect();
        (kinds.filter(|kinds| !kinds.is_empty()).map(Self)).ok_or_else(|| {
            let names = Vec::from_iter(allowed.clone().map(Kind::as_str));
            format!("give one or more of {}", names.join(", "))
        })
    }
}

impl Clips {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        for (key, value, most) in [
            ("before", self.before(), MAX_BEFORE),
            ("after", self.after(), MAX_AFTER),
        ] {
            if value > most {
                let most = humantime::format_duration(most);
                return Err(Invalid::new(key, format!("give at most \"{most}\"")));
            }
        }
        let advice = "nothing would be kept; to have no clips, leave [clips] out";
        if self.keep() < MIN_KEEP {
            return Err(Invalid::new("keep", advice));
        }
        if self.max_bytes() == 0 {
            return Err(Invalid::new("max-size", advice));
        }
        Ok(())
    }

    pub fn before(&self) -> Duration {
        self.before.unwrap_or(DEFAULT_BEFORE)
    }

    pub fn after(&self) -> Duration {
        self.after.unwrap_or(DEFAULT_AFTER)
    }

    pub fn keep(&self) -> Duration {
        self.keep.unwrap_or(DEFAULT_KEEP)
    }

    pub fn max_bytes(&self) -> u64 {
        self.max_size.unwrap_or(DEFAULT_MAX_SIZE).as_u64()
    }

    pub(crate) fn recording(&self) -> Recording {
        (self.on.clone()).map_or(Recording::Usual, |Triggers(kinds)| Recording::Only(kinds))
    }
}
