//! How far each track is from a calibrated stereo camera.

use flowsentry_kernels::Size;

use crate::failure::Result;
use crate::meta::disparity::DisparityMeta;
use crate::meta::tracks::Track;

/// Disparities sampled along each side of a box.
const SAMPLES: usize = 12;

/// Sets each track's distance from the median disparity in the middle half of its box, where the
/// object is and the background is not.
pub(super) fn measure(buffer: &gst::BufferRef, frame: Size, tracks: &mut [Track]) -> Result<()> {
    let Some(meta) = DisparityMeta::get(buffer)? else {
        return Ok(());
    };
    let Some(scale) = meta.scale.filter(|_| !tracks.is_empty()) else {
        return Ok(());
    };
    let (disparities, map) = (meta.data.map_readable()?, meta.size);
    // The video may have been scaled since the disparity was found.
    let samples = |start: f32, length: f32, frame_side: usize, map_side: usize| {
        (0..SAMPLES).map(move |sample| {
            let at = start + length * (0.25 + 0.5 * (sample as f32 + 0.5) / SAMPLES as f32);
            ((at / frame_side as f32 * map_side as f32) as usize).min(map_side - 1)
        })
    };
    for track in tracks {
        let columns = samples(track.x, track.width, frame.width, map.width);
        let mut known: Vec<f32> = samples(track.y, track.height, frame.height, map.height)
            .flat_map(|y| columns.clone().map(move |x| y * map.width + x))
            .map(|at| bytemuck::pod_read_unaligned(&disparities[4 * at..][..4]))
            .filter(|disparity: &f32| disparity.is_finite())
            .collect();
        known.sort_by(f32::total_cmp);
        let median = known.get(known.len() / 2);
        let depth = median.and_then(|&disparity| scale.depth_m(disparity));
        track.distance = depth.unwrap_or(f32::NAN);
    }
    Ok(())
}
