//! The elements that decode a stream, and scale it where hardware can.

use std::sync::Arc;

use gst::glib;
use gst::prelude::*;
use gst::{PadProbeReturn, PadProbeType};
use parking_lot::Mutex;

use super::choice::{self, Chain, Hardware, Inventory, Scaling};
use super::output::Output;
use super::{Plan, gates, limits, parse};
use crate::config::Camera;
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

/// Properties that are turned off wherever a decoder has them. libav's and Rockchip's would hand on
/// pictures that they know to be damaged, and Rockchip's may compress frames for the display.
const UNWANTED: [&str; 4] = ["output-corrupt", "ignore-error", "arm-afbc", "fbc"];

type Size = (u32, u32);

/// Builds the chain once the stream's format and size are known.
pub(super) struct Decoding {
    camera: Camera,
    inventory: &'static Inventory,
    hardware: Hardware,
    output: Arc<Output>,
    /// Holds the chain, so that an error can be told from the source's own.
    pub(super) bin: gst::Bin,
    input: gst::GhostPad,
    exit: gst::GhostPad,
    built: Mutex<Option<Built>>,
    /// Why the hardware chain was given up.
    pub(super) hardware_fault: Mutex<Option<String>>,
}

#[derive(Clone)]
struct Built {
    media_type: String,
    /// `None` for raw video too.
    chain: Option<Chain>,
    /// What a decoder that scales was told to give. It cannot be told again.
    decoder_size: Option<Size>,
}

impl Decoding {
    pub(super) fn new(plan: &Plan, output: Arc<Output>) -> Self {
        let ghost = |direction, name| gst::GhostPad::builder(direction).name(name).build();
        Self {
            camera: plan.camera.clone(),
            inventory: plan.inventory,
            hardware: plan.hardware,
            output,
            bin: gst::Bin::new(),
            input: ghost(gst::PadDirection::Sink, "sink"),
            exit: ghost(gst::PadDirection::Src, "src"),
            built: Mutex::default(),
            hardware_fault: Mutex::default(),
        }
    }

    /// Such as `video/x-h264`, once it is known.
    pub(super) fn media_type(&self) -> Option<String> {
        Some(self.built.lock().clone()?.media_type)
    }

    pub(super) fn chain(&self) -> Option<Chain> {
        self.built.lock().clone()?.chain
    }

    /// Ends the stream so that it is opened again with less hardware. Without any it does nothing.
    pub(super) fn give_up_hardware(&self, cause: &dyn std::fmt::Display) {
        if let Some(chain) = self.chain().filter(|chain| chain.is_hardware)
            && !self.output.frames.has_ended()
        {
            let fault = format!("{} failed: {cause}", chain.decoder);
            self.hardware_fault.lock().get_or_insert(fault.clone());
            self.output.frames.end(Err(Failure::camera(fault)));
        }
    }

    /// Links the chain between `encoded` and `sink`. A parser's first caps may lack the size, so it
    /// waits for caps that have one, or else for the first picture.
    pub(super) fn insert(
        self: &Arc<Self>,
        encoded: &gst::Pad,
        sink: &gst::Element,
    ) -> Result<(), Failure> {
        self.bin.add_pad(&self.input)?;
        self.bin.add_pad(&self.exit)?;
        parse::link(encoded, self.input.upcast_ref())?;
        parse::link(self.exit.upcast_ref(), &pad(sink, "sink")?)?;
        // The pipeline owns this probe, and `self` a part of the pipeline.
        let decoding = Arc::downgrade(self);
        let watched = PadProbeType::EVENT_DOWNSTREAM | PadProbeType::BUFFER;
        encoded.add_probe(watched, move |pad, info| {
            let Some(decoding) = decoding.upgrade() else {
                return PadProbeReturn::Ok;
            };
            let is_built = decoding.built.lock().is_some();
            let stream = match info.event().map(|event| event.view()) {
                Some(gst::EventView::Caps(event)) => {
                    Some(event.caps_owned()).filter(|caps| limits::size_in(caps).is_some())
                }
                Some(gst::EventView::Eos(_)) if !is_built => {
                    decoding.output.frames.end(Ok(()));
                    None
                }
                None if !is_built => pad.current_caps(),
                _ => None,
            };
            if let Some(Err(failure)) = stream.map(|stream| decoding.adapt(&stream)) {
                decoding.give_up_hardware(&failure);
                decoding.output.frames.end(Err(failure));
            }
            PadProbeReturn::Ok
        });
        Ok(())
    }

