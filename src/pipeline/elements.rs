//! The elements that find and track objects, driven one frame at a time.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gst::prelude::*;
use gst_video::VideoInfo;
use parking_lot::Mutex;

use super::regions::Region;
use super::{Driven, Failure, Frame, Orientation, TICK, analysis, pad, stereo, video_info};
use crate::config::Camera;

/// Long enough for a slow board to compile the kernels.
const HANG_LIMIT: Duration = Duration::from_secs(120);
/// A weak box starts no track, but holds one that is partly hidden.
const DETECT: &str = "ocldetect name=detect threshold=0.1 !";

/// What the elements are built for. Another needs new ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Geometry {
    /// Of one upright view, as it is analysed.
    pub(super) size: (u32, u32),
    pub(super) orientation: Orientation,
    /// Of a stereo camera's view before it is scaled, by which its calibration is judged.
    pub(super) stereo_size: Option<(u32, u32)>,
}

pub(super) struct Elements {
    pub(super) geometry: Geometry,
    rate: gst::Fraction,
    inputs: Vec<gst_app::AppSrc>,
    pub(super) motion: gst::Element,
    /// For the frame that is on its way to `motion`.
    regions: Arc<Mutex<Vec<Region>>>,
    row: Driven,
}

impl Elements {
    pub(super) fn new(
        camera: &Camera,
        device: &str,
        geometry: Geometry,
        explain: bool,
    ) -> Result<Self, Failure> {
        let line = format!(
            "{} ! {} oclmotion name=motion report-candidates={explain} detections={}",
            analysis::FLOW,
            camera.model_file().map_or("", |_| DETECT),
            camera.detections.as_str(),
        );
        let mut row = Driven::new(&line, Some(device), |sample| sample)?;
        let motion = row.element("motion")?;
        if let Some(model) = camera.model_file() {
            let (detect, labels) = (row.element("detect")?, camera.model_labels.as_deref());
            detect.set_property("model", model.to_str());
            detect.set_property("labels", labels.and_then(Path::to_str));
            detect.set_property("classes", camera.classes().join(","));
        }
        let regions = Arc::default();
        if camera.may_bring_boxes() {
            attach_regions(&pad(&motion, "sink")?, Arc::clone(&regions), geometry);
        }

        let (scaling, mut inputs) = (scaling(camera, geometry), Vec::new());
        if let Some(settings) = &camera.stereo {
            let depth = stereo::element(settings).map_err(Failure::camera)?;
            depth.set_property("device", device);
            let size = geometry
                .stereo_size
                .map(|(width, height)| format!("{width}x{height}"));
            depth.set_property("camera-size", size);
            row.prepend(depth)?;
            inputs.push(row.add_input(&scaling, "sink_left")?);
            if settings.right_uri.is_some() {
                inputs.push(row.add_input(&scaling, "sink_right")?);
            }
        } else {
            inputs.push(row.add_input(&scaling, "sink")?);
        }
        row.start()?;
        Ok(Self {
            geometry,
            rate: gst::Fraction::new(analysis::rate(camera).round() as i32, 1),
            inputs,
            motion,
            regions,
            row,
        })
    }

    /// Says what a sink would, to which `ocldetect` yields. The frame that it names is the stream's
    /// first, so that no scaler drops one for it.
    pub(super) fn report_lateness(&self, is_late: bool) {
        let (kind, first) = (gst::QOSType::Underflow, gst::ClockTime::ZERO);
        let report = gst::event::Qos::new(kind, 1.0, is_late.into(), first);
        (self.motion.static_pad("sink")).map(|pad| pad.push_event(report));
    }

    /// Waits for the picture as it was analysed, with the elements' metas on it. `None` if
    /// `is_cancelled` said so first.
    pub(super) fn analyse(
        &self,
        frame: &Frame,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<gst::Sample>, Failure> {
        self.regions.lock().clone_from(&frame.regions);
        let views = [Some(frame.for_analysis()), frame.right.as_ref()];
        for (input, view) in self.inputs.iter().zip(views) {
            let view = view.ok_or_else(|| Failure::camera("the right view is missing"))?;
            // A refusal follows from an error, which `next` gives.
            let _ = input.push_sample(&self.retimed(view, frame.position.time)?);
        }
        // Ticks, not a deadline: time for which the process was suspended is no hang.
        for _ in 0..HANG_LIMIT.as_millis() / TICK.as_millis() {
            let result = (self.row).next(TICK, log_warning)?;
            if result.is_some() || is_cancelled() {
                return Ok(result);
            }
        }
        Err(Failure::Device(format!(
            "the OpenCL device has not finished a frame in {} s; see the kernel log for a GPU hang",
            HANG_LIMIT.as_secs()
        )))
    }

    /// The same pixels on our own timeline, under caps that change only when the pixels' layout does.
    fn retimed(&self, sample: &gst::Sample, time: Duration) -> Result<gst::Sample, Failure> {
        let info = video_info(sample)?;
        // The default colorimetry depends on the size, and new caps would end the tracks.
        let any_size = VideoInfo::builder(info.format(), 16, 16).build()?;
        let caps = VideoInfo::builder(info.format(), info.width(), info.height())
            .colorimetry(&any_size.colorimetry())
            .chroma_site(any_size.chroma_site())
            .fps(self.rate)
            .build()?
            .to_caps()?;
        let mut buffer = sample
            .buffer_owned()
            .ok_or_else(|| Failure::camera("a frame is empty"))?;
        let fields = buffer.make_mut();
        fields.set_pts(gst::ClockTime::try_from(time).ok());
        fields.set_dts(None);
        fields.set_duration(None);
        Ok(gst::Sample::builder().buffer(&buffer).caps(&caps).build())
    }
}

fn attach_regions(input: &gst::Pad, regions: Arc<Mutex<Vec<Region>>>, geometry: Geometry) {
    input.add_probe(gst::PadProbeType::BUFFER, move |_, info| {
        if let Some(buffer) = info.buffer_mut() {
            Region::replace(
                buffer.make_mut(),
                &regions.lock(),
                geometry.orientation,
                geometry.size,
            );
        }
        gst::PadProbeReturn::Ok
    });
}

/// From a source's frame to the upright one that is analysed, as a part of a launch line.
///
/// `bilinear2` widens with the scale, so noise is averaged away and not sampled. The three formats
/// pass untouched, and any other becomes the nearest, so colour stays for the tracker.
fn scaling(
    camera: &Camera,
    Geometry {
        size, orientation, ..
    }: Geometry,
) -> String {
    let (across, down) = stereo::views(camera);
    let (width, height) = orientation.turn_size((size.0 * across, size.1 * down));
    format!(
        "! videoscale method=bilinear2 add-borders=false \
         ! video/x-raw,width={width},height={height},pixel-aspect-ratio=1/1 \
         ! videoconvert ! video/x-raw,format={{I420,NV12,GRAY8}} ! {}",
        orientation.element()
    )
}

fn log_warning(message: &gst::Message) {
    if let gst::MessageView::Warning(message) = message.view() {
        // Every element of every camera gives the same warning about the device.
        static LATEST: Mutex<String> = Mutex::new(String::new());
        let warning = message.error().to_string();
        if std::mem::replace(&mut *LATEST.lock(), warning.clone()) != warning {
            log::warn!("{warning}");
        }
    }
}
