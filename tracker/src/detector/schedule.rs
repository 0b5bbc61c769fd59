//! When a detector should look, and for how long a new track waits for its answer.

use crate::Rect;
use crate::scene::Scene;
use crate::track::Track;

#[derive(Default)]
pub(crate) struct Schedule {
    /// `None` until a detector has looked: there may be none.
    since_look_s: Option<f32>,
}

impl Schedule {
    pub fn advance(&mut self, step_s: f32, has_looked: bool) {
        self.since_look_s = match has_looked {
            true => Some(0.0),
            false => self.since_look_s.map(|since_s| since_s + step_s),
        };
    }

    /// Whether the next frame is worth a look.
    pub fn wants_look(&self, scene: &Scene, tracks: &[Track]) -> bool {
        self.since_look_s.is_none_or(|since_s| {
            let mut intervals = tracks.iter().filter_map(|track| interval_s(scene, track));
            intervals.any(|interval_s| since_s + scene.step_s >= interval_s)
        })
    }

    /// Lets out the confirmed tracks that have a label, or can wait for none.
    pub fn release(&self, scene: &Scene, tracks: &mut [Track]) {
        let params = scene.params;
        for track in tracks.iter_mut().filter(|track| track.id.is_some()) {
            let Some(waited_s) = track.withheld_s else {
                continue;
            };
            let inside = |rect: Rect| rect.share_in(scene.grid.picture);
            let later = track.rect().moved(track.velocity() * params.label_wait_s);
            let waits = self.since_look_s.is_some()
                && !track.recognition.is_confident(params)
                && !track.recognition.is_missing()
                && waited_s + scene.step_s <= params.label_wait_s
                && track.unseen_s == 0.0
                && inside(later) >= params.inside_share.min(inside(track.rect()));
            track.withheld_s = waits.then_some(waited_s + scene.step_s);
            if !waits {
                // One that is lost while it waits must still be seen once.
                track.unseen_s = 0.0;
            }
        }
    }
}

/// The time between the looks that a track needs, if it needs any.
fn interval_s(scene: &Scene, track: &Track) -> Option<f32> {
    let (params, recognition) = (scene.params, &track.recognition);
    let (is_led, is_confirmed) = (track.is_detector_led(params), track.id.is_some());
    let is_hidden = is_led && is_confirmed && track.unseen_s > 0.0;
    // Near the camera, people hide each other for long, and their foreground tells little.
    let is_in_near_crowd = track.in_crowd && scene.flow_trust(track.rect()) >= 1.0;
    let is_new = !is_confirmed
        && recognition.misses == 0
        && if is_led {
            track.age_s < params.slow_look_s
        } else {
            track.score > params.likely_score
        };
    let is_moving = is_confirmed
        && track.rest.stationary_box().is_none()
        && (is_led || !recognition.is_missing());
    if is_confirmed && track.withheld_s.is_some() {
        Some(0.0)
    } else if recognition.unchecked_s == 0.0 && !is_hidden {
        None
    } else if is_new || is_moving && is_in_near_crowd {
        Some(params.glimpse_s)
    } else if is_moving || is_hidden {
        Some(params.look_s)
    } else {
        Some(params.slow_look_s)
    }
}
