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

pub(crate) fn device() -> glib::ParamSpec {
    glib::ParamSpecString::builder("device")
        .nick("Device")
        .blurb("auto (the first GPU, else a CPU runtime), gpu, cpu, or part of a device's name")
        .default_value(DEFAULT_DEVICE)
        .mutable_ready()
        .build()
}

pub(crate) fn quality() -> glib::ParamSpec {
    glib::ParamSpecEnum::builder_with_default("quality", Quality::default())
        .nick("Quality")
        .blurb("Decides every tuning property that is left at -1")
        .mutable_ready()
        .build()
}

/// A whole number up to `maximum`, or -1 for what `quality` decides.
pub(crate) fn tuning_count(name: &str, blurb: &str, maximum: i32) -> glib::ParamSpec {
    glib::ParamSpecInt::builder(name)
        .blurb(&format!("{blurb} (-1: by quality)"))
        .minimum(-1)
        .maximum(maximum)
        .default_value(-1)
        .mutable_ready()
        .build()
}

/// A number up to `maximum`, or -1 for what `quality` decides.
pub(crate) fn tuning_amount(name: &str, blurb: &str, maximum: f64) -> glib::ParamSpec {
    glib::ParamSpecDouble::builder(name)
        .blurb(&format!("{blurb} (-1: by quality)"))
        .minimum(-1.0)
        .maximum(maximum)
        .default_value(-1.0)
        .mutable_ready()
        .build()
}

/// What a [`tuning_count`] was set to.
pub(crate) fn count(value: i32) -> Option<usize> {
    usize::try_from(value).ok()
}

/// What a [`tuning_amount`] was set to.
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

/// Declares each property once, for the struct, its default, and both directions.
macro_rules! settings {
    ($($name:literal => $field:ident: $kind:ty = $default:expr),+ $(,)?) => {
        #[derive(Clone, Debug)]
        pub(super) struct Settings {
            $(pub $field: $kind),+
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: $default),+ }
            }
        }

        impl Settings {
            /// GLib has checked the name and the type.
            pub fn set(&mut self, name: &str, value: &glib::Value) {
                match name {
                    $($name => self.$field = value.get().unwrap_or($default),)+
                    _ => unreachable!("{name} is no property"),
                }
            }

            pub fn get(&self, name: &str) -> glib::Value {
                match name {
                    $($name => self.$field.to_value(),)+
                    _ => unreachable!("{name} is no property"),
                }
            }
        }
    };
}
pub(crate) use settings;
