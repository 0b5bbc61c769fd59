//! Object detection with a YOLOX model (Ge, Liu, Wang, Li and Sun, 2021).
//!
//! ```no_run
//! use flowsentry_kernels::detect::{Colours, Detector, DetectorSettings, Model, Network};
//! use flowsentry_kernels::{Device, Format, Image, Size};
//!
//! let (device, size) = (Device::open("auto")?, Size::new(640, 360));
//! let network = Network::new(&device, &Model::read("yolox_nano.onnx".as_ref())?)?.into();
//! let settings = DetectorSettings::default();
//! let detector = Detector::new(network, size, &Format::grey(), Colours::Rgb, settings)?;
//! let frame = Image::from_pixels(&device, size, &vec![128; size.area()])?;
//! println!("{:?}", detector.detect(&[frame])?);
//! # Ok::<(), flowsentry_kernels::Error>(())
//! ```

mod arena;
mod boxes;
mod fuse;
mod import;
mod layers;
mod letterbox;
mod model;
mod network;
mod onnx;
mod plan;
mod weights;

use std::sync::Arc;

pub use self::boxes::Detection;
pub use self::letterbox::Colours;
pub use self::model::Model;
pub use self::network::Network;
use self::{boxes::Candidate, letterbox::Letterbox};
use crate::{Access, Buffer, Format, Image, Result, Size};

#[derive(Clone, Debug, PartialEq)]
pub struct DetectorSettings {
    /// The least score of a box, from 0 to 1.
    pub threshold: f32,
    /// The indices of the classes that are reported; none for all.
    pub classes: Vec<usize>,
    /// Whether a dark picture is brightened first.
    pub brightens: bool,
}

impl Default for DetectorSettings {
    fn default() -> Self {
        Self {
            threshold: 0.3,
            classes: Vec::new(),
            brightens: true,
        }
    }
}

/// Finds objects in frames of one size and format.
pub struct Detector {
    network: Arc<Network>,
    frame: Size,
    letterbox: Letterbox,
    candidates: Buffer<Candidate>,
    settings: DetectorSettings,
}

impl Detector {
    pub fn new(
        network: Arc<Network>,
        frame: Size,
        format: &Format,
        colours: Colours,
        settings: DetectorSettings,
    ) -> Result<Self> {
        frame.check_frame()?;
        let (device, limit) = (network.device(), (network.input, network.largest_cell_px));
        let letterbox =
            Letterbox::new(device, frame, (format, colours), limit, settings.brightens)?;
        Ok(Self {
            candidates: device.mappable_buffer(network.candidates(letterbox.input))?,
            network,
            frame,
            letterbox,
            settings,
        })
    }

    /// Takes the bytes of a frame's planes, and waits for its objects. The surest come first.
    pub fn detect(&self, planes: &[Image<u8>]) -> Result<Vec<Detection>> {
        let DetectorSettings {
            threshold, classes, ..
        } = &self.settings;
        (self.network).run(&self.letterbox, planes, *threshold, &self.candidates)?;
        let all = self.candidates.map(Access::Read)?;
        let wanted = all.iter().filter(|candidate| {
            candidate.score >= *threshold
                && candidate.is_finite()
                && (classes.is_empty() || classes.contains(&(candidate.class as usize)))
        });
        Ok(boxes::select(
            wanted.copied().collect(),
            self.letterbox.step_px,
            self.frame,
        ))
    }
}
