//! What the broker has been told. It is kept across restarts, so that what is gone can be cleared.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::config::Camera;
use crate::history::Millis;

/// Stored as JSON in the event log, so its fields are part of that one's format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memo {
    /// By name.
    pub(super) cameras: BTreeMap<String, Announced>,
    /// Retained topics that the broker has yet to clear.
    pub(super) erasures: BTreeSet<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Announced {
    pub(super) layout: Layout,
    /// What Home Assistant has yet to be told to remove.
    pub(super) retired: Layout,
    /// The vouched time of the snapshot that the broker may still have.
    #[serde(default)]
    pub(super) pictured: Option<Millis>,
}

/// All that a node retains under its present settings. It is stored like [`Memo`].
#[derive(Serialize, Deserialize)]
pub(super) struct Retained {
    pub(super) broker: String,
    pub(super) node: String,
    pub(super) topics: BTreeSet<String>,
}

/// The names of a camera's lines, zones and labels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Layout {
    pub(super) lines: BTreeSet<String>,
    pub(super) zones: BTreeSet<String>,
    pub(super) labels: BTreeSet<String>,
}

impl Layout {
    pub(super) fn of(camera: &Camera) -> Self {
        Self {
            lines: camera.lines.keys().map(ToString::to_string).collect(),
            zones: camera.zones.keys().map(ToString::to_string).collect(),
            labels: camera.known_labels().into_iter().collect(),
        }
    }

    pub(super) fn with(&self, other: &Self) -> Self {
        Self {
            lines: &self.lines | &other.lines,
            zones: &self.zones | &other.zones,
            labels: &self.labels | &other.labels,
        }
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        Self {
            lines: &self.lines - &other.lines,
            zones: &self.zones - &other.zones,
            labels: &self.labels - &other.labels,
        }
    }
}
