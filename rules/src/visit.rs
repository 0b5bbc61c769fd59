//! Visits: a camera's alerts that belong together, and the frame that shows their object best.

use std::collections::BTreeMap;
use std::time::Duration;

use uuid::Uuid;

use crate::alerts::AlertFilter;
use crate::event::{Details, Kind, Label, Track, TrackState};
use crate::geometry::boxes_overlap;
use crate::{Decision, Effect, Footprint, Moment};

/// Bridges a walk behind a pillar, or one caller's leaving and the next one's coming.
pub(crate) const DEFAULT_GAP: Duration = Duration::from_secs(10);
/// A caller waits this long at a door, so what may be a person has come to rest only after that.
const LONGEST_WAIT: Duration = Duration::from_mins(1);
/// A scene that never rests still gives clips of a size that a phone can play.
pub const MAX_VISIT: Duration = Duration::from_mins(5);
/// The `reason` of a `visit_start` that has no alert of its own.
const CONTINUED: &str = "continued";
/// What a view is worth beside a whole one of its size. One that the border cuts off wins only over
/// a speck, at a quarter of its height.
const CUT_OFF_WORTH: f32 = 1.0 / 16.0;
const OVERLAPPED_WORTH: f32 = 0.5;
/// A box in which nothing is seen is only better than no picture.
const PREDICTED_WORTH: f32 = 1e-3;
/// A box is smoothed, so it trails a moving object by about this many seconds, and is off by
/// this fraction of the picture.
const BOX_LAG_S: f32 = 0.2;
const BOX_ERROR: f32 = 0.02;
/// A view must be better by this factor, since each new best costs the daemon a copy of its frame.
const LEAST_GAIN: f32 = 1.05;

pub(crate) struct Visits {
    gap: Duration,
    open: Option<Visit>,
    /// The present tracks that have been in a visit, each with when it last moved or alerted.
    visitors: BTreeMap<u64, Duration>,
    /// The object, if the latest frame is the open visit's best so far.
    best_view: Option<Track>,
}

struct Visit {
    id: Uuid,
    start: Duration,
    /// Of its latest alert, or the latest at which one of its objects had neither left nor come to rest.
    last_active: Duration,
    /// Whether subscribers know of it.
    effect: Effect,
    labels: Vec<Label>,
    lines: Vec<String>,
    zones: Vec<String>,
    tracks: Vec<u64>,
    /// Where its objects are, or were when the latest of them was lost.
    boxes: Vec<[f32; 4]>,
    footprint: Option<Footprint>,
    best_worth: f32,
}

/// What the rules have made of one frame.
pub(crate) struct Scene<'a> {
    pub(crate) now: Moment,
    pub(crate) tracks: &'a [(Track, Footprint)],
}

impl Visits {
    pub(crate) fn new(gap: Duration) -> Self {
        Self {
            gap,
            open: None,
            visitors: BTreeMap::new(),
            best_view: None,
        }
    }

    pub(crate) fn open_id(&self) -> Option<Uuid> {
        self.open.as_ref().map(|visit| visit.id)
    }

    pub(crate) fn best_view(&self) -> Option<Track> {
        self.best_view
    }

    /// Puts the visit's own events among a frame's decisions, just before the first alert.
    pub(crate) fn update(
        &mut self,
        scene: &Scene,
        alerts: &mut AlertFilter,
        decisions: &mut Vec<Decision>,
    ) {
        let first_alert = decisions.iter().position(Decision::is_alert);
        let mut rest = decisions.split_off(first_alert.unwrap_or(decisions.len()));
        let active = self.follow_visitors(scene, decisions);
        self.tag(decisions);

        let (now, may_record) = (scene.now.time, alerts.may_record(scene.now));
        let is_active = may_record && !active.is_empty();
        let is_over = |visit: &mut Visit| {
            now.saturating_sub(visit.start) >= MAX_VISIT
                || !is_active && now.saturating_sub(visit.last_active) >= self.gap
        };
        decisions.extend(self.open.take_if(is_over).map(Visit::end));

        let before = self.open.as_ref().map(|it| (it.effect, it.name_count()));
        // Whoever outlasts a visit, or moves on after a rest, is filmed without a further alarm.
        if is_active || first_alert.is_some() {
            let visit = self.open.get_or_insert_with(|| Visit::new(scene.now));
            visit.last_active = now;
            for alert in rest.iter().filter(|it| it.is_alert()) {
                // A cooldown holds for each type, so without its own a visit would be sent for each.
                if alert.effect > visit.effect {
                    visit.effect = alerts.judge(Kind::VisitStart, None, scene.now);
                }
                visit.note_place(&alert.details);
                if let Some(track) = alert.details.track {
                    add(&mut visit.tracks, track.id);
                    self.visitors.insert(track.id, now);
                }
            }
            active.into_iter().for_each(|id| add(&mut visit.tracks, id));
        }
        self.best_view = None;
        if let Some(visit) = &mut self.open {
            if may_record {
                self.best_view = visit.observe(scene.tracks);
            }
            match before.filter(|(effect, _)| *effect == visit.effect) {
                None => {
                    let mut start = visit.event(Kind::VisitStart);
                    start.details.reason = first_alert.is_none().then(|| CONTINUED.to_owned());
                    decisions.push(start);
                }
                Some((_, names)) if names < visit.name_count() => {
                    decisions.push(visit.event(Kind::VisitUpdate));
                }
                Some(_) => {}
            }
        }
        self.tag(&mut rest);
        decisions.append(&mut rest);
    }

