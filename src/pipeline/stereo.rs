//! A camera's `stereo` table, as an `oclstereo` element.

use std::ops::RangeInclusive;
use std::time::Duration;

use gst::glib::{self, ParamFlags};
use gst::prelude::*;
use serde_json::json;

use super::{Failure, make};
use crate::config::{Camera, Invalid, Stereo, Table};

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

/// Those that the table may set.
fn properties(element: &gst::Element) -> Vec<glib::ParamSpec> {
    let mut own = element.list_properties().to_vec();
    own.retain(|property| {
        property.owner_type() == element.type_()
            && property.flags().contains(ParamFlags::WRITABLE)
            && !RESERVED.contains(&property.name())
    });
    own
}

/// The JSON Schema of each of those, by its name.
pub(crate) fn schemas() -> Result<Table, Failure> {
    let entry = |property: &glib::ParamSpec| {
        let mut schema = match (range(property), choices(property)) {
            (Some(range), _) => {
                json!({"type": "number", "minimum": range.start(), "maximum": range.end()})
            }
            (_, Some(choices)) => json!({"enum": choices}),
            _ if property.value_type() == glib::Type::BOOL => json!({"type": "boolean"}),
            _ => json!({"type": "string"}),
        };
        schema["description"] = property.blurb().unwrap_or_default().into();
        (property.name().to_owned(), schema)
    };
    Ok(properties(&make("oclstereo")?).iter().map(entry).collect())
}

fn set(element: &gst::Element, key: &str, text: &str) -> Result<(), String> {
    let own = properties(element);
    let Some(property) = own.iter().find(|property| property.name() == key) else {
        let keys: Vec<_> = own.iter().map(|property| property.name()).collect();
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

fn choices(property: &glib::ParamSpec) -> Option<Vec<String>> {
    let class = glib::EnumClass::with_type(property.value_type())?;
    Some(
        class
            .values()
            .iter()
            .map(|it| it.nick().to_owned())
            .collect(),
    )
}

fn allowed(property: &glib::ParamSpec) -> String {
    if let Some(range) = range(property) {
        return format!("a number from {} to {}", range.start(), range.end());
    }
    match choices(property) {
        Some(choices) => format!("one of {}", choices.join(", ")),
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
