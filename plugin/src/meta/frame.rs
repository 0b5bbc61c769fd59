//! The frame's luma on the device, left by the first element for those after it. Private.

use flowsentry_kernels::Image;
use gst::glib;
use gst::prelude::*;

use super::Fields;
use crate::failure::Result;

pub(crate) const NAME: &str = "GstOclFrameMeta";

#[derive(Clone, glib::Boxed)]
#[boxed_type(name = "GstOclLuma", allow_name_conflict)]
struct Luma(Image<u8>);

pub(crate) fn attach(buffer: &mut gst::BufferRef, luma: &Image<u8>) -> Result<()> {
    super::attach(
        buffer,
        NAME,
        luma.size(),
        [("luma", Luma(luma.clone()).to_send_value())],
    )
}

pub(crate) fn get(buffer: &gst::BufferRef) -> Option<Image<u8>> {
    Fields::of(buffer, NAME)?
        .get::<Luma>("luma")
        .ok()
        .map(|luma| luma.0)
}
