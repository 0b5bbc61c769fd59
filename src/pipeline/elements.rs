//! The elements that find and track objects, driven one frame at a time.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use gst::prelude::*;
use gst_video::{VideoCapsBuilder, VideoFormat, VideoInfo};
use parking_lot::Mutex;

use super::regions::Region;
use super::{Failure, Frame, Orientation, Running, TICK, analysis, make, pad, stereo, video_info};
use crate::config::{Camera, Detections, Drawing, Point};

/// Long enough for a slow board to compile the kernels.
const HANG_LIMIT: Duration = Duration::from_secs(120);
/// Between two looks of a camera that is behind: often enough to label whoever walks by.
const RATIONED_INTERVAL_S: f64 = 1.0;

pub(super) struct Analysed {
    /// The picture as it was analysed, with the elements' metas on it.
    pub(super) sample: gst::Sample,
    /// The reasons of the tamper messages that came with it.
    pub(super) tampers: Vec<String>,
}

enum Report {
    Sample(gst::Sample),
    Tamper(String),
    Failed(Failure),
}

/// What the elements are built for. Another needs new ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Geometry {
    /// Of one upright view, as it is analysed.
    pub(super) size: (u32, u32),
    pub(super) orientation: Orientation,
}

pub(super) struct Elements {
    pub(super) geometry: Geometry,
    rate: gst::Fraction,
    inputs: Vec<gst_app::AppSrc>,
    detect: Option<gst::Element>,
    motion: gst::Element,
    /// For the frame that is on its way to `motion`.
    regions: Arc<Mutex<Vec<Region>>>,
    reports: Receiver<Report>,
    _pipeline: Running,
}

impl Elements {
    pub(super) fn new(
        camera: &Camera,
        device: &str,
        geometry: Geometry,
        explain: bool,
    ) -> Result<Self, Failure> {
        let (sender, reports) = mpsc::channel();
        let pipeline = Running::new({
            let sender = sender.clone();
            move |message| {
                if let Some(report) = read_message(message) {
                    let _ = sender.send(report);
                }
            }
        });

        let flow = ocl_element("oclflow", device, analysis::FLOW_SETTINGS)?;
        let motion = ocl_element("oclmotion", device, &[])?;
        for (property, value) in [
            ("sensitivity", camera.sensitivity),
            ("min-size", camera.min_size),
        ] {
            if let Some(value) = value {
                motion.set_property_from_str(property, &value.to_string());
            }
        }
        motion.set_property("report-candidates", explain);
        let detect = (camera
            .model_file()
            .map(|model| detector(camera, model, device)))
        .transpose()?;
        let sink = result_sink(sender);
        let chain = [Some(&flow), detect.as_ref(), Some(&motion), Some(&sink)];
        pipeline.chain(&Vec::from_iter(chain.into_iter().flatten()))?;
        let regions = Arc::default();
        if camera.detections != Detections::Auto {
            motion.set_property_from_str("detections", camera.detections.as_str());
        }
        if camera.may_bring_boxes() {
            attach_regions(&pad(&motion, "sink")?, Arc::clone(&regions), geometry);
        }

        let mut inputs = Vec::new();
        if let Some(settings) = &camera.stereo {
            let depth = stereo::element(settings).map_err(Failure::camera)?;
            depth.set_property("device", device);
            pipeline.chain(&[&depth, &flow])?;
            let (across, down) = stereo::views(camera);
            let size = (geometry.size.0 * across, geometry.size.1 * down);
            let whole = Geometry { size, ..geometry };
            inputs.push(add_input(&pipeline, whole, &depth, "sink_left")?);
            if settings.right_uri.is_some() {
                inputs.push(add_input(&pipeline, whole, &depth, "sink_right")?);
            }
        } else {
            inputs.push(add_input(&pipeline, geometry, &flow, "sink")?);
        }

        if pipeline.set_state(gst::State::Playing).is_err() {
            return Err(match reports.try_recv() {
                Ok(Report::Failed(failure)) => failure,
                _ => Failure::camera("the analysis does not start"),
            });
        }
        let rate = gst::Fraction::new(analysis::rate(camera).round() as i32, 1);
        Ok(Self {
            geometry,
            regions,
            rate,
            inputs,
            detect,
            motion,
            reports,
            _pipeline: pipeline,
        })
    }

    /// The scene as the tamper check knows it, for [`Self::compare_with`].
    pub(super) fn view(&self) -> Option<gst::glib::Bytes> {
        self.motion.property("view")
    }

    /// Before the first frame: the scene that earlier elements knew.
    pub(super) fn compare_with(&self, view: Option<gst::glib::Bytes>) {
        self.motion.set_property("view", view);
    }

    pub(super) fn ration_looks(&self, is_behind: bool) {
        if let Some(detect) = &self.detect {
            detect.set_property(
                "interval",
                if is_behind { RATIONED_INTERVAL_S } else { 0.0 },
            );
        }
    }

    /// Takes over the ignore masks, and keeps still tracks for as long as a zone needs them.
    pub(super) fn redraw(&self, drawing: &Drawing) {
        (self.motion).set_property("max-stationary", drawing.max_stationary().as_secs_f64());
        let polygons = drawing.ignore.values().map(|mask| {
            let corners = mask.polygon.iter().map(|Point(x, y)| format!("{x},{y}"));
            corners.collect::<Vec<_>>().join(" ")
        });
        self.motion
            .set_property("ignore", polygons.collect::<Vec<_>>().join("; "));
    }

