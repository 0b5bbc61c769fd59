//! An outside detector's boxes, on their way from a source frame to an analysed one.

use glam::Vec2;
use gst_video::VideoRegionOfInterestMeta;

use super::Orientation;

/// A detection apart from its buffer.
#[derive(Clone, Debug)]
pub(super) struct Region {
    /// The top left and the bottom right, in fractions of the stored view.
    corners: [(f32, f32); 2],
    label: String,
    confidence: f32,
}

impl Region {
    /// Those of a frame whose first view has this size. Stereo's other view has none that count.
    pub(super) fn read(buffer: &gst::BufferRef, (across, down): (u32, u32)) -> Vec<Self> {
        let view = Vec2::new(across as f32, down as f32);
        let boxes = gstoclvision::read_detections(buffer).into_iter().flatten();
        let inside = boxes.filter(|found| found.rect.min.cmplt(view).all());
        let regions = inside.map(|found| Self {
            corners: [found.rect.min, found.rect.max]
                .map(|corner| (corner / view).clamp(Vec2::ZERO, Vec2::ONE).into()),
            label: found.label.unwrap_or_default(),
            confidence: found.confidence,
        });
        regions.collect()
    }

    /// Puts `regions` in place of those on an upright frame of this size.
    pub(super) fn replace(
        buffer: &mut gst::BufferRef,
        regions: &[Self],
        orientation: Orientation,
        (across, down): (u32, u32),
    ) {
        // Scalers and flippers keep, drop or misplace them, depending on their release.
        while let Some(meta) = buffer.meta_mut::<VideoRegionOfInterestMeta>() {
            if meta.remove().is_err() {
                break;
            }
        }
        for region in regions {
            let [one, other] = region.corners.map(|corner| orientation.turn_point(corner));
            let span = |one: f32, other: f32, side: u32| {
                let [one, other] = [one, other].map(|at| (at * side as f32).round() as u32);
                (one.min(other), one.abs_diff(other).max(1))
            };
            let ((x, width), (y, height)) =
                (span(one.0, other.0, across), span(one.1, other.1, down));
            let detection = gst::Structure::builder("detection");
            VideoRegionOfInterestMeta::add(buffer, &region.label, (x, y, width, height))
                .add_param(detection.field("confidence", region.confidence).build());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_is_scaled_and_turned_and_keeps_its_label() {
        gst::init().unwrap();
        let mut buffer = gst::Buffer::new();
        let buffer = buffer.make_mut();
        let param = gst::Structure::builder("detection").field("confidence", 0.8);
        VideoRegionOfInterestMeta::add(buffer, "person", (100, 40, 200, 80))
            .add_param(param.build());
        VideoRegionOfInterestMeta::add(buffer, "motion", (0, 0, 8, 8));
        VideoRegionOfInterestMeta::add(buffer, "outside", (800, 0, u32::MAX, 8));
        let mut untyped = VideoRegionOfInterestMeta::add(buffer, "", (900, 0, 8, 8));
        // SAFETY: the meta was just added. A detector in C may leave its type out like this.
        unsafe { (*untyped.as_mut_ptr()).roi_type = 0 };

        let regions = Region::read(buffer, (800, 400));
        let turn = Orientation::from_tag("rotate-90").unwrap();
        Region::replace(buffer, &regions, turn, (100, 200));
        let metas = Vec::from_iter(buffer.iter_meta::<VideoRegionOfInterestMeta>());
        let [meta] = &metas[..] else {
            panic!("{metas:?}")
        };
        assert_eq!((meta.roi_type(), meta.rect()), ("person", (70, 25, 20, 50)));
        assert_eq!(
            meta.param("detection").unwrap().get("confidence"),
            Ok(0.8_f32)
        );
    }
}
