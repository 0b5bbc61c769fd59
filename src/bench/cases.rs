//! What can be measured.

use std::path::{Path, PathBuf};

use flowsentry_kernels::Size;

use super::scene::Action;
use crate::config::Camera;
use crate::pipeline::analysis;

/// A usual camera's second stream.
pub(super) const CAMERA_SIZE: (u32, u32) = (640, 360);
pub(super) const BUSY_CAMERA: &str = "camera-busy";
pub(super) const STILL_CAMERA: &str = "camera-still";
pub(super) const DETECT: &str = "detect";

const ALGORITHMS: &[(&str, &str)] = &[
    ("flow-fast", "oclflow quality=fast"),
    ("flow-balanced", "oclflow quality=balanced"),
    ("flow-accurate", "oclflow quality=accurate"),
    ("flow-tvl1", "oclflow algorithm=tvl1"),
    ("flow-dis", "oclflow algorithm=dis"),
    ("points", "oclflow algorithm=lk"),
    ("block-match", "oclflow algorithm=bm"),
    ("stereo-fast", "oclstereo disparities=128 quality=fast"),
    (
        "stereo-balanced",
        "oclstereo disparities=128 quality=balanced",
    ),
    (
        "stereo-accurate",
        "oclstereo disparities=128 quality=accurate",
    ),
    ("stereo-csbp", "oclstereo disparities=128 algorithm=csbp"),
    ("interpolate", "oclinterpolate factor=2"),
];

#[derive(Clone)]
pub(super) struct Case {
    pub name: &'static str,
    /// A part of a launch line.
    pub elements: String,
    pub size: Size,
    pub action: Action,
    pub model: Option<PathBuf>,
}

impl Case {
    pub fn is_camera(&self) -> bool {
        family(self.name) == "camera"
    }

    pub fn is_stereo(&self) -> bool {
        family(self.name) == "stereo"
    }

    /// Output frames to an input frame, which is also how much the time is stretched.
    pub fn slowdown(&self) -> u64 {
        if self.name == "interpolate" { 2 } else { 1 }
    }
}

/// Every case's name, after those of the families that have several.
pub(super) fn names() -> Vec<&'static str> {
    let cases = ALGORITHMS.iter().map(|&(name, _)| name);
    let families = ["flow", "stereo", "camera"].into_iter();
    (families
        .chain(cases)
        .chain([DETECT, BUSY_CAMERA, STILL_CAMERA]))
    .collect()
}

/// The cases that `names` ask for, or all. Detection is one only with a `model`.
pub(super) fn select(names: &[String], size: Size, model: Option<&Path>) -> Vec<Case> {
    let algorithms = ALGORITHMS.iter().map(|&(name, elements)| Case {
        name,
        elements: elements.to_owned(),
        size,
        action: Action::Panning,
        model: None,
    });
    let detect = model.map(|model| Case {
        name: DETECT,
        elements: "ocldetect".to_owned(),
        size,
        action: Action::Panning,
        model: Some(model.to_owned()),
    });
    let cameras = [(BUSY_CAMERA, Action::Busy), (STILL_CAMERA, Action::Still)].map(camera);
    let is_asked = |own: &str| names.iter().any(|name| name.eq_ignore_ascii_case(own));
    let is_wanted =
        |case: &Case| names.is_empty() || is_asked(case.name) || is_asked(family(case.name));
    algorithms
        .chain(detect)
        .chain(cameras)
        .filter(is_wanted)
        .collect()
}

/// The frames a second that the daemon analyses of a camera.
pub(super) fn camera_rate() -> f64 {
    analysis::rate(&Camera::default())
}

/// The daemon's elements, settings and size for a camera that sets nothing.
fn camera((name, action): (&'static str, Action)) -> Case {
    let (width, height) = analysis::size(&Camera::default(), CAMERA_SIZE);
    Case {
        name,
        elements: format!("{} ! oclmotion", analysis::FLOW),
        size: Size::new(width as usize, height as usize),
        action,
        model: None,
    }
}

fn family(name: &str) -> &str {
    name.split_once('-').map_or(name, |(family, _)| family)
}