    fn adapt(self: &Arc<Self>, stream: &gst::CapsRef) -> Result<(), Failure> {
        let stored = limits::size_in(stream);
        let orientation = self.output.orientation.get();
        let wanted = stored.map(|stored| analysis::frame_size(&self.camera, orientation, stored));
        let best = self.inventory.choose(stream, self.hardware);
        let can_scale = (best.as_ref()).is_some_and(|chain| chain.scaling == Scaling::InDecoder);
        let decoder_size = (stored.zip(wanted).filter(|_| can_scale))
            .and_then(|(stored, wanted)| choice::rga_size(stored, wanted));
        *self.output.stored_size.lock() = stored.filter(|_| decoder_size.is_some());

        let before = self.built.lock().clone();
        if before.is_none_or(|built| built.decoder_size != decoder_size) {
            let fields =
                (stream.structure(0)).ok_or_else(|| Failure::camera("it has no format"))?;
            let built = Built {
                media_type: fields.name().to_string(),
                chain: match can_scale && decoder_size.is_none() {
                    true => self.inventory.choose(stream, Hardware::Decodes),
                    false => best,
                },
                decoder_size,
            };
            self.build(built, stored)?;
        }
        if let Some((filter, (width, height))) = self.bin.by_name("size").zip(wanted) {
            // Hardware scales to NV12, whose sides are even.
            let caps = gst::Caps::builder("video/x-raw")
                .field("format", "NV12")
                .field("width", width.next_multiple_of(2) as i32)
                .field("height", height.next_multiple_of(2) as i32);
            filter.set_property("caps", caps.build());
        }
        Ok(())
    }

    /// Takes the place of any chain before it.
    fn build(self: &Arc<Self>, built: Built, stored: Option<Size>) -> Result<(), Failure> {
        for element in self.bin.children() {
            let _ = element.set_state(gst::State::Null);
            self.bin.remove(&element)?;
        }
        *self.built.lock() = Some(built.clone());
        let first = match built.chain.as_ref().filter(|chain| chain.is_hardware) {
            Some(chain) => self.add_hardware(chain, &built)?,
            None => self.add_software(stored)?,
        };
        (self.bin.sync_children_states())
            .map_err(|_| Failure::camera("the decoder does not start"))?;
        Ok(self.input.set_target(Some(&pad(&first, "sink")?))?)
    }

    /// Returns the chain's first element.
    fn add_hardware(
        self: &Arc<Self>,
        chain: &Chain,
        built: &Built,
    ) -> Result<gst::Element, Failure> {
        let parser = PARSERS
            .iter()
            .find(|(parsed, _)| *parsed == built.media_type);
        let parser = make(parser.map_or("identity", |(_, parser)| parser))?;
        let decoder = make(&chain.decoder)?;
        turn_off_unwanted(&decoder);
        let mut elements = vec![parser.clone(), decoder.clone()];
        if let Some((width, height)) = built.decoder_size {
            decoder.set_property("width", width);
            decoder.set_property("height", height);
            if decoder.has_property("format") {
                decoder.set_property_from_str("format", "NV12");
            }
        }
        if let Scaling::By(scaler) = chain.scaling {
            let filter = make("capsfilter")?;
            filter.set_property("name", "size");
            elements.extend([make(scaler)?, filter]);
            self.output.thin_before_scaler(&pad(&decoder, "src")?);
        }
        self.bin.add_many(&elements)?;
        gst::Element::link_many(&elements)?;
        self.exit
            .set_target(Some(&pad(elements.last().unwrap_or(&decoder), "src")?))?;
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

    fn add_software(&self, size: Option<Size>) -> Result<gst::Element, Failure> {
        let decodebin = make("decodebin")?;
        keep_to_software(&decodebin);
        let is_small =
            size.is_none_or(|(width, height)| width.saturating_mul(height) <= ONE_THREAD_PIXELS);
        if let Some(bin) = decodebin.downcast_ref::<gst::Bin>() {
            bin.connect_element_added(move |_, element| {
                turn_off_unwanted(element);
                let is_libav = element
                    .factory()
                    .is_some_and(|it| it.name().starts_with("avdec_"));
                if is_libav && is_small && element.has_property("max-threads") {
                    element.set_property("max-threads", 1);
                }
            });
        }
        self.bin.add(&decodebin)?;
        let exit = self.exit.clone();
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

/// `force-sw-decoders` goes by an element's class, and so lets Rockchip's decoders in.
pub(crate) fn keep_to_software(decodebin: &gst::Element) {
    decodebin.connect("autoplug-select", false, |arguments| {
        let factory = arguments[3].get::<gst::ElementFactory>().ok();
        let is_hardware = factory.is_some_and(|it| choice::is_hardware(&it.name(), it.klass()));
        let results =
            glib::EnumClass::with_type(glib::Type::from_name("GstAutoplugSelectResult")?)?;
        results.to_value_by_nick(if is_hardware { "skip" } else { "try" })
    });
}

fn turn_off_unwanted(decoder: &gst::Element) {
    for property in UNWANTED {
        if decoder.has_property(property) {
            decoder.set_property(property, false);
        }
    }
}
