//! Looks at the buffers of one set of caps.

use std::sync::Arc;

use flowsentry_kernels::Size;
use flowsentry_kernels::detect::{Colours, Detector, DetectorSettings, Network};
use gst_video::{VideoColorRange, VideoInfo, VideoRegionOfInterestMeta};

use crate::failure::Result;
use crate::input::{self, PlanesInput};
use crate::meta::detections::{Detection, DetectionsMeta};
use crate::meta::label::Label;
use crate::{analytics, meta};

/// The shares of red and blue in the luma, for caps that do not say.
const BT_601: (f64, f64) = (0.299, 0.114);

/// What the properties come to, from `start` to `stop`.
pub(super) struct Setup {
    pub network: Arc<Network>,
    pub names: Vec<String>,
    pub settings: DetectorSettings,
}

pub(super) struct Stream {
    frame: Size,
    input: PlanesInput,
    detector: Detector,
    names: Vec<String>,
}

impl Stream {
    pub fn new(setup: &Setup, info: &VideoInfo) -> Result<Self> {
        let (frame, format) = (input::size(info), input::format(info)?);
        let (network, settings) = (setup.network.clone(), setup.settings.clone());
        Ok(Self {
            frame,
            input: PlanesInput::new(network.device(), info)?,
            detector: Detector::new(network, frame, &format, colours(info), settings)?,
            names: setup.names.clone(),
        })
    }

    pub fn look(&mut self, buffer: &mut gst::BufferRef) -> Result<()> {
        let found = self.detector.detect(&self.input.planes(buffer)?)?;
        let mut records = Vec::new();
        for object in found {
            let ([x, y, width, height], label) = (object.bounds, &self.names[object.class]);
            let pixels = meta::whole_pixels(object.bounds);
            // As DL Streamer's detectors have it.
            let param = gst::Structure::builder("detection")
                .field("confidence", f64::from(object.score))
                .field("label", label)
                .field("label_id", object.class as i32);
            VideoRegionOfInterestMeta::add(buffer, label, pixels.into()).add_param(param.build());
            analytics::add_object(buffer, label, pixels, object.score, None);
            records.push(Detection {
                x,
                y,
                width,
                height,
                score: object.score,
                label: Label::new(label),
            });
        }
        DetectionsMeta::attach(buffer, self.frame, &records)
    }
}

fn colours(info: &VideoInfo) -> Colours {
    if !info.is_yuv() {
        return Colours::Rgb;
    }
    let (kr, kb) = info.colorimetry().matrix().kr_kb().unwrap_or(BT_601);
    Colours::Yuv {
        kr: kr as f32,
        kb: kb as f32,
        is_full_range: info.colorimetry().range() == VideoColorRange::Range0_255,
    }
}
