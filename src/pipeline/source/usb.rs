//! Picks the mode of a V4L2 camera: the cheapest that serves the analysis.

use crate::config::Camera;
use crate::pipeline::analysis;

/// Modes whose width over height differs by less than this share show the same field of view.
const SHAPE_TOLERANCE: f64 = 0.02;
/// The CPU time of a pixel, roughly, against that of a raw one, which is only scaled.
const PIXEL_COSTS: [(&str, f64); 4] = [
    ("video/x-raw", 1.0),
    ("image/jpeg", 4.0),
    ("video/x-h264", 6.0),
    ("video/x-h265", 8.0),
];

struct Mode {
    fields: gst::Structure,
    width: f64,
    height: f64,
    rate: f64,
    pixel_cost: f64,
}

/// `offered` are the device's caps, in its own order. `None` if it has no mode that is known here.
pub(crate) fn choose_mode(offered: &gst::CapsRef, camera: &Camera) -> Option<gst::Structure> {
    let (width, rate) = (
        f64::from(analysis::frame_width(camera)),
        analysis::rate(camera),
    );
    let in_system_memory = (offered.iter_with_features())
        .filter(|(_, features)| features.contains(gst::CAPS_FEATURE_MEMORY_SYSTEM_MEMORY));
    let modes = Vec::from_iter(
        in_system_memory.filter_map(|(fields, _)| Mode::within(fields, width, rate)),
    );
    // Other shapes are crops of the first, in which lines and zones would lie elsewhere.
    let shape = modes.first()?.shape();
    let is_crop = |mode: &Mode| (mode.shape() / shape - 1.0).abs() > SHAPE_TOLERANCE;
    let drawbacks = |mode: &Mode| {
        // 10 frames a second may be offered as 9.99.
        let too_slow = (rate - mode.rate - 0.5).max(0.0);
        let too_small = (width - mode.width).max(0.0);
        let cost = mode.width * mode.height * mode.rate * mode.pixel_cost;
        (
            camera.stereo.is_some() && is_crop(mode),
            too_slow,
            too_small,
            is_crop(mode),
            cost,
        )
    };
    let best = modes.iter().min_by(|one, other| {
        (drawbacks(one).partial_cmp(&drawbacks(other))).unwrap_or(std::cmp::Ordering::Equal)
    });
    best.map(|mode| mode.fields.clone())
}

impl Mode {
    /// The nearest to `width` and `rate`, and not below them, of one entry's ranges and lists.
    fn within(offered: &gst::StructureRef, width: f64, rate: f64) -> Option<Self> {
        let &(_, pixel_cost) = PIXEL_COSTS
            .iter()
            .find(|(name, _)| offered.has_name(name))?;
        let mut fields = gst::Structure::new_empty(offered.name());
        for name in ["format", "width", "height", "framerate"] {
            if let Ok(value) = offered.value(name) {
                fields.set_value(name, value.clone());
            }
        }
        let per_second = |rate: gst::Fraction| f64::from(rate.numer()) / f64::from(rate.denom());
        if let Ok(listed) = offered.get::<gst::List>("framerate") {
            let listed = listed
                .iter()
                .filter_map(|rate| rate.get::<gst::Fraction>().ok());
            let (fast, slow): (Vec<_>, Vec<_>) =
                listed.partition(|it| per_second(*it) + 0.5 >= rate);
            fields.set(
                "framerate",
                fast.into_iter().min().or(slow.into_iter().max())?,
            );
        }
        fields.fixate_field_nearest_fraction("framerate", (rate.ceil() as i32, 1));
        fields.fixate_field_nearest_int("width", width as i32);
        fields.fixate_field_nearest_int("height", (width * 0.75) as i32);
        fields.fixate();
        Some(Self {
            width: fields.get::<i32>("width").ok()?.into(),
            height: fields.get::<i32>("height").ok()?.into(),
            rate: per_second(fields.get("framerate").ok()?),
            pixel_cost,
            fields,
        })
    }

    fn shape(&self) -> f64 {
        self.width / self.height
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WEBCAM: &str = "video/x-raw,format=YUY2,width=1920,height=1080,framerate=5/1; \
        video/x-raw,format=YUY2,width=1280,height=720,framerate={10/1,15/2,5/1}; \
        video/x-raw,format=YUY2,width=640,height=360,framerate={30/1,24/1,15/1,10/1,5/1}; \
        video/x-raw,format=YUY2,width=400,height=300,framerate={30/1,10/1}; \
        video/x-raw,format=YUY2,width=320,height=180,framerate={30/1,10/1}; \
        image/jpeg,width=1920,height=1080,framerate={30/1,15/1,5/1}; \
        image/jpeg,width=640,height=360,framerate={30/1,15/1}";

    #[track_caller]
    fn assert_mode(offered: &str, width: Option<u32>, expected: &str) {
        gst::init().unwrap();
        let mut camera = Camera::default();
        camera.analysis_width = width;
        let mode = choose_mode(&offered.parse::<gst::Caps>().unwrap(), &camera);
        assert_eq!(mode, Some(expected.parse().unwrap()));
    }

    #[test]
    fn the_cheapest_mode_that_is_fast_and_large_enough_and_uncropped_wins() {
        assert_mode(
            WEBCAM,
            None,
            "video/x-raw,format=YUY2,width=640,height=360,framerate=10/1",
        );
        assert_mode(
            WEBCAM,
            Some(1600),
            "image/jpeg,width=1920,height=1080,framerate=15/1",
        );
        assert_mode(
            WEBCAM,
            Some(4000),
            "image/jpeg,width=1920,height=1080,framerate=15/1",
        );
        assert_mode(
            "video/x-raw,format={NV12,YUY2},width=[32,2592,2],height=[32,1944,2],framerate=[1/1,90/1]",
            None,
            "video/x-raw,format=NV12,width=384,height=288,framerate=10/1",
        );
    }
}
