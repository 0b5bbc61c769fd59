//! `GstOclCameraMeta`: what `oclmotion` has found out about the camera itself.

use flowsentry_kernels::Size;
use glam::Vec2;
use gst::prelude::*;

use super::{CAMERA, Fields};
use crate::failure::Result;

/// In pixels of the analysed frame, as the picture moves: the camera turns the other way.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CameraMotion {
    /// Since the frame before.
    pub step_px: Vec2,
    /// From where the background has the scene. It is coarser, but does not drift.
    pub shift_px: Vec2,
}

pub(crate) fn attach(
    buffer: &mut gst::BufferRef,
    frame: Size,
    CameraMotion { step_px, shift_px }: CameraMotion,
    tamper: Option<&str>,
) -> Result<()> {
    let lengths = [
        ("dx", step_px.x),
        ("dy", step_px.y),
        ("shift-x", shift_px.x),
        ("shift-y", shift_px.y),
    ];
    let lengths = lengths.map(|(field, px)| (field, f64::from(px).to_send_value()));
    let tamper = tamper.map(|reason| ("tamper", reason.to_send_value()));
    super::attach(buffer, CAMERA, frame, lengths.into_iter().chain(tamper))
}

/// The reason, on the frame at which tampering was noticed.
pub(crate) fn tamper(buffer: &gst::BufferRef) -> Option<String> {
    Fields::of(buffer, CAMERA)?.get("tamper").ok()
}
