//! The elements that find movers, driven one frame at a time.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use gst::prelude::*;
use gst_video::VideoInfo;

use super::{Failure, Frame, Running, TICK, analysis, make, stereo};
use crate::config::{Camera, Drawing, Point};

/// Long enough for a slow board to compile the kernels.
const HANG_LIMIT: Duration = Duration::from_secs(120);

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

pub(super) struct Analyser {
    /// Of one view.
    pub(super) size: (u32, u32),
    rate: gst::Fraction,
    inputs: Vec<gst_app::AppSrc>,
    motion: gst::Element,
    reports: Receiver<Report>,
    _pipeline: Running,
}

impl Analyser {
    pub(super) fn new(
        camera: &Camera,
        device: &str,
        size: (u32, u32),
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
        let motion = ocl_element("oclmotion", device, analysis::MOTION_SETTINGS)?;
        for (property, value) in [
            ("sensitivity", camera.sensitivity),
            ("min-size", camera.min_size),
        ] {
            if let Some(value) = value {
                motion.set_property_from_str(property, &value.to_string());
            }
        }
        motion.set_property("report-candidates", explain);
        pipeline.chain(&[&flow, &motion, &result_sink(sender)])?;

        let mut inputs = Vec::new();
        if let Some(settings) = &camera.stereo {
            let depth = stereo::element(settings).map_err(Failure::camera)?;
            depth.set_property("device", device);
            pipeline.chain(&[&depth, &flow])?;
            let (across, down) = stereo::views(settings);
            let whole = (size.0 * across, size.1 * down);
            inputs.push(add_input(&pipeline, whole, &depth, "sink_left")?);
            if settings.right_uri.is_some() {
                inputs.push(add_input(&pipeline, whole, &depth, "sink_right")?);
            }
        } else {
            inputs.push(add_input(&pipeline, size, &flow, "sink")?);
        }

        if pipeline.set_state(gst::State::Playing).is_err() {
            return Err(match reports.try_recv() {
                Ok(Report::Failed(failure)) => failure,
                _ => Failure::camera("the analysis does not start"),
            });
        }
        let rate = gst::Fraction::new(analysis::rate(camera).round() as i32, 1);
        Ok(Self {
            size,
            rate,
            inputs,
            motion,
            reports,
            _pipeline: pipeline,
        })
    }

    pub(super) fn ignore(&self, drawing: &Drawing) {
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
        for (input, view) in self
            .inputs
            .iter()
            .zip([Some(&frame.sample), frame.right.as_ref()])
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

/// The size of one view in a source frame.
pub(super) fn view_size(camera: &Camera, frame: &Frame) -> Result<(u32, u32), Failure> {
    let info = video_info(&frame.sample)?;
    let (across, down) = camera.stereo.as_ref().map_or((1, 1), stereo::views);
    Ok((info.width() / across, info.height() / down))
}

fn video_info(sample: &gst::Sample) -> Result<VideoInfo, Failure> {
    let caps = sample
        .caps()
        .ok_or_else(|| Failure::camera("a frame has no format"))?;
    Ok(VideoInfo::from_caps(caps)?)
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

fn add_input(
    pipeline: &Running,
    (width, height): (u32, u32),
    to: &gst::Element,
    pad: &str,
) -> Result<gst_app::AppSrc, Failure> {
    let input = gst_app::AppSrc::builder().format(gst::Format::Time).build();
    let scaler = make("videoscale")?;
    // This filter widens with the scale, so noise is averaged away and not sampled.
    scaler.set_property_from_str("method", "bilinear2");
    scaler.set_property("add-borders", false);
    let size = make("capsfilter")?;
    let caps = gst::Caps::builder("video/x-raw")
        .field("width", width as i32)
        .field("height", height as i32)
        .field("pixel-aspect-ratio", gst::Fraction::new(1, 1));
    size.set_property("caps", caps.build());
    // It passes the usual formats through untouched.
    let converter = make("videoconvert")?;
    pipeline.chain(&[input.upcast_ref(), &scaler, &size, &converter])?;
    converter.link_pads(None, to, Some(pad))?;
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
            if std::mem::replace(&mut *crate::lock(&LATEST), warning.clone()) != warning {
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
