//! Turns analysed frames into JPEGs, once for all who watch the same camera and layer.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::body::Bytes;
use schemars::JsonSchema;
use serde_with::DeserializeFromStr;
use strum::{EnumString, VariantNames};

use crate::live::View;
use crate::pipeline::picture::fitted_size;
use crate::pipeline::{Driven, Orientation};
use crate::rules::values::no_choice;

const MAX_WIDTH: u32 = 960;
/// An analysed frame is small, and arrows drawn at its size would be coarse.
const MIN_FIELD_WIDTH: u32 = 768;
const FLOW_PAINTER: &str = "oclvisualize mode=flow+arrows !";
const DEPTH_PAINTER: &str = "oclvisualize mode=disparity !";
const JPEG_QUALITY: i32 = 80;
/// Full-range BT.601, which is what a browser takes any JPEG to be.
const JPEG_COLORIMETRY: &str = "1:4:0:0";
const ENCODING_PATIENCE: Duration = Duration::from_secs(40);

static FRAMES_ENCODED: AtomicU64 = AtomicU64::new(0);

pub(super) fn frames_encoded() -> u64 {
    FRAMES_ENCODED.load(Ordering::Relaxed)
}

#[derive(
    Clone, Copy, Default, PartialEq, DeserializeFromStr, EnumString, VariantNames, JsonSchema,
)]
#[schemars(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", parse_err_ty = String, parse_err_fn = no_choice::<Self>)]
pub(super) enum Layer {
    #[default]
    Video,
    Flow,
    Depth,
}

pub(super) struct Renderer {
    /// The one used last comes first.
    channels: VecDeque<Channel>,
    capacity: usize,
}

struct Channel {
    camera: String,
    layer: Layer,
    /// The launch line that `encoder` was made of.
    line: String,
    encoder: Driven,
    input: gst_app::AppSrc,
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
        let (sample, narrowest, painter) = match layer {
            Layer::Video => (&view.picture, 1, ""),
            Layer::Flow => (&view.analysed, MIN_FIELD_WIDTH, FLOW_PAINTER),
            Layer::Depth => (&view.analysed, MIN_FIELD_WIDTH, DEPTH_PAINTER),
        };
        // The analysed frame does not carry the shape of the camera's pixels.
        let (width, height) = fitted_size(&view.picture, narrowest, MAX_WIDTH)?;
        let line = format!(
            "videoscale add-borders=false ! {painter} videoconvert ! {} \
             ! video/x-raw,format=I420,colorimetry=(string){JPEG_COLORIMETRY},\
             pixel-aspect-ratio=1/1,width={width},height={height} ! jpegenc quality={JPEG_QUALITY}",
            Orientation::of(sample).element()
        );
        let is_wanted = |channel: &Channel| channel.camera == camera && channel.layer == layer;
        let found = self.channels.iter().position(is_wanted);
        let mut channel = match found.and_then(|index| self.channels.remove(index)) {
            Some(channel) if channel.line == line => channel,
            _ => Channel::new(camera, layer, line)?,
        };
        if channel.view.as_ptr() != Arc::as_ptr(view) {
            channel.jpeg = channel.encode(sample)?;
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

impl Channel {
    fn new(camera: &str, layer: Layer, line: String) -> anyhow::Result<Self> {
        let encoder = Driven::new(&line, None, |sample| sample)?;
        let input = encoder.add_input("", "sink")?;
        encoder.start()?;
        Ok(Self {
            camera: camera.to_owned(),
            layer,
            line,
            encoder,
            input,
            view: Weak::new(),
            jpeg: Bytes::new(),
            used: Instant::now(),
        })
    }

    fn encode(&self, sample: &gst::Sample) -> anyhow::Result<Bytes> {
        // A camera's timestamps may jump back, and an encoder drops what lies before its segment.
        let mut buffer = sample.buffer_owned().context("the frame is empty")?;
        buffer.make_mut().set_pts(gst::ClockTime::ZERO);
        self.input.set_caps(sample.caps_owned().as_ref());
        self.input.push_buffer(buffer)?;
        let jpeg = (self.encoder.next(ENCODING_PATIENCE, |_| {})?).context("the encoder hangs")?;
        let jpeg = jpeg.buffer().context("the encoder gave nothing")?;
        Ok(Bytes::copy_from_slice(&jpeg.map_readable()?))
    }
}
