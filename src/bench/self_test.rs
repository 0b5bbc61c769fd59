//! Runs each algorithm on a scene whose truth is exact, to catch a driver that computes wrongly.

use anyhow::Context;
use flowsentry_kernels::Size;
use gstoclvision::meta::tracks::TracksMeta;
use serde::Serialize;

use super::cases::Case;
use super::rig::Rig;
use super::scene::{Action, SLIDE_PX, Scene};

const SIZE: Size = Size {
    width: 320,
    height: 240,
};
/// A vector or a disparity that is further off than this is wrong.
const MAX_ERROR_PX: f32 = 1.0;
/// An interpolated pixel that is further off than this is wrong. The scene's noise is 3.
const MAX_ERROR_LEVELS: u8 = 10;
/// What slides into the picture has no match, so the border may be wrong.
const MAX_WRONG_SHARE: f64 = 0.15;
/// Movers that have just turned round or overlap may be without a track of their own.
const MAX_UNTRACKED_SHARE: f64 = 0.34;
/// Until the detector knows the scene and has confirmed the tracks.
const CAMERA_FRAMES: usize = 40;

#[derive(Serialize)]
pub(super) struct Verdict {
    pub name: &'static str,
    pub passed: bool,
    /// Of the vectors, disparities, pixels or objects.
    pub wrong_share: Option<f64>,
    pub limit: f64,
    pub error: Option<String>,
}

pub(super) fn run(case: &Case, device: &str) -> Verdict {
    let (wrong, limit) = match case.is_camera() {
        true => (wrong_tracks(case, device), MAX_UNTRACKED_SHARE),
        false => (wrong_values(case, device), MAX_WRONG_SHARE),
    };
    Verdict {
        name: case.name,
        passed: wrong.as_ref().is_ok_and(|wrong| *wrong <= limit),
        limit,
        error: wrong.as_ref().err().map(|error| format!("{error:#}")),
        wrong_share: wrong.ok(),
    }
}

fn results(case: &Case, device: &str, frames: usize) -> anyhow::Result<Vec<gst::Buffer>> {
    let mut rig = Rig::new(case, Scene::new(case.size, case.action), device, true)?;
    rig.play(frames)?;
    Ok(rig.results)
}

fn wrong_values(case: &Case, device: &str) -> anyhow::Result<f64> {
    let case = Case {
        size: SIZE,
        action: Action::Sliding,
        ..case.clone()
    };
    let results = results(&case, device, 3)?;
    let last = results.last().context("there is no result")?;
    let motion = SLIDE_PX.map(|step| -(step as f32));
    let is_right = |found: &[f32], truth: &[f32]| {
        (found.iter().zip(truth)).all(|(found, truth)| (found - truth).abs() <= MAX_ERROR_PX)
    };
    Ok(match case.name {
        "interpolate" => wrong_pixels(&results)?,
        "points" => {
            let (fields, values) = meta_values(last, "GstOclPointsMeta")?;
            let record = (fields.get::<i32>("record-size")? as usize / size_of::<f32>()).max(5);
            // The motion follows the id and the position.
            wrong_share(
                values
                    .chunks_exact(record)
                    .map(|point| is_right(&point[3..], &motion)),
            )
        }
        _ if case.is_stereo() => {
            let truth = [Scene::ground_disparity(SIZE) as f32];
            let (_, values) = meta_values(last, "GstOclDisparityMeta")?;
            wrong_share(values.chunks(1).map(|found| is_right(found, &truth)))
        }
        _ => {
            let (_, values) = meta_values(last, "GstOclFlowMeta")?;
            wrong_share(values.chunks(2).map(|found| is_right(found, &motion)))
        }
    })
}

fn meta_values(result: &gst::Buffer, name: &str) -> anyhow::Result<(gst::Structure, Vec<f32>)> {
    let fields = gst::meta::CustomMeta::from_buffer(result, name)?
        .structure()
        .to_owned();
    let values = bytemuck::pod_collect_to_vec(&fields.get::<gst::Buffer>("data")?.map_readable()?);
    Ok((fields, values))
}

/// The second result is a new frame, which must be the first moved by half a step.
fn wrong_pixels(results: &[gst::Buffer]) -> anyhow::Result<f64> {
    let [first, between, ..] = results else {
        anyhow::bail!("there is no new frame");
    };
    let (first, between) = (first.map_readable()?, between.map_readable()?);
    let shift = SLIDE_PX[1] / 2 * SIZE.width + SLIDE_PX[0] / 2;
    let pairs = first
        .iter()
        .take(SIZE.area())
        .skip(shift)
        .zip(between.iter());
    Ok(wrong_share(pairs.map(|(truth, found)| {
        truth.abs_diff(*found) <= MAX_ERROR_LEVELS
    })))
}

/// Movers without a track, and tracks without a mover.
fn wrong_tracks(case: &Case, device: &str) -> anyhow::Result<f64> {
    let results = results(case, device, CAMERA_FRAMES)?;
    let meta = TracksMeta::get(results.last().context("there is no result")?)?;
    let tracks = meta.context("there are no tracks")?.tracks;
    let tracks = Vec::from_iter(
        tracks
            .iter()
            .map(|track| [track.x, track.y, track.width, track.height]),
    );
    let movers = Scene::new(case.size, case.action).movers(CAMERA_FRAMES - 1, 0);
    let movers = Vec::from_iter(movers.map(|mover| mover.map(|pixels| pixels as f32)));
    let overlaps = |one: &[f32; 4], others: &[[f32; 4]]| {
        let meets = |other: &[f32; 4], axis: usize| {
            one[axis] < other[axis] + other[axis + 2] && other[axis] < one[axis] + one[axis + 2]
        };
        others
            .iter()
            .any(|other| meets(other, 0) && meets(other, 1))
    };
    Ok(match movers.is_empty() {
        true => f64::from(u8::from(!tracks.is_empty())),
        false => wrong_share(movers.iter().map(|mover| overlaps(mover, &tracks))).max(wrong_share(
            tracks.iter().map(|track| overlaps(track, &movers)),
        )),
    })
}

/// Having no value at all is wholly wrong.
fn wrong_share(verdicts: impl Iterator<Item = bool>) -> f64 {
    let (right, all) = verdicts.fold((0, 0), |(right, all), is_right| {
        (right + u32::from(is_right), all + 1)
    });
    1.0 - f64::from(right) / f64::from(u32::max(all, 1))
}

#[cfg(test)]
mod tests {
    use super::super::cases;
    use super::*;

    #[test]
    fn a_wrong_result_fails() {
        crate::pipeline::init().unwrap();
        let mut case = cases::select(&["stereo-fast".to_owned()], SIZE, None).remove(0);
        case.elements += " min-disparity=16";
        let verdict = run(&case, "auto");
        assert!(
            !verdict.passed && verdict.wrong_share > Some(0.9),
            "{:?}",
            verdict.error
        );
    }
}
