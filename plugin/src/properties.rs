//! The properties that the elements have in common.

use flowsentry_kernels::Device;
use gst::glib;
use gst::prelude::*;

use crate::failure::Result;

pub(crate) const DEFAULT_DEVICE: &str = "auto";
pub(crate) const DEVICE_BLURB: &str =
    "auto (the first GPU, else a CPU runtime), gpu, cpu, or part of a device's name";
pub(crate) const QUALITY_BLURB: &str = "Decides every tuning property that is left at -1";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclQuality")]
pub(crate) enum Quality {
    #[enum_value(name = "The least time per frame", nick = "fast")]
    Fast,
    #[default]
    #[enum_value(name = "A balance of time and accuracy", nick = "balanced")]
    Balanced,
    #[enum_value(name = "The least error", nick = "accurate")]
    Accurate,
}

impl From<Quality> for flowsentry_kernels::Quality {
    fn from(quality: Quality) -> Self {
        match quality {
            Quality::Fast => Self::Fast,
            Quality::Balanced => Self::Balanced,
            Quality::Accurate => Self::Accurate,
        }
    }
}

/// What a tuning property was set to, or `None` for the -1 that leaves it to `quality`.
pub(crate) fn count(value: i32) -> Option<usize> {
    usize::try_from(value).ok()
}

/// As [`count`], for a property that is not a whole number.
pub(crate) fn amount(value: f64) -> Option<f32> {
    (value >= 0.0).then_some(value as f32)
}

/// Opens what the `device` property names. Called in `start`, so that an element can be made and
/// inspected on a machine without OpenCL.
pub(crate) fn open_device(
    element: &impl IsA<gst::Element>,
    selector: Option<&str>,
) -> Result<Device> {
    let selector = selector.unwrap_or(DEFAULT_DEVICE);
    let device = Device::open(selector)?;
    if selector == DEFAULT_DEVICE && !device.info().is_gpu {
        gst::element_warning!(
            element.as_ref(),
            gst::ResourceError::NotFound,
            (
                "No OpenCL GPU was found, so this runs on the CPU ({}). Install the GPU's OpenCL driver, or set device=cpu.",
                device.info().name
            )
        );
    }
    Ok(device)
}