    /// Returns those that have neither left nor come to rest.
    fn follow_visitors(&mut self, scene: &Scene, decisions: &[Decision]) -> Vec<u64> {
        let now = scene.now.time;
        // A track that begins on one of the visit's objects is that object found again, or has
        // come out of it. It may be past the line already, and so raise no alert of its own.
        let started = decisions.iter().filter(|it| it.kind == Kind::TrackStart);
        for track in started.filter_map(|start| start.details.track) {
            let mut boxes = self.open.iter().flat_map(|visit| &visit.boxes);
            if boxes.any(|known| boxes_overlap(*known, track.bounds)) {
                self.visitors.insert(track.id, now);
            }
        }
        let mut active = Vec::new();
        self.visitors.retain(|id, moved| {
            let Some((track, _)) = scene.tracks.iter().find(|(track, _)| track.id == *id) else {
                return false;
            };
            if track.state == TrackState::Moving {
                *moved = now;
            }
            let is_parked = track.state == TrackState::Stationary && !track.may_be_person();
            if !is_parked && now.saturating_sub(*moved) < LONGEST_WAIT {
                active.push(*id);
            }
            true
        });
        active
    }

    pub(crate) fn tag(&self, decisions: &mut [Decision]) {
        for decision in decisions {
            decision.details.visit = self.open_id();
        }
    }

    /// Adds the open visit's end to the ends of its tracks.
    pub(crate) fn close(&mut self, decisions: &mut Vec<Decision>) {
        self.tag(decisions);
        decisions.extend(self.open.take().map(Visit::end));
        *self = Self::new(self.gap);
    }
}

impl Visit {
    fn new(now: Moment) -> Self {
        Self {
            id: now.conditions.next_visit,
            start: now.time,
            last_active: now.time,
            effect: Effect::HistoryOnly,
            labels: Vec::new(),
            lines: Vec::new(),
            zones: Vec::new(),
            tracks: Vec::new(),
            boxes: Vec::new(),
            footprint: None,
            best_worth: 0.0,
        }
    }

    /// It only rises, and each rise is worth a `visit_update`.
    fn name_count(&self) -> usize {
        self.labels.len() + self.lines.len() + self.zones.len()
    }

    fn note_place(&mut self, alert: &Details) {
        if let Some(line) = &alert.line {
            add(&mut self.lines, line.clone());
        }
        if let Some(zone) = &alert.zone {
            add(&mut self.zones, zone.clone());
        }
    }

    /// Takes in its objects as this frame shows them. Returns the one whose view is the best yet.
    fn observe(&mut self, tracks: &[(Track, Footprint)]) -> Option<Track> {
        let (mut best, mut boxes) = (None, Vec::new());
        for (track, footprint) in tracks.iter().filter(|it| self.tracks.contains(&it.0.id)) {
            if let Some(label) = track.label {
                add(&mut self.labels, label);
            }
            self.footprint = Some(self.footprint.map_or(*footprint, |it| it.with(*footprint)));
            boxes.push(track.bounds);
            let worth = worth_of_view(track, tracks);
            if worth > self.best_worth * if best.is_some() { 1.0 } else { LEAST_GAIN } {
                (best, self.best_worth) = (Some(*track), worth);
            }
        }
        if !boxes.is_empty() {
            self.boxes = boxes;
        }
        best
    }

    fn event(&self, kind: Kind) -> Decision {
        let duration = self.last_active.saturating_sub(self.start);
        Decision {
            details: Details {
                visit: Some(self.id),
                labels: Some(self.labels.clone()),
                lines: Some(self.lines.clone()),
                zones: Some(self.zones.clone()),
                tracks: Some(self.tracks.clone()),
                duration: Some(duration.as_millis() as f64 / 1e3),
                ..Details::default()
            },
            footprint: self.footprint,
            ..Decision::new(kind, self.effect)
        }
    }

    fn end(self) -> Decision {
        self.event(Kind::VisitEnd)
    }
}

/// Its share of the picture, less where some of the object may be missing or hidden.
fn worth_of_view(track: &Track, all: &[(Track, Footprint)]) -> f32 {
    let is_cut_off = |axis: usize| {
        let (start, lag) = (track.bounds[axis], track.velocity[axis] * BOX_LAG_S);
        let end = start + track.bounds[axis + 2];
        start + lag.min(0.0) < BOX_ERROR || end + lag.max(0.0) > 1.0 - BOX_ERROR
    };
    let mut others = all.iter().filter(|(other, _)| other.id != track.id);
    let share = if track.state == TrackState::Occluded {
        PREDICTED_WORTH
    } else if is_cut_off(0) || is_cut_off(1) {
        CUT_OFF_WORTH
    } else if others.any(|(other, _)| boxes_overlap(other.bounds, track.bounds)) {
        OVERLAPPED_WORTH
    } else {
        1.0
    };
    share * track.bounds[2] * track.bounds[3]
}

/// Keeps the order in which they came.
fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