    /// Waits for the frame's result. `None` if `is_cancelled` said so first.
    pub(super) fn analyse(
        &self,
        frame: &Frame,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<Analysed>, Failure> {
        self.regions.lock().clone_from(&frame.regions);
        for (input, view) in self
            .inputs
            .iter()
            .zip([Some(frame.for_analysis()), frame.right.as_ref()])
        {
            let view = view.ok_or_else(|| Failure::camera("the right view is missing"))?;
            // A refusal follows from an error, which is among the reports.
            let _ = input.push_sample(&self.retimed(view, frame.position.time)?);
        }
        let mut tampers = Vec::new();
        // Ticks, not a deadline: time for which the process was suspended is no hang.
        for _ in 0..HANG_LIMIT.as_millis() / TICK.as_millis() {
            match self.reports.recv_timeout(TICK) {
                Ok(Report::Sample(sample)) => return Ok(Some(Analysed { sample, tampers })),
                Ok(Report::Tamper(reason)) => tampers.push(reason),
                Ok(Report::Failed(failure)) => return Err(failure),
                Err(_) if is_cancelled() => return Ok(None),
                Err(_) => {}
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

fn ocl_element(
    factory: &str,
    device: &str,
    settings: &[(&str, &str)],
) -> Result<gst::Element, Failure> {
    let element = make(factory)?;
    element.set_property("device", device);
    for (property, value) in settings {
        element.set_property_from_str(property, value);
    }
    Ok(element)
}

fn detector(camera: &Camera, model: &Path, device: &str) -> Result<gst::Element, Failure> {
    let element = ocl_element("ocldetect", device, analysis::DETECT_SETTINGS)?;
    element.set_property("model", model.to_str());
    element.set_property(
        "labels",
        camera.model_labels.as_deref().and_then(Path::to_str),
    );
    element.set_property("classes", camera.classes().join(","));
    Ok(element)
}

fn add_input(
    pipeline: &Running,
    Geometry { size, orientation }: Geometry,
    to: &gst::Element,
    pad: &str,
) -> Result<gst_app::AppSrc, Failure> {
    let input = gst_app::AppSrc::builder().format(gst::Format::Time).build();
    let scaler = make("videoscale")?;
    // This filter widens with the scale, so noise is averaged away and not sampled.
    scaler.set_property_from_str("method", "bilinear2");
    scaler.set_property("add-borders", false);
    let (width, height) = orientation.turn_size(size);
    let scaled = make("capsfilter")?;
    let caps = gst::Caps::builder("video/x-raw")
        .field("width", width as i32)
        .field("height", height as i32)
        .field("pixel-aspect-ratio", gst::Fraction::new(1, 1));
    scaled.set_property("caps", caps.build());
    // These pass untouched. Any other format becomes the nearest, so colour stays for the tracker.
    let formats = VideoCapsBuilder::new().format_list([
        VideoFormat::I420,
        VideoFormat::Nv12,
        VideoFormat::Gray8,
    ]);
    let mut last = make("capsfilter")?;
    last.set_property("caps", formats.build());
    pipeline.chain(&[
        input.upcast_ref(),
        &scaler,
        &scaled,
        &make("videoconvert")?,
        &last,
    ])?;
    if orientation != Orientation::default() {
        let flip = make("videoflip")?;
        flip.set_property("video-direction", orientation.method());
        pipeline.chain(&[&last, &flip])?;
        last = flip;
    }
    last.link_pads(None, to, Some(pad))?;
    Ok(input)
}

fn result_sink(sender: Sender<Report>) -> gst::Element {
    let on_sample = move |sink: &gst_app::AppSink| {
        let sample = sink.pull_sample().map_err(|_| gst::FlowError::Flushing)?;
        sender
            .send(Report::Sample(sample))
            .map_err(|_| gst::FlowError::Flushing)?;
        Ok(gst::FlowSuccess::Ok)
    };
    gst_app::AppSink::builder()
        .sync(false)
        .async_(false)
        .enable_last_sample(false)
        .callbacks(
            gst_app::AppSinkCallbacks::builder()
                .new_sample(on_sample)
                .build(),
        )
        .build()
        .upcast()
}

fn read_message(message: &gst::Message) -> Option<Report> {
    match message.view() {
        gst::MessageView::Error(message) => {
            let error = message.error();
            // The elements keep this code for a driver that failed.
            Some(Report::Failed(
                if error.matches(gst::LibraryError::Failed) {
                    Failure::Device(error.to_string())
                } else {
                    Failure::camera(error)
                },
            ))
        }
        gst::MessageView::Warning(message) => {
            // Every element of every camera gives the same warning about the device.
            static LATEST: Mutex<String> = Mutex::new(String::new());
            let warning = message.error().to_string();
            if std::mem::replace(&mut *LATEST.lock(), warning.clone()) != warning {
                log::warn!("{warning}");
            }
            None
        }
        gst::MessageView::Element(message) => {
            let fields = message
                .structure()
                .filter(|fields| fields.has_name("oclmotion-tamper"))?;
            fields.get("reason").ok().map(Report::Tamper)
        }
        _ => None,
    }
}
