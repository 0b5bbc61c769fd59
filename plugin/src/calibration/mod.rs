//! From a stereo camera's calibration files to rectified views and depth in metres.
//!
//! An element loads a [`Calibration`] when it starts, and
//! [`fit`](Calibration::fit)s it to each new stream.

mod entries;
mod formats;
mod geometry;
mod numbers;
mod rectification;
#[cfg(test)]
mod tests;

use flowsentry_kernels::{Device, Size};
use gst::glib;
use gst_video::VideoInfo;

use entries::Entries;
use formats::ParsedRig;
use geometry::Rig;
pub(crate) use rectification::Rectification;

use crate::failure::{Failure, Result};
use crate::input;
use crate::meta::disparity::DepthScale;

/// How much a stream's shape may differ from the calibrated one: scalers round the sides.
const ASPECT_TOLERANCE: f64 = 0.02;
/// A file that has no picture size is taken to be for a stream in which its principal point lies this
/// close to the middle, as a share of a side. Distances are then off by twice that at most.
const MAX_OFF_CENTRE: f64 = 0.02;
/// A longer one is more likely in another unit.
const USUAL_BASELINE_M: f64 = 3.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclCalibrationUnit")]
pub(crate) enum Unit {
    #[default]
    #[enum_value(name = "Metres", nick = "m")]
    Metres,
    #[enum_value(name = "Centimetres", nick = "cm")]
    Centimetres,
    #[enum_value(name = "Millimetres", nick = "mm")]
    Millimetres,
}

impl Unit {
    fn metres(self) -> f64 {
        match self {
            Self::Metres => 1.0,
            Self::Centimetres => 1e-2,
            Self::Millimetres => 1e-3,
        }
    }
}

/// What an element's properties add to the files.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Hints {
    pub unit: Option<Unit>,
    /// The size that was calibrated.
    pub size: Option<Size>,
    /// That of the camera's views, if they were scaled on the way.
    pub camera_size: Option<Size>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Calibration {
    name: String,
    /// For a grey stream, and for one in colour. Baselines are in metres.
    rigs: [Vec<ParsedRig>; 2],
    camera_size: Option<Size>,
}

impl Calibration {
    /// Reads the files of the properties `calibration` and `calibration-right`, if any are named.
    pub fn load(paths: [Option<String>; 2], hints: Hints) -> Result<Option<Self>> {
        let paths = match paths.map(|path| path.filter(|path| !path.is_empty())) {
            [None, None] => return Ok(None),
            [None, Some(_)] => {
                let cure =
                    "calibration-right needs calibration, the left camera's file or intrinsics";
                return Err(Failure::Settings(cure.into()));
            }
            paths => Vec::from_iter(paths.into_iter().flatten()),
        };
        let read = |path: &String| {
            let refused = |fault| Failure::File(format!("the calibration {path} {fault}"));
            Entries::read(path).map_err(refused)
        };
        let files = paths.iter().map(read).collect::<Result<Vec<_>>>()?;
        let files = Vec::from_iter(files.into_iter().flatten());
        Self::new(paths.join(" and "), &files, hints).map(Some)
    }

    fn new(name: String, files: &[Entries], hints: Hints) -> Result<Self> {
        let rigs = |colour| {
            let mut rigs = formats::describe(files, colour)?;
            for parsed in &mut rigs {
                check(&parsed.rig)?;
                parsed.rig.baseline[0] = baseline_m(parsed, hints.unit)?;
            }
            match hints.size {
                Some(size) => of_size(&rigs, size).map(|parsed| vec![parsed]),
                None => Ok(rigs),
            }
        };
        let rigs = |colour| rigs(colour).map_err(|fault: String| refusal(&name, &fault));
        let rigs = [rigs(false)?, rigs(true)?];
        Ok(Self {
            name,
            rigs,
            camera_size: hints.camera_size,
        })
    }

    /// What gives depth for views like `view`, and what rectifies them unless they already are.
    pub fn fit(
        &self,
        device: &Device,
        view: &VideoInfo,
    ) -> Result<(DepthScale, Option<Rectification>)> {
        let (rig, scale) = self.rig_for(input::size(view), !view.is_gray())?;
        if rig.views.iter().all(|view| view.is_rectified()) {
            return Ok((scale, None));
        }
        Ok((scale, Some(Rectification::new(device, view, &rig)?)))
    }

    fn rig_for(&self, size: Size, colour: bool) -> Result<(Rig, DepthScale)> {
        let rigs = &self.rigs[usize::from(colour)];
        let chosen = choose(rigs, self.camera_size.unwrap_or(size));
        let (rig, calibrated) = chosen.map_err(|fault| refusal(&self.name, &fault))?;
        let rig = rig.scaled([0, 1].map(|axis| sides(size)[axis] / calibrated[axis]));
        let [left, right] = rig.views.map(|view| view.rectified);
        let scale = DepthScale {
            focal_length_px: left.focal_px[0],
            focal_length_y_px: left.focal_px[1],
            principal_px: left.centre_px,
            baseline_m: rig.baseline[0],
            offset_px: right.centre_px[0] - left.centre_px[0],
        };
        Ok((rig, scale))
    }
}

