//! Which clips go: by age, by their size together, and to keep room for the event log. No I/O.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Clips;
use crate::event::Rfc3339;
use crate::history::{Millis, StoredClip, duration_millis, system_time};
use crate::rules::Id;

/// Stored as JSON in the event log, to go on applying once `[clips]` has left the config.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Limits {
    pub(super) keep: Duration,
    pub(super) max_bytes: u64,
}

impl Limits {
    pub(super) fn of(settings: &Clips) -> Self {
        let (keep, max_bytes) = (settings.keep(), settings.max_bytes());
        Self { keep, max_bytes }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::of(&Clips::default())
    }
}

/// What cost a camera its oldest clip.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "ClipLimit")]
pub(crate) enum Limit {
    Keep,
    MaxSize,
    /// The room that is left on it.
    Disk,
}

/// How far back a camera's clips go.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Reach {
    #[serde(with = "Rfc3339")]
    pub(crate) since: SystemTime,
    pub(crate) count: usize,
    pub(crate) bytes: u64,
    /// `null` until one has been deleted since the start.
    pub(crate) limited_by: Option<Limit>,
}

/// One camera's clips.
#[derive(Default)]
pub(super) struct Shelf {
    /// Those that may be deleted, oldest first.
    complete: VecDeque<StoredClip>,
    /// Also of those that still grow.
    bytes: u64,
    pub(super) limited_by: Option<Limit>,
}

impl Shelf {
    pub(super) fn reach(&self) -> Option<Reach> {
        Some(Reach {
            since: system_time(self.complete.front()?.time),
            count: self.complete.len(),
            bytes: self.bytes,
            limited_by: self.limited_by,
        })
    }
}

/// Calls `delete` for each clip that is to go, and returns what is left. `growing` has the bytes of
/// the clips that are being written, `missing_bytes` is how much more of the disk must be free, and
/// `now` is the vouched time.
pub(super) fn sweep(
    (mut complete, growing): (Vec<StoredClip>, Vec<(Id, u64)>),
    limits: Limits,
    (now, missing_bytes): (Millis, u64),
    mut delete: impl FnMut(&StoredClip) -> bool,
) -> BTreeMap<Id, Shelf> {
    let (mut shelves, mut freed) = (BTreeMap::<Id, Shelf>::new(), 0);
    complete.sort_by_key(|clip| (clip.vouched, clip.time));
    for clip in complete {
        let shelf = shelves.entry(clip.camera.clone()).or_default();
        let bytes = clip.bytes.unwrap_or(0);
        if now - clip.vouched > duration_millis(limits.keep) && delete(&clip) {
            (shelf.limited_by, freed) = (Some(Limit::Keep), freed + bytes);
        } else {
            shelf.bytes += bytes;
            shelf.complete.push_back(clip);
        }
    }
    for (camera, bytes) in growing {
        shelves.entry(camera).or_default().bytes += bytes;
    }
    let mut total: u64 = shelves.values().map(|shelf| shelf.bytes).sum();
    while total > limits.max_bytes || freed < missing_bytes {
        // From the camera that holds most, so that a busy one cannot push out a quiet one's.
        let candidates = shelves.values_mut().filter(|it| !it.complete.is_empty());
        let Some(shelf) = candidates.max_by_key(|shelf| shelf.bytes) else {
            break;
        };
        // One that cannot be deleted must not keep all the others.
        if let Some(clip) = shelf.complete.pop_front().filter(&mut delete) {
            shelf.limited_by = Some(match total > limits.max_bytes {
                true => Limit::MaxSize,
                false => Limit::Disk,
            });
            let bytes = clip.bytes.unwrap_or(0);
            (shelf.bytes, total, freed) = (shelf.bytes - bytes, total - bytes, freed + bytes);
        }
    }
    shelves
}
