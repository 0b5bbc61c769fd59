//! The elements that decode a stream, and scale it where hardware can.

use std::sync::{Arc, Mutex, OnceLock};

use gst::glib;
use gst::prelude::*;
use gst::{PadProbeReturn, PadProbeType};

use super::choice::{self, Chain, Inventory, Scaling};
use super::output::Output;
use super::{gates, parse};
use crate::config::{Camera, Decoder};
use crate::lock;
use crate::pipeline::{Failure, analysis, make, pad};

/// Up to this many pixels one decoder thread keeps up, for less CPU time and delay than several.
const ONE_THREAD_PIXELS: u32 = 1920 * 1088;
/// A hardware decoder that has taken this many pictures and given none has failed in silence.
/// The longest reordering that H.264 and H.265 allow is 16.
const MAX_UNANSWERED_PICTURES: u32 = 50;
/// What brings a stream into the form that its hardware decoder wants.
const PARSERS: [(&str, &str); 5] = [
    ("video/x-h264", "h264parse"),
    ("video/x-h265", "h265parse"),
    ("video/x-vp9", "vp9parse"),
    ("video/x-av1", "av1parse"),
    ("image/jpeg", "jpegparse"),
];

/// Builds the chain once the stream's format is known.
pub(super) struct Decoding {
    camera: Camera,
    inventory: &'static Inventory,
    output: Arc<Output>,
    /// Holds the chain, so that an error can be told from the source's own.
    pub(super) bin: gst::Bin,
    chosen: OnceLock<(String, Option<Chain>)>,
    /// Why the hardware chain was given up.
    pub(super) hardware_fault: Mutex<Option<String>>,
}

impl Decoding {
    pub(super) fn new(camera: &Camera, inventory: &'static Inventory, output: Arc<Output>) -> Self {
        Self {
            camera: camera.clone(),
            inventory,
            output,
            bin: gst::Bin::new(),
            chosen: OnceLock::new(),
            hardware_fault: Mutex::default(),
        }
    }

    /// Such as `video/x-h264`, once it is known.
    pub(super) fn media_type(&self) -> Option<&str> {
        self.chosen.get().map(|(media_type, _)| media_type.as_str())
    }

    /// `None` for raw video too.
    pub(super) fn chain(&self) -> Option<&Chain> {
        self.chosen.get()?.1.as_ref()
    }

    /// Ends the stream so that it is opened again in software. Without hardware it does nothing.
    pub(super) fn give_up_hardware(&self, cause: &dyn std::fmt::Display) {
        if let Some(chain) = self.chain().filter(|chain| chain.is_hardware)
            && !self.output.frames.has_ended()
        {
            let fault = format!("{} failed: {cause}", chain.decoder);
            lock(&self.hardware_fault).get_or_insert(fault.clone());
            self.output.frames.end(Err(Failure::camera(fault)));
        }
    }

