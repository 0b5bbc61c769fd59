//! One camera's rules, from frame to frame.

use std::collections::BTreeMap;
use std::time::Duration;

use uuid::Uuid;

use crate::alerts::AlertFilter;
use crate::drawing::Homography;
use crate::event::{Event, Kind, Track, TrackState};
use crate::obstacle::Obstacles;
use crate::progress::{Context, TrackProgress};
use crate::visit::{DEFAULT_GAP, Scene, Visits};
use crate::{
    Decision, DepthMap, Drawing, Effect, Limits, Moment, Name, Observation, Recording, Settings,
};

/// Motion lasts this long after the last track, so that one visit does not flicker.
const MOTION_HOLD: Duration = Duration::from_secs(2);

/// Something that moved and raised no alert.
#[derive(Clone, Debug, PartialEq)]
pub struct Rejected {
    /// Left, top, width, height in fractions of the picture.
    pub bounds: [f32; 4],
    pub reason: &'static str,
}

struct Motion {
    /// When there last was a track.
    latest: Duration,
    /// That of its `motion_start`, which its `motion_end` must have too.
    effect: Effect,
}

pub struct Rules {
    limits: Limits,
    recording: Recording,
    alerts: AlertFilter,
    visits: Visits,
    obstacles: Obstacles,
    drawing: Drawing,
    ground: Option<Homography>,
    /// By the tracker's id, which starts again with each stream. Events carry ids of our own.
    tracks: BTreeMap<u64, TrackProgress>,
    last_id: u64,
    /// The stream time of the latest frame.
    time: Duration,
    motion: Option<Motion>,
    rejected: Vec<Rejected>,
    /// The tracker's ids of `rejected`.
    rejected_ids: Vec<u64>,
}

impl Rules {
    pub fn new(settings: Settings, drawing: Drawing) -> Self {
        let mut rules = Self {
            alerts: AlertFilter::of(&settings),
            visits: Visits::new(settings.visit_gap.unwrap_or(DEFAULT_GAP)),
            obstacles: Obstacles::default(),
            limits: settings.limits,
            recording: settings.recording,
            drawing: Drawing::default(),
            ground: None,
            tracks: BTreeMap::new(),
            last_id: 0,
            time: Duration::ZERO,
            motion: None,
            rejected: Vec::new(),
            rejected_ids: Vec::new(),
        };
        rules.redraw(drawing);
        rules
    }

    /// Numbers new tracks from above `last_id`, so that a restart repeats none.
    pub fn continue_ids_after(&mut self, last_id: u64) {
        self.last_id = self.last_id.max(last_id);
    }

    /// Takes all that the tracker follows in one frame.
    pub fn update(&mut self, now: Moment, observations: &[Observation]) -> Vec<Decision> {
        let mut decisions = Vec::new();
        let interval = now
            .time
            .checked_sub(std::mem::replace(&mut self.time, now.time));
        let is_gone = |id: &u64| observations.iter().all(|seen| seen.track.id != *id);
        for (_, progress) in self.tracks.extract_if(.., |id, _| is_gone(id)) {
            progress.end(self.time, &mut decisions);
        }
        self.rejected.clear();
        let rejected_before = std::mem::take(&mut self.rejected_ids);
        let mut context = Context {
            now,
            interval: interval.filter(|it| !it.is_zero()),
            drawing: &self.drawing,
            ground: self.ground.as_ref(),
            alerts: &mut self.alerts,
            decisions: &mut decisions,
        };
        for seen @ Observation { track, .. } in observations {
            let was_rejected = rejected_before.contains(&track.id);
            if let Some(progress) = self.tracks.get_mut(&track.id) {
                progress.advance(track, &mut context);
            } else if track.state == TrackState::Occluded {
                // A prediction meets no limit, and breaks none.
                self.rejected_ids.extend(was_rejected.then_some(track.id));
            } else if let Some(reason) = self.limits.violation(track, now.aspect) {
                let bounds = track.bounds;
                self.rejected.push(Rejected { bounds, reason });
                self.rejected_ids.push(track.id);
            } else {
                self.motion
                    .get_or_insert_with(|| Motion::start(&mut context));
                self.last_id += 1;
                // What it crossed while it broke a limit does not count.
                let progress =
                    TrackProgress::start(self.last_id, seen, !was_rejected, &mut context);
                self.tracks.insert(track.id, progress);
            }
        }
        if let Some(motion) = &mut self.motion
            && !self.tracks.is_empty()
        {
            motion.latest = now.time;
        }
        let is_over = |motion: &mut Motion| now.time.saturating_sub(motion.latest) >= MOTION_HOLD;
        decisions.extend(self.motion.take_if(is_over).map(Motion::end));
        for decision in &mut decisions {
            decision.is_alerting = self.drawing.alerts_on(decision.kind);
        }
        let scene = Scene {
            now,
            tracks: &Vec::from_iter(self.tracks.values().map(|it| (it.track, it.footprint))),
        };
        self.visits.update(&scene, &mut self.alerts, &mut decisions);
        decisions
    }

