//! From a stereo camera's calibration files to rectified views and depth in metres.
//!
//! An element loads a [`Calibration`] when it starts, and
//! [`fit`](Calibration::fit)s it to each new stream.

mod entries;
mod formats;
mod geometry;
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
/// How far a lens's axis usually meets the picture from its middle, and how far it can, as a share
/// of a side. They tell whether a file that has no picture size suits a stream.
const USUAL_OFF_CENTRE: f64 = 0.05;
const MAX_OFF_CENTRE: f64 = 0.12;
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

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Calibration {
    name: String,
    /// For a grey stream, and for one in colour.
    rigs: [Vec<ParsedRig>; 2],
    unit: Unit,
}

impl Calibration {
    /// Reads the files of the properties `calibration` and `calibration-right`, if any are named.
    pub fn load(paths: [Option<String>; 2], unit: Unit) -> Result<Option<Self>> {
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
        Self::new(paths.join(" and "), &files, unit).map(Some)
    }

    fn new(name: String, files: &[Entries], unit: Unit) -> Result<Self> {
        let rigs = |colour| {
            let rigs = formats::describe(files, colour)?;
            rigs.iter().try_for_each(|found| check(&found.rig))?;
            Ok(rigs)
        };
        let rigs = |colour| rigs(colour).map_err(|fault: String| refusal(&name, &fault));
        let rigs = [rigs(false)?, rigs(true)?];
        Ok(Self { name, rigs, unit })
    }

    fn baseline_m(&self, parsed: &ParsedRig) -> f64 {
        parsed.rig.baseline[0] * parsed.unit_m.unwrap_or(self.unit.metres())
    }

    /// What is worth a warning.
    pub fn unit_warning(&self) -> Option<String> {
        let unitless = self.rigs[0].iter().find(|rig| rig.unit_m.is_none())?;
        let (name, baseline_m) = (&self.name, self.baseline_m(unitless));
        (baseline_m > USUAL_BASELINE_M).then(|| {
            format!(
                "By the calibration {name}, the cameras are {baseline_m:.1} m apart. \
                 If they are not, set calibration-unit to mm or cm."
            )
        })
    }

    /// What is worth a warning about views like `view`.
    pub fn size_warning(&self, view: &VideoInfo) -> Option<String> {
        let parsed = self.rigs[usize::from(!view.is_gray())].first()?;
        let (name, fault) = (
            &self.name,
            misfit(parsed, input::size(view), USUAL_OFF_CENTRE)?,
        );
        Some(format!(
            "Distances by the calibration {name} may be wrong: {fault}."
        ))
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
        let stream = [size.width as f64, size.height as f64];
        let scale_of = |parsed: &ParsedRig| {
            let calibrated = parsed.size_px.unwrap_or(stream);
            [0, 1].map(|axis| stream[axis] / calibrated[axis])
        };
        let has_its_shape = |parsed: &&ParsedRig| {
            let [across, down] = scale_of(parsed);
            (across / down - 1.0).abs() <= ASPECT_TOLERANCE
        };
        let rigs = &self.rigs[usize::from(colour)];
        let Some(parsed) = rigs.iter().find(has_its_shape) else {
            let sizes = rigs.iter().filter_map(|parsed| parsed.size_px);
            let sizes: Vec<_> = sizes.map(|[x, y]| format!("{x}x{y}")).collect();
            let fault = format!(
                "it is for views of {}, and {size} has another shape. If the stream is only \
                 squeezed, scale it back; if it is cropped, calibrate the camera in this mode",
                sizes.join(" or ")
            );
            return Err(refusal(&self.name, &fault));
        };
        let rig = parsed.rig.scaled(scale_of(parsed));
        if let Some(fault) = misfit(parsed, size, MAX_OFF_CENTRE) {
            return Err(refusal(&self.name, &fault));
        }
        let [left, right] = rig.views.map(|view| view.rectified);
        let scale = DepthScale {
            focal_length_px: left.focal_px[0],
            focal_length_y_px: left.focal_px[1],
            principal_px: left.centre_px,
            baseline_m: self.baseline_m(parsed),
            offset_px: right.centre_px[0] - left.centre_px[0],
        };
        Ok((rig, scale))
    }
}

/// Says so if a calibration has no picture size, and its principal point lies more than
/// `off_centre` from the middle of views of `size`.
fn misfit(parsed: &ParsedRig, size: Size, off_centre: f64) -> Option<String> {
    let [x, y] = parsed.rig.views[0].lens.pinhole.centre_px;
    let is_off = |px: f64, side: usize| (px / side as f64 - 0.5).abs() > off_centre;
    (parsed.size_px.is_none() && (is_off(x, size.width) || is_off(y, size.height))).then(|| {
        format!(
            "it does not give its picture size, and its principal point ({x:.0}, {y:.0}) does not \
             suit views of {size}: add \"image_width: W\" and \"image_height: H\" with the size \
             that was calibrated"
        )
    })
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
