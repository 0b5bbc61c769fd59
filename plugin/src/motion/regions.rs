//! Boxes in GStreamer's own metas: a detector's coming in, and the tracks going out.

use flowsentry_tracker::{Rect, UpstreamBox};
use gst_video::VideoRegionOfInterestMeta;

use crate::analytics;
use crate::meta::detections::DetectionsMeta;
use crate::meta::tracks::Track;
use crate::meta::whole_pixels;

/// The type of the regions that `oclmotion` attaches. They are no detections.
pub(super) const MOTION: &str = "motion";

/// A detector's boxes, or `None` if it did not look. One that attaches several kinds of meta says
/// the same in each, so the most exact is read. Regions alone cannot say that nothing was found.
pub fn read(buffer: &gst::BufferRef) -> Option<Vec<UpstreamBox>> {
    if let Ok(Some(meta)) = DetectionsMeta::get(buffer) {
        let boxes = meta.detections.iter().map(|found| UpstreamBox {
            rect: Rect::new(found.x, found.y, found.width, found.height),
            confidence: found.score,
            label: found.label.text().map(str::to_owned),
        });
        return Some(boxes.collect());
    }
    let regions = buffer.iter_meta::<VideoRegionOfInterestMeta>();
    let boxes = Vec::from_iter(regions.filter_map(|region| detection(&region)));
    if !boxes.is_empty() {
        return Some(boxes);
    }
    let mut boxes = analytics::read(buffer)?;
    boxes.retain(|found| found.label.as_deref() != Some(MOTION));
    Some(boxes)
}

fn detection(region: &gst::MetaRef<VideoRegionOfInterestMeta>) -> Option<UpstreamBox> {
    // SAFETY: the meta is borrowed. The bindings' getter panics on a region that has no type.
    let has_type = unsafe { (*region.as_ptr()).roi_type } != 0;
    let kind = has_type.then(|| region.roi_type());
    let label = || {
        region
            .params()
            .find_map(|fields| fields.get::<&str>("label").ok())
    };
    let confidence = region.params().find_map(|fields| {
        let single = || fields.get::<f32>("confidence").ok();
        fields
            .get::<f64>("confidence")
            .ok()
            .map(|double| double as f32)
            .or_else(single)
    });
    let (x, y, width, height) = region.rect();
    (kind != Some(MOTION)).then(|| UpstreamBox {
        rect: Rect::new(x as f32, y as f32, width as f32, height as f32),
        confidence: confidence.unwrap_or(1.0),
        label: kind
            .filter(|kind| !kind.is_empty())
            .or_else(label)
            .map(str::to_owned),
    })
}

pub(super) fn write(
    buffer: &mut gst::BufferRef,
    tracks: &[Track],
    running_time: Option<gst::ClockTime>,
) {
    for track in tracks {
        let [x, y, width, height] = whole_pixels([track.x, track.y, track.width, track.height]);
        let mut region = VideoRegionOfInterestMeta::add(buffer, MOTION, (x, y, width, height));
        // SAFETY: the meta was just added to a writable buffer; the bindings have no setter.
        unsafe { (*region.as_mut_ptr()).id = track.id as i32 };

        let age = gst::ClockTime::try_from_seconds_f32(track.age).unwrap_or_default();
        let first_seen = running_time.unwrap_or_default().saturating_sub(age);
        let label = track.label().unwrap_or(MOTION);
        let bounds = [x, y, width, height];
        analytics::add_object(
            buffer,
            label,
            bounds,
            track.score().unwrap_or(1.0),
            Some((track.id, first_seen)),
        );
    }
}
