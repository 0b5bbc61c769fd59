//! What the rules have made of a stream so far, for `oclvisualize` to draw.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use flowsentry_rules::event::{LineCount, Position, Track};
use flowsentry_rules::{Decision, Drawing, Effect, Name, Rejected, Rules};
use serde::Serialize;

/// An event stays on the picture for long enough to be read.
const RECENT: Duration = Duration::from_secs(3);
const MAX_RECENT_EVENTS: usize = 6;

#[derive(Clone)]
pub struct Scene {
    pub position: Position,
    /// With the ids that events have.
    pub tracks: Vec<Track>,
    pub(crate) drawing: Arc<Drawing>,
    pub(crate) counts: Counts,
    pub(crate) rejected: Vec<Rejected>,
    /// Events in words with their times, the newest first.
    recent: VecDeque<(Duration, String)>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Counts {
    /// Since the stream began.
    pub lines: BTreeMap<Name, LineCount>,
    /// What is inside now.
    pub zones: BTreeMap<Name, usize>,
}

impl Scene {
    pub fn new(rules: &Rules) -> Self {
        let lines = rules.drawing().lines.keys();
        Self {
            position: Position::default(),
            tracks: Vec::new(),
            drawing: Arc::new(rules.drawing().clone()),
            counts: Counts {
                lines: lines
                    .map(|name| (name.clone(), LineCount::default()))
                    .collect(),
                zones: BTreeMap::new(),
            },
            rejected: Vec::new(),
            recent: VecDeque::new(),
        }
    }

    /// Takes over what `rules` have just decided.
    pub fn update(
        &mut self,
        rules: &Rules,
        at: Position,
        decisions: &[Decision],
        rejected: Vec<Rejected>,
    ) {
        (self.position, self.tracks, self.rejected) = (at, rules.tracks().collect(), rejected);
        let occupancy = rules.occupancy().map(|(name, count)| (name.clone(), count));
        self.counts.zones = occupancy.collect();
        for decision @ Decision { details, .. } in decisions {
            if let Some((line, direction)) = details.line.as_deref().zip(details.direction)
                && let Some(count) = self.counts.lines.get_mut(line)
                && decision.effect >= Effect::CountOnly
            {
                count.add(direction);
            }
            if decision.effect == Effect::Sent {
                self.recent.push_front((at.time, in_words(decision)));
            }
        }
        self.recent.truncate(MAX_RECENT_EVENTS);
    }

    pub(crate) fn recent_events(&self) -> impl Iterator<Item = &str> {
        let is_recent = |(then, _): &&(Duration, String)| *then + RECENT >= self.position.time;
        self.recent.iter().filter(is_recent).map(|it| &*it.1)
    }
}

fn in_words(Decision { kind, details, .. }: &Decision) -> String {
    let track = details.track.map(|track| format!("#{}", track.id));
    let words = [&track, &details.line, &details.zone, &details.reason];
    (words.into_iter().flatten()).fold(kind.as_str().to_owned(), |text, word| text + " " + word)
}
