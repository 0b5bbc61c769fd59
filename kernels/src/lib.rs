//! Optical flow, stereo, interpolation, motion and object detection in OpenCL, without GStreamer.
//!
//! Open a [`Device`], put frames on it with an [`Uploader`], and hand them to an algorithm. An
//! algorithm allocates once for a frame size and then only enqueues; its results stay on the
//! device until they are read.

pub mod block_match;
pub mod detect;
mod device;
mod error;
pub mod flow;
mod frame;
pub mod interpolate;
/// The device's half of `oclmotion`, and of no use without the tracker.
#[doc(hidden)]
pub mod motion;
pub mod points;
mod pyramid;
mod quality;
pub mod rectify;
pub mod stereo;

pub use device::{
    Access, Buffer, Device, DeviceInfo, KernelShape, KernelUsage, Mapping, Pool, Usage,
};
pub use error::{Error, Result};
pub use frame::{Component, DmaBufPlane, Format, Image, ImagePool, PixelLayout, Size, Uploader};
pub use quality::Quality;
