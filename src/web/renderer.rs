//! Turns analysed frames into JPEGs, once for all who watch the same camera and layer.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use axum::body::Bytes;
use gst::prelude::*;
use gst_video::VideoOrientationMethod;
use serde::Deserialize;

use crate::live::View;
use crate::pipeline::picture::{fitted_size, orientation};
use crate::pipeline::{Running, make};

const MAX_WIDTH: u32 = 960;
/// An analysed frame is small, and arrows drawn at its size would be coarse.
const MIN_FIELD_WIDTH: u32 = 768;
const JPEG_QUALITY: i32 = 80;
/// Full-range BT.601, which is what a browser takes any JPEG to be.
const JPEG_COLORIMETRY: &str = "1:4:0:0";
const ENCODING_PATIENCE: gst::ClockTime = gst::ClockTime::from_seconds(40);

static FRAMES_ENCODED: AtomicU64 = AtomicU64::new(0);

pub(super) fn frames_encoded() -> u64 {
    FRAMES_ENCODED.load(Ordering::Relaxed)
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Layer {
    #[default]
    Video,
    Flow,
    Depth,
}

impl Layer {
    /// The `mode` of `oclvisualize`.
    fn mode(self) -> Option<&'static str> {
        match self {
            Self::Video => None,
            Self::Flow => Some("flow+arrows"),
            Self::Depth => Some("disparity"),
        }
    }
}

pub(super) struct Renderer {
    /// The one used last comes first.
    channels: VecDeque<Channel>,
    capacity: usize,
}

struct Channel {
    camera: String,
    layer: Layer,
    encoder: Encoder,
    view: Weak<View>,
    jpeg: Bytes,
    used: Instant,
}

impl Renderer {
    pub(super) fn new(capacity: usize) -> Self {
        let channels = VecDeque::new();
        Self { channels, capacity }
    }

    pub(super) fn jpeg(
        &mut self,
        camera: &str,
        layer: Layer,
        view: &Arc<View>,
    ) -> anyhow::Result<Bytes> {
        let (sample, narrowest) = match layer {
            Layer::Video => (&view.picture, 1),
            Layer::Flow | Layer::Depth => (&view.analysed, MIN_FIELD_WIDTH),
        };
        let format = Format {
            // The analysed frame does not carry the shape of the camera's pixels.
            size: fitted_size(&view.picture, narrowest, MAX_WIDTH)?,
            turn: orientation(sample),
        };
        let is_wanted = |channel: &Channel| channel.camera == camera && channel.layer == layer;
        let found = self.channels.iter().position(is_wanted);
        let mut channel = match found.and_then(|index| self.channels.remove(index)) {
            Some(channel) if channel.encoder.format == format => channel,
            _ => Channel {
                camera: camera.to_owned(),
                layer,
                encoder: Encoder::new(layer, format)?,
                view: Weak::new(),
                jpeg: Bytes::new(),
                used: Instant::now(),
            },
        };
        if channel.view.as_ptr() != Arc::as_ptr(view) {
            channel.jpeg = channel.encoder.encode(sample)?;
            channel.view = Arc::downgrade(view);
            FRAMES_ENCODED.fetch_add(1, Ordering::Relaxed);
        }
        channel.used = Instant::now();
        let jpeg = channel.jpeg.clone();
        self.channels.push_front(channel);
        self.channels.truncate(self.capacity);
        Ok(jpeg)
    }

    pub(super) fn forget_idle(&mut self, idle: Duration) {
        (self.channels).retain(|channel| channel.used.elapsed() < idle);
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Format {
    /// Upright, in square pixels.
    size: (u32, u32),
    turn: VideoOrientationMethod,
}

/// `appsrc ! videoscale ! [oclvisualize] ! videoconvert ! videoflip ! jpegenc ! appsink`
struct Encoder {
    format: Format,
    input: gst_app::AppSrc,
    output: gst_app::AppSink,
    errors: mpsc::Receiver<String>,
    _pipeline: Running,
}

impl Encoder {
    fn new(layer: Layer, format: Format) -> anyhow::Result<Self> {
        let (report, errors) = mpsc::channel();
        let pipeline = Running::new(move |message| {
            if let gst::MessageView::Error(message) = message.view() {
                let _ = report.send(message.error().to_string());
            }
        });
        let input = gst_app::AppSrc::builder().format(gst::Format::Time).build();
        let scaler = make("videoscale")?;
        scaler.set_property("add-borders", false);
        let mut elements = vec![input.clone().upcast(), scaler];
        if let Some(mode) = layer.mode() {
            let painter = make("oclvisualize")?;
            painter.set_property_from_str("mode", mode);
            elements.push(painter);
        }
        let flip = make("videoflip")?;
        flip.set_property("video-direction", format.turn);
        let filter = make("capsfilter")?;
        let caps = gst::Caps::builder("video/x-raw")
            .field("format", "I420")
            .field("colorimetry", JPEG_COLORIMETRY)
            .field("pixel-aspect-ratio", gst::Fraction::new(1, 1))
            .field("width", format.size.0 as i32)
            .field("height", format.size.1 as i32);
        filter.set_property("caps", caps.build());
        let encoder = make("jpegenc")?;
        encoder.set_property("quality", JPEG_QUALITY);
        let output = gst_app::AppSink::builder()
            .sync(false)
            .async_(false)
            .enable_last_sample(false)
            .build();
        elements.extend([
            make("videoconvert")?,
            flip,
            filter,
            encoder,
            output.clone().upcast(),
        ]);
        pipeline.chain(&elements.iter().collect::<Vec<_>>())?;
        pipeline.set_state(gst::State::Playing)?;
        Ok(Self {
            format,
            input,
            output,
            errors,
            _pipeline: pipeline,
        })
    }

    fn encode(&self, sample: &gst::Sample) -> anyhow::Result<Bytes> {
        // A camera's timestamps may jump back, and an encoder drops what lies before its segment.
        let mut buffer = sample.buffer_owned().context("the frame is empty")?;
        buffer.make_mut().set_pts(gst::ClockTime::ZERO);
        self.input.set_caps(sample.caps_owned().as_ref());
        self.input.push_buffer(buffer)?;
        // The source follows an error with the end of the stream, so this does not wait in vain.
        let Some(jpeg) = self.output.try_pull_sample(ENCODING_PATIENCE) else {
            let cause = self.errors.try_recv();
            return Err(anyhow!(cause.unwrap_or("the encoder hangs".to_owned())));
        };
        let jpeg = jpeg.buffer().context("the encoder gave nothing")?;
        Ok(Bytes::copy_from_slice(&jpeg.map_readable()?))
    }
}