    /// Links the chain between `encoded` and `sink` when the first caps pass.
    pub(super) fn insert(
        self: &Arc<Self>,
        encoded: &gst::Pad,
        sink: &gst::Element,
    ) -> Result<(), Failure> {
        let (input, exit) = (
            gst::GhostPad::builder(gst::PadDirection::Sink)
                .name("sink")
                .build(),
            gst::GhostPad::builder(gst::PadDirection::Src)
                .name("src")
                .build(),
        );
        self.bin.add_pad(&input)?;
        self.bin.add_pad(&exit)?;
        parse::link(encoded, input.upcast_ref())?;
        parse::link(exit.upcast_ref(), &pad(sink, "sink")?)?;
        // The pipeline owns this probe, and `self` a part of the pipeline.
        let decoding = Arc::downgrade(self);
        encoded.add_probe(PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
            if let Some(gst::EventView::Caps(event)) = info.event().map(|event| event.view())
                && let Some(decoding) = decoding.upgrade()
                && let Err(failure) = decoding.adapt(event.caps(), &input, &exit)
            {
                decoding.give_up_hardware(&failure);
                decoding.output.frames.end(Err(failure));
            }
            PadProbeReturn::Ok
        });
        Ok(())
    }

    fn adapt(
        self: &Arc<Self>,
        stream: &gst::CapsRef,
        input: &gst::GhostPad,
        exit: &gst::GhostPad,
    ) -> Result<(), Failure> {
        let fields = stream
            .structure(0)
            .ok_or_else(|| Failure::camera("it has no format"))?;
        let side = |name| fields.get::<i32>(name).ok()?.try_into().ok();
        let size = side("width").zip(side("height"));
        if self.chosen.get().is_none() {
            let chain = (self.inventory).choose(stream, self.camera.decoder == Decoder::Auto);
            let (_, chain) = self
                .chosen
                .get_or_init(|| (fields.name().to_string(), chain));
            let first = match chain.as_ref().filter(|chain| chain.is_hardware) {
                Some(chain) => self.add_hardware(chain, fields.name(), exit)?,
                None => self.add_software(size, exit)?,
            };
            self.resize(size);
            (self.bin.sync_children_states())
                .map_err(|_| Failure::camera("the decoder does not start"))?;
            return Ok(input.set_target(Some(&pad(&first, "sink")?))?);
        }
        self.resize(size);
        Ok(())
    }

    /// Tells a hardware scaler the size to give for a stream of this one.
    fn resize(&self, stored: Option<(u32, u32)>) {
        let (Some(chain), Some(stored)) = (self.chain(), stored) else {
            return;
        };
        let (width, height) =
            analysis::frame_size(&self.camera, self.output.orientation.get(), stored);
        // Hardware scales to NV12, whose sides are even.
        let (width, height) = (width.next_multiple_of(2), height.next_multiple_of(2));
        match (chain.scaling, self.bin.by_name("size")) {
            (Scaling::InDecoder, Some(decoder)) => {
                *lock(&self.output.stored_size) = Some(stored);
                decoder.set_property("width", width);
                decoder.set_property("height", height);
            }
            (Scaling::By(_), Some(filter)) => {
                let caps = gst::Caps::builder("video/x-raw")
                    .field("format", "NV12")
                    .field("width", width as i32)
                    .field("height", height as i32);
                filter.set_property("caps", caps.build());
            }
            _ => {}
        }
    }

    /// Returns the chain's first element.
    fn add_hardware(
        self: &Arc<Self>,
        chain: &Chain,
        media_type: &str,
        exit: &gst::GhostPad,
    ) -> Result<gst::Element, Failure> {
        let parser = PARSERS.iter().find(|(parsed, _)| *parsed == media_type);
        let parser = make(parser.map_or("identity", |(_, parser)| parser))?;
        let decoder = make(&chain.decoder)?;
        refuse_damage(&decoder);
        let mut elements = vec![parser.clone(), decoder.clone()];
        match chain.scaling {
            Scaling::Cpu => {}
            Scaling::InDecoder => {
                decoder.set_property("name", "size");
                if decoder.has_property("format") {
                    decoder.set_property_from_str("format", "NV12");
                }
            }
            Scaling::By(scaler) => {
                let filter = make("capsfilter")?;
                filter.set_property("name", "size");
                elements.extend([make(scaler)?, filter]);
                self.output.thin_before_scaler(&pad(&decoder, "src")?);
            }
        }
        self.bin.add_many(&elements)?;
        gst::Element::link_many(&elements)?;
        exit.set_target(Some(&pad(elements.last().unwrap_or(&decoder), "src")?))?;
        self.notice_silence(&pad(&decoder, "sink")?);
        Ok(parser)
    }

    /// A chain that has given one picture is sound: what it holds back later is damage.
    fn notice_silence(self: &Arc<Self>, input: &gst::Pad) {
        let (decoding, mut taken) = (Arc::downgrade(self), 0u32);
        gates::filter(input, move |_, picture| {
            taken = taken.saturating_add(u32::from(taken > 0 || gates::is_keyframe(picture)));
            if taken == MAX_UNANSWERED_PICTURES
                && let Some(decoding) = decoding.upgrade()
            {
                decoding.give_up_if_silent();
            }
            true
        });
    }

    pub(super) fn give_up_if_silent(&self) {
        if !self.output.has_given_picture() {
            self.give_up_hardware(&"it gives no pictures");
        }
    }

    fn add_software(
        &self,
        size: Option<(u32, u32)>,
        exit: &gst::GhostPad,
    ) -> Result<gst::Element, Failure> {
        let decodebin = make("decodebin")?;
        // `force-sw-decoders` goes by the class, which Rockchip's decoders lack.
        decodebin.connect("autoplug-select", false, |arguments| {
            let factory = arguments[3].get::<gst::ElementFactory>().ok();
            let is_hardware = factory.is_some_and(|it| choice::is_hardware(&it.name(), it.klass()));
            let results =
                glib::EnumClass::with_type(glib::Type::from_name("GstAutoplugSelectResult")?)?;
            results.to_value_by_nick(if is_hardware { "skip" } else { "try" })
        });
        let is_small =
            size.is_none_or(|(width, height)| width.saturating_mul(height) <= ONE_THREAD_PIXELS);
        if let Some(bin) = decodebin.downcast_ref::<gst::Bin>() {
            bin.connect_element_added(move |_, element| {
                refuse_damage(element);
                let is_libav = element
                    .factory()
                    .is_some_and(|it| it.name().starts_with("avdec_"));
                if is_libav && is_small && element.has_property("max-threads") {
                    element.set_property("max-threads", 1);
                }
            });
        }
        self.bin.add(&decodebin)?;
        let exit = exit.clone();
        decodebin.connect_pad_added(move |decodebin, decoded| {
            if exit.set_target(Some(decoded)).is_err() {
                let caps = decoded.query_caps(None);
                gst::element_error!(
                    decodebin,
                    gst::StreamError::Format,
                    ("its video cannot be used: {caps}")
                );
            }
        });
        Ok(decodebin)
    }
}

/// Has a decoder keep the pictures that it knows to be damaged: libav's, and Rockchip's.
fn refuse_damage(decoder: &gst::Element) {
    for property in ["output-corrupt", "ignore-error"] {
        if decoder.has_property(property) {
            decoder.set_property(property, false);
        }
    }
}
