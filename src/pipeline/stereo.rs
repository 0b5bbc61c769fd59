//! A camera's `stereo` table, as an `oclstereo` element, and the depths that it gives.

use std::ops::RangeInclusive;
use std::time::Duration;

use gst::glib::{self, ParamFlags};
use gst::prelude::*;

use super::make;
use crate::config::{Camera, Invalid, Stereo};

/// Properties that the daemon sets.
const RESERVED: [&str; 2] = ["device", "camera-size"];

pub(super) fn validate(stereo: &Stereo) -> Result<(), Invalid> {
    let fault = element(stereo)?.emit_by_name::<Option<String>>("check-calibration", &[]);
    fault.map_or(Ok(()), |fault| Err(Invalid::new("calibration", fault)))
}

pub(super) fn element(stereo: &Stereo) -> Result<gst::Element, Invalid> {
    let element = make("oclstereo").map_err(|cause| Invalid::new("layout", cause))?;
    let files = [
        ("calibration", &stereo.calibration),
        ("calibration-right", &stereo.calibration_right),
    ];
    for (key, path) in files {
        if let Some(path) = path {
            path.metadata()
                .map_err(|cause| Invalid::new(key, format!("{}: {cause}", path.display())))?;
            element.set_property(key, &*path.to_string_lossy());
        }
    }
    for (key, value) in &stereo.properties {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        set(&element, key, &text).map_err(|reason| Invalid::new(key, reason))?;
    }
    Ok(element)
}

fn set(element: &gst::Element, key: &str, text: &str) -> Result<(), String> {
    let all = element.list_properties();
    let own = all.iter().filter(|property| {
        property.owner_type() == element.type_()
            && property.flags().contains(ParamFlags::WRITABLE)
            && !RESERVED.contains(&property.name())
    });
    let Some(property) = own.clone().find(|property| property.name() == key) else {
        let keys: Vec<_> = own.map(|property| property.name()).collect();
        return Err(format!(
            "unknown key; allowed are right-uri, {}",
            keys.join(", ")
        ));
    };
    let value = (!text.contains('\0'))
        .then(|| glib::Value::deserialize_with_pspec(text, property).ok())
        .flatten()
        .filter(|_| {
            range(property)
                .is_none_or(|range| text.parse().is_ok_and(|number| range.contains(&number)))
        });
    let value =
        value.ok_or_else(|| format!("{text:?} is not allowed; give {}", allowed(property)))?;
    element.set_property_from_value(key, &value);
    Ok(())
}

fn range(property: &glib::ParamSpec) -> Option<RangeInclusive<f64>> {
    macro_rules! of_kinds {
        ($($kind:ident),*) => {$(
            if let Some(number) = property.downcast_ref::<glib::$kind>() {
                return Some(number.minimum() as f64..=number.maximum() as f64);
            }
        )*};
    }
    of_kinds!(
        ParamSpecInt,
        ParamSpecUInt,
        ParamSpecInt64,
        ParamSpecFloat,
        ParamSpecDouble
    );
    None
}

fn allowed(property: &glib::ParamSpec) -> String {
    if let Some(range) = range(property) {
        return format!("a number from {} to {}", range.start(), range.end());
    }
    match glib::EnumClass::with_type(property.value_type()) {
        Some(choices) => {
            let nicks: Vec<_> = choices
                .values()
                .iter()
                .map(|choice| choice.nick())
                .collect();
            format!("one of {}", nicks.join(", "))
        }
        None => "true or false".to_owned(),
    }
}

/// How many views a camera's frame has across and down.
pub(super) fn views(camera: &Camera) -> (u32, u32) {
    let layout =
        (camera.stereo.as_ref()).and_then(|stereo| stereo.properties.get("layout")?.as_str());
    match layout {
        Some("side-by-side") => (2, 1),
        Some("top-bottom") => (1, 2),
        _ => (1, 1),
    }
}

pub(super) fn max_skew(stereo: &Stereo) -> Option<Duration> {
    let nanoseconds = element(stereo).ok()?.property::<i64>("max-skew");
    nanoseconds.try_into().ok().map(Duration::from_nanos)
}
