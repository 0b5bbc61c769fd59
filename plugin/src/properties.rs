//! The properties that the elements have in common.

use std::fmt::Display;

use flowsentry_kernels::Device;
use gst::glib::{self, value::FromValue};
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

/// A property's range cannot leave gaps. This moves a value out of one, by `usable`, and says so.
pub(crate) fn mend<T>(element: &impl IsA<gst::Element>, names: &[&str], usable: impl Fn(T) -> T)
where
    T: for<'a> FromValue<'a> + Into<glib::Value> + Copy + PartialEq + Display + 'static,
{
    let element = element.as_ref();
    for name in names {
        let given = element.property::<T>(name);
        let used = usable(given);
        if used != given {
            element.set_property(name, used);
            let text = format!("{name}={given} cannot be used, so it is {used}");
            gst::element_warning!(element, gst::ResourceError::Settings, ("{text}"));
        }
    }
}

/// For [`mend`]: a count of none is left to `quality`.
pub(crate) fn at_least_one(count: i32) -> i32 {
    if count < 1 { -1 } else { count }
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
