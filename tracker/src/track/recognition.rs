//! What a detector has said about one track.

use std::collections::BTreeMap;

use glam::Vec2;

use crate::scene::Scene;
use crate::stats::smoothing;
use crate::{Label, Params, Rect};

/// Bounds the votes of a detector that makes up a label for every box.
const MAX_LABELS: usize = 16;

/// The label of those who are never part of the scene, however long they stand.
const PERSON: &str = "person";

#[derive(Clone, Debug, Default)]
pub(crate) struct Recognition {
    /// For each label, the sum of its boxes' scores and their number.
    votes: BTreeMap<String, (f32, f32)>,
    /// The same sum over all labels.
    confidence: f32,
    /// The detector's latest box, a running mean of its boxes, and the flow over the same time.
    boxes: Option<[Rect; 2]>,
    carried: Vec2,
    /// Whether the object is known to have moved, which a parked car has not.
    pub has_moved: bool,
    /// Whether the background showed in its latest box.
    pub is_background: bool,
    /// The looks in a row that have not found it.
    pub misses: u32,
    /// For how long the picture under it has changed since the latest look, and since its latest
    /// box. What a look has found holds for as long as nothing changes.
    pub unchecked_s: f32,
    pub undetected_s: f32,
}

impl Recognition {
    /// Takes in a box of the detector's.
    pub fn record(&mut self, scene: &Scene, rect: Rect, score: f32, label: Option<&str>) {
        let params = scene.params;
        (self.misses, self.undetected_s) = (0, 0.0);
        if score < scene.settings.min_score {
            return;
        }
        // Boxes jitter with no flow, and a passer-by's flow does not move the box behind.
        let earlier = self.boxes.map_or(rect, |[_, earlier]| earlier);
        let (heading, travel) = earlier.shift_to(rect).normalize_and_length();
        let flow = self.carried.dot(heading) / params.shown_flow;
        self.has_moved |= travel.min(flow) > params.jitter_px + params.resting_reach * rect.side();
        self.boxes = Some([rect, earlier]);
        self.confidence += score;
        if let Some(label) = label
            && (self.votes.len() < MAX_LABELS || self.votes.contains_key(label))
        {
            let (sum, count) = self.votes.entry(label.to_owned()).or_default();
            (*sum, *count) = (*sum + score, *count + 1.0);
        }
    }

    /// Takes in a frame's flow, in pixels a second.
    pub fn carry(&mut self, scene: &Scene, flow: Vec2) {
        if let Some([latest, earlier]) = &mut self.boxes {
            let rate = smoothing(scene.step_s, scene.params.background_s);
            earlier.min = earlier.min.lerp(latest.min, rate);
            earlier.max = earlier.max.lerp(latest.max, rate);
            self.carried = self.carried * (1.0 - rate) + flow * scene.step_s;
        }
    }

    /// One miss is common. Two in a row mean that the detector does not see it.
    pub fn is_missing(&self) -> bool {
        self.misses > 1
    }

    pub fn is_detected(&self) -> bool {
        self.boxes.is_some()
    }

    /// Whether the boxes so far are more than a mistake.
    pub fn is_confident(&self, params: &Params) -> bool {
        self.confidence >= params.label_evidence
    }

    /// The label with the most votes, once they are enough.
    pub fn label(&self, params: &Params) -> Option<(&str, f32)> {
        let (name, &(sum, count)) = self.votes.iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        (sum >= params.label_evidence).then_some((name, sum / count))
    }

    pub fn is_person(&self, params: &Params) -> bool {
        self.label(params)
            .is_some_and(|(label, _)| label.eq_ignore_ascii_case(PERSON))
    }

    pub fn report(&self, params: &Params) -> Option<Label> {
        let (name, score) = self.label(params)?;
        let name = name.to_owned();
        Some(Label { name, score })
    }
}
