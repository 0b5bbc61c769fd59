//! From the metas on a frame to what the rules take.

use flowsentry_kernels::Size;
use flowsentry_rules::event::{Label, Track, TrackState};
use flowsentry_rules::{Decision, DepthMap, Moment, Observation, Point, Rejected, Rules};
use gst::glib::BoolError;

use crate::failure::Result;
use crate::meta::camera;
use crate::meta::candidates::{self, CandidatesMeta};
use crate::meta::disparity::DisparityMeta;
use crate::meta::tracks::{self, TracksMeta};

/// Obstacles are looked for in about this many columns, which keep a pole of 5 cm at 4 m.
const DEPTH_COLUMNS: usize = 192;

/// Takes one frame through the rules.
pub fn decide(
    rules: &mut Rules,
    buffer: &gst::BufferRef,
    now: Moment,
) -> Result<Vec<Decision>, BoolError> {
    let tamper = camera::tamper(buffer).and_then(|reason| rules.tamper(&reason));
    let mut decisions = Vec::from_iter(tamper);
    let observations = TracksMeta::get(buffer)?.map_or(Vec::new(), |meta| observations(&meta));
    decisions.extend(rules.update(now, &observations));
    if rules.drawing().obstacle_zones().next().is_some() {
        decisions.extend(rules.update_obstacles(now, depth_map(buffer)?.as_ref()));
    }
    Ok(decisions)
}

/// What got no track from `oclmotion`, if that reports it, or has broken a limit of the rules.
pub fn rejected(rules: &Rules, buffer: &gst::BufferRef) -> Result<Vec<Rejected>, BoolError> {
    Ok([&without_track(buffer)?, rules.rejected()].concat())
}

/// Whether something moves that has a track, or may be about to get one.
pub fn has_movement(buffer: &gst::BufferRef) -> Result<bool, BoolError> {
    let tracks = TracksMeta::get(buffer)?.map_or(Vec::new(), |meta| meta.tracks);
    let moves = |track: &tracks::Track| track.state() != tracks::TrackState::Stationary;
    let is_new = |found: &Rejected| found.reason == candidates::NEW;
    Ok(tracks.iter().any(moves) || without_track(buffer)?.iter().any(is_new))
}

pub(crate) fn without_track(buffer: &gst::BufferRef) -> Result<Vec<Rejected>> {
    let Some(CandidatesMeta { frame, candidates }) = CandidatesMeta::get(buffer)? else {
        return Ok(Vec::new());
    };
    let rejected = candidates.iter().map(|found| Rejected {
        bounds: fractions(found.bounds_px, frame),
        reason: found.reason(),
    });
    Ok(rejected.collect())
}

/// An application may attach tracks of its own. Those whose box is no number are left out.
pub(crate) fn observations(meta: &TracksMeta) -> Vec<Observation> {
    let all = meta.tracks.iter().map(|it| observation(it, meta.frame));
    let is_sound = |Observation { track, .. }: &Observation| {
        let mut numbers = track
            .bounds
            .iter()
            .chain(&track.velocity)
            .chain([&track.age]);
        numbers.all(|number| number.is_finite())
    };
    all.filter(is_sound).collect()
}

fn observation(track: &tracks::Track, frame: Size) -> Observation {
    // A short record has no origin, and must not seem to have come from the picture's corner.
    let origin = match track.origin_height > 0.0 {
        true => [track.origin_x, track.origin_y, 0.0, track.origin_height],
        false => [
            track.x + track.width / 2.0,
            track.y + track.height,
            0.0,
            track.height,
        ],
    };
    let [x, y, _, origin_height] = fractions(origin, frame);
    let track = Track {
        id: track.id.into(),
        bounds: fractions([track.x, track.y, track.width, track.height], frame),
        velocity: fractions([track.vx, track.vy], frame),
        age: rounded(track.age, 1e2),
        distance: (track.distance.is_finite()).then(|| rounded(track.distance, 1e2)),
        state: match track.state() {
            tracks::TrackState::Moving => TrackState::Moving,
            tracks::TrackState::Stationary => TrackState::Stationary,
            tracks::TrackState::Occluded => TrackState::Occluded,
        },
        label: track.label().map(Label::new),
        score: track.score().map(|score| rounded(score, 1e2)),
        ..Track::default()
    };
    Observation {
        track,
        origin: Point(x, y),
        origin_height,
    }
}

/// None for a frame that had no partner.
fn depth_map(buffer: &gst::BufferRef) -> Result<Option<DepthMap>> {
    let Some(
        meta @ DisparityMeta {
            size,
            scale: Some(scale),
            ..
        },
    ) = DisparityMeta::get(buffer)?
    else {
        return Ok(None);
    };
    let disparities = meta.values()?;
    let (width, step) = (size.width, size.width.div_ceil(DEPTH_COLUMNS));
    let samples = disparities
        .chunks(width)
        .step_by(step)
        .flat_map(|row| row.iter().step_by(step));
    // What is known to lie at infinity is no less known for having no depth.
    let depth = |&px: &f32| {
        px.is_finite()
            .then(|| scale.depth_m(px).unwrap_or(f32::INFINITY))
    };
    let focal_px = glam::vec2(scale.focal_length_px as f32, scale.focal_length_y_px as f32);
    Ok(Some(DepthMap {
        columns: width.div_ceil(step),
        depths: samples.map(depth).collect(),
        first_ray: -glam::Vec2::from(scale.principal_px.map(|px| px as f32)) / focal_px,
        ray_step: step as f32 / focal_px,
        disparity_px_at_1_m: (scale.focal_length_px * scale.baseline_m) as f32,
    }))
}

/// `pixels` are x and y in turn.
pub(crate) fn fractions<const N: usize>(
    pixels: [f32; N],
    Size { width, height }: Size,
) -> [f32; N] {
    std::array::from_fn(|index| rounded(pixels[index] / [width, height][index % 2] as f32, 1e4))
}

/// Keeps digits that mean nothing, and the sign of zero, out of the payloads.
fn rounded(value: f32, steps_per_unit: f32) -> f32 {
    (value * steps_per_unit).round() / steps_per_unit + 0.0
}
