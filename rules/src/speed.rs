//! A track's position and speed on the ground.

use std::collections::VecDeque;
use std::time::Duration;

use glam::Vec2;

use crate::drawing::Homography;
use crate::event::{Track, TrackState};
use crate::geometry::is_on_border;

/// Speed is fitted to the positions of this long: two steps of a walker, so the gait evens out.
const WINDOW: Duration = Duration::from_secs(1);
/// Over less, the jitter of a box outweighs its travel, and the tracker's velocity is better.
const MIN_SPAN: Duration = Duration::from_millis(400);
/// Seconds over which that velocity is followed, to see how far it leads on the ground.
const VELOCITY_STEP: f32 = 0.01;
const KMH_PER_METRE_A_SECOND: f32 = 3.6;

#[derive(Default)]
pub(crate) struct Speedometer {
    /// Where the whole body was seen, oldest first.
    positions: VecDeque<(Duration, Vec2)>,
}

impl Speedometer {
    /// Fills in the track's `ground` and `speed_kmh`, unless it is above the horizon.
    pub(crate) fn measure(&mut self, track: &mut Track, time: Duration, ground: &Homography) {
        let [left, top, width, height] = track.bounds;
        let foot = Vec2::new(left + width / 2.0, top + height);
        let Some(position) = ground.locate(foot) else {
            return;
        };
        // A box that the border cuts off does not move as its body does.
        let is_cut_off = [left, left + width]
            .into_iter()
            .any(|x| is_on_border((x, foot.y)));
        (self.positions).retain(|(seen, _)| time.saturating_sub(*seen) <= WINDOW);
        if track.state != TrackState::Occluded && !is_cut_off {
            self.positions.push_back((time, position));
        }
        let velocity = match track.state {
            TrackState::Stationary => Some(Vec2::ZERO),
            TrackState::Moving | TrackState::Occluded => self.fitted_velocity().or_else(|| {
                let ahead = ground.locate(foot + Vec2::from(track.velocity) * VELOCITY_STEP)?;
                Some((ahead - position) / VELOCITY_STEP)
            }),
        };
        track.ground = Some(((position * 100.0).round() / 100.0 + 0.0).to_array());
        track.speed_kmh = velocity
            .map(|velocity| (velocity.length() * KMH_PER_METRE_A_SECOND * 10.0).round() / 10.0);
    }

    /// Metres a second, by least squares.
    fn fitted_velocity(&self) -> Option<Vec2> {
        let (&(start, origin), &(end, _)) = (self.positions.front()?, self.positions.back()?);
        if end.saturating_sub(start) < MIN_SPAN {
            return None;
        }
        let samples = (self.positions.iter())
            .map(|&(time, position)| (time.saturating_sub(start).as_secs_f32(), position - origin));
        let mean = samples.clone().map(|(time, _)| time).sum::<f32>() / samples.len() as f32;
        let variance: f32 = samples.clone().map(|(time, _)| (time - mean).powi(2)).sum();
        let covariance: Vec2 = samples.map(|(time, offset)| (time - mean) * offset).sum();
        Some(covariance / variance)
    }
}
