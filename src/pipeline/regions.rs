//! An outside detector's boxes, on their way from a source frame to an analysed one.

use gst_video::VideoRegionOfInterestMeta;

use super::Orientation;

/// A `GstVideoRegionOfInterestMeta` apart from its buffer.
#[derive(Clone, Debug)]
pub(super) struct Region {
    /// The top left and the bottom right, in fractions of the stored view.
    corners: [(f32, f32); 2],
    kind: String,
    id: i32,
    params: Vec<gst::Structure>,
}

impl Region {
    /// Those of a frame whose first view has this size. Stereo's other view has none that count.
    pub(super) fn read(buffer: &gst::BufferRef, (across, down): (u32, u32)) -> Vec<Self> {
        let corner = |x: u32, y: u32| {
            let fraction = |pixels: u32, side: u32| (pixels as f32 / side as f32).min(1.0);
            (fraction(x, across), fraction(y, down))
        };
        let metas = buffer.iter_meta::<VideoRegionOfInterestMeta>();
        // `motion` marks changed pixels, not an object, and must not displace a carried detection.
        let regions = metas.filter(|meta| meta.roi_type() != "motion");
        let regions = regions.filter_map(|meta| {
            let (x, y, width, height) = meta.rect();
            let far = corner(x.saturating_add(width), y.saturating_add(height));
            (x < across && y < down).then(|| Self {
                corners: [corner(x, y), far],
                kind: meta.roi_type().to_owned(),
                id: meta.id(),
                params: meta.params().map(ToOwned::to_owned).collect(),
            })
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
            let mut meta =
                VideoRegionOfInterestMeta::add(buffer, &region.kind, (x, y, width, height));
            meta.set_id(region.id);
            for param in &region.params {
                meta.add_param(param.clone());
            }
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

        let regions = Region::read(buffer, (800, 400));
        let turn = Orientation::from_tag("rotate-90").unwrap();
        Region::replace(buffer, &regions, turn, (100, 200));
        let metas = Vec::from_iter(buffer.iter_meta::<VideoRegionOfInterestMeta>());
        let [meta] = &metas[..] else {
            panic!("{metas:?}")
        };
        assert_eq!((meta.roi_type(), meta.rect()), ("person", (70, 25, 20, 50)));
        assert_eq!(meta.param("detection").unwrap().get("confidence"), Ok(0.8));
    }
}