    /// Takes what a stereo camera sees in one frame, or none if it gave no depth.
    pub fn update_obstacles(&mut self, now: Moment, depth: Option<&DepthMap>) -> Vec<Decision> {
        let mut decisions = Vec::new();
        self.obstacles
            .update(depth, &self.drawing, &mut self.alerts, now, &mut decisions);
        self.visits.tag(&mut decisions);
        decisions
    }

    /// The camera was covered or turned. Nothing holds that back, but one that looks out for
    /// obstacles is meant to move.
    pub fn tamper(&self, reason: &str) -> Option<Decision> {
        if reason == "turned" && self.drawing.obstacle_zones().next().is_some() {
            return None;
        }
        let mut tamper = Decision::because(Kind::Tamper, reason);
        self.visits.tag(std::slice::from_mut(&mut tamper));
        Some(tamper)
    }

    /// Whether the event is to be in a clip.
    pub fn records(&self, event: &Event) -> bool {
        self.recording.includes(event, &self.drawing)
    }

    /// The open visit, if a clip is to last as long as it does.
    pub fn recorded_visit(&self) -> Option<Uuid> {
        self.visit().filter(|_| self.recording.follows_visits())
    }

    /// The visit that is open.
    pub fn visit(&self) -> Option<Uuid> {
        self.visits.open_id()
    }

    /// That visit's object, if the latest frame shows it better than any before.
    pub fn best_view(&self) -> Option<Track> {
        self.visits.best_view()
    }

    /// Gives every open start its end.
    pub fn close(&mut self) -> Vec<Decision> {
        let mut decisions = Vec::new();
        for progress in std::mem::take(&mut self.tracks).into_values() {
            progress.end(self.time, &mut decisions);
        }
        decisions.extend(self.motion.take().map(Motion::end));
        self.obstacles
            .keep_only(&Drawing::default(), &mut decisions);
        self.visits.close(&mut decisions);
        self.rejected.clear();
        self.rejected_ids.clear();
        decisions
    }

    /// Swaps the lines, zones and ground under running tracks.
    pub fn redraw(&mut self, drawing: Drawing) -> Vec<Decision> {
        let mut decisions = Vec::new();
        for progress in self.tracks.values_mut() {
            progress.redraw(&self.drawing, &drawing, self.time, &mut decisions);
        }
        self.obstacles.keep_only(&drawing, &mut decisions);
        self.visits.tag(&mut decisions);
        // A faulty ground was refused when the drawing was validated.
        self.ground = (drawing.ground.as_ref()).and_then(|ground| ground.homography().ok());
        self.drawing = drawing;
        decisions
    }

    pub fn drawing(&self) -> &Drawing {
        &self.drawing
    }

    pub fn tracks(&self) -> impl Iterator<Item = Track> {
        self.tracks.values().map(|progress| progress.track)
    }

    /// What broke a limit in the latest frame.
    pub fn rejected(&self) -> &[Rejected] {
        &self.rejected
    }

    /// How many tracks stand in each zone, or 1 for an obstacle.
    pub fn occupancy(&self) -> impl Iterator<Item = (&Name, usize)> {
        self.drawing.zone_ids().into_iter().map(|(id, name)| {
            let inside = self.tracks.values().filter(|track| track.is_in(&id));
            (
                name,
                inside.count() + usize::from(self.obstacles.is_in(&id)),
            )
        })
    }
}

impl Motion {
    fn start(context: &mut Context) -> Self {
        let effect = context.alerts.judge(Kind::MotionStart, None, context.now);
        (context.decisions).push(Decision::new(Kind::MotionStart, effect));
        Self {
            latest: context.now.time,
            effect,
        }
    }

    fn end(self) -> Decision {
        Decision::new(Kind::MotionEnd, self.effect)
    }
}