/// Reads the text of `property`, as in `1280x720`.
pub(crate) fn parse_size(property: &str, text: Option<String>) -> Result<Option<Size>> {
    let parse = |text: String| {
        let side = |side: &str| side.trim().parse().ok().filter(|&px| px > 0);
        let sides = text.split_once(['x', 'X']);
        let size = sides.and_then(|(width, height)| Some(Size::new(side(width)?, side(height)?)));
        size.ok_or_else(|| {
            Failure::Settings(format!(
                "{property} is \"{text:.40}\": give one view's size, as in 1280x720"
            ))
        })
    };
    text.filter(|text| !text.is_empty()).map(parse).transpose()
}

fn sides(size: Size) -> [f64; 2] {
    [size.width as f64, size.height as f64]
}

/// A format's own unit holds, unless it gives so long a baseline that the board was measured in another.
fn baseline_m(parsed: &ParsedRig, unit: Option<Unit>) -> Result<f64, String> {
    let (length, given_m) = (parsed.rig.baseline[0], unit.map(Unit::metres));
    let likely_m = length * parsed.unit_m.or(given_m).unwrap_or(1.0);
    match given_m {
        _ if likely_m <= USUAL_BASELINE_M => Ok(likely_m),
        Some(unit_m) => Ok(length * unit_m),
        None => Err(format!(
            "its cameras would be {likely_m:.1} m apart: set calibration-unit to the unit of its \
             baseline, mm, cm or m"
        )),
    }
}

/// The rig that was calibrated at `size`.
fn of_size(rigs: &[ParsedRig], size: Size) -> Result<ParsedRig, String> {
    let size_px = Some(sides(size));
    let found = rigs
        .iter()
        .find(|parsed| parsed.size_px.or(size_px) == size_px);
    let fault = || {
        format!(
            "it is for views of {}, and calibration-size is {size}",
            list_sizes(rigs)
        )
    };
    found
        .map(|&parsed| ParsedRig { size_px, ..parsed })
        .ok_or_else(fault)
}

/// The rig for a camera whose views have `size`, and the size that it was calibrated at.
fn choose(rigs: &[ParsedRig], size: Size) -> Result<(Rig, [f64; 2]), String> {
    let stream = sides(size);
    if let Ok(parsed) = of_size(rigs, size) {
        let [x, y] = parsed.rig.views[0].lens.pinhole.centre_px;
        let is_off = |px: f64, side: f64| ((px + 0.5) / side - 0.5).abs() > MAX_OFF_CENTRE;
        if rigs[0].size_px.is_none() && (is_off(x, stream[0]) || is_off(y, stream[1])) {
            return Err(format!(
                "it does not give its picture size, and its principal point ({x:.0}, {y:.0}) is not \
                 in the middle of views of {size}: set calibration-size to the size that was \
                 calibrated, as in calibration-size={size}"
            ));
        }
        return Ok((parsed.rig, stream));
    }
    let sized = rigs
        .iter()
        .filter_map(|parsed| Some((parsed.rig, parsed.size_px?)));
    let mut alike = sized
        .filter(|(_, [x, y])| (stream[0] * y / (stream[1] * x) - 1.0).abs() <= ASPECT_TOLERANCE);
    let sizes = list_sizes(rigs);
    match (alike.next(), alike.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), Some(_)) => Err(format!(
            "it is for views of {sizes}: set calibration-size to the one that {size} was scaled from"
        )),
        _ => Err(format!(
            "it is for views of {sizes}, and {size} has another shape. If the stream is only \
             squeezed, scale it back; if it is cropped, calibrate the camera in this mode"
        )),
    }
}

fn list_sizes(rigs: &[ParsedRig]) -> String {
    let sizes = rigs.iter().filter_map(|parsed| parsed.size_px);
    Vec::from_iter(sizes.map(|[x, y]| format!("{x}x{y}"))).join(" or ")
}

fn refusal(name: &str, fault: &str) -> Failure {
    Failure::Settings(format!("the calibration {name} cannot be used: {fault}"))
}

/// Refuses a rig whose rows would not match from left to right.
fn check(rig: &Rig) -> Result<(), String> {
    const TOLERANCE_PX: f64 = 0.1;
    let [left, right] = rig.views.map(|view| view.rectified);
    let shared = |view: geometry::Pinhole| [view.focal_px[0], view.focal_px[1], view.centre_px[1]];
    let mut pairs = shared(left).into_iter().zip(shared(right));
    let fault = match rig.baseline {
        [0.0, 0.0] => "the cameras stand in the same place: calibrate them as a stereo pair",
        [x, y] if y.abs() > x.abs() => {
            "the cameras are not side by side: turn both views a quarter turn and calibrate those"
        }
        [..0.0, _] => "its second camera is left of its first: swap the two cameras",
        [x, _] if x.is_finite() && pairs.all(|(a, b)| (a - b).abs() < TOLERANCE_PX) => {
            return Ok(());
        }
        _ => "its rectified views differ in focal length or rows: calibrate the cameras as a pair",
    };
    Err(fault.into())
}
