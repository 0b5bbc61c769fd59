//! The video that the elements take, and its way to the device.

use flowsentry_kernels::{Device, Image, PixelLayout, Size, Uploader};
use gst_video::prelude::*;
use gst_video::{VideoFormat, VideoFrameRef, VideoInfo, VideoMeta};

use crate::failure::Result;
use crate::frame_pool::FramePool;
use crate::{memory, meta};

pub(crate) const FORMATS: [VideoFormat; 21] = {
    use VideoFormat::*;
    [
        Nv12, I420, Nv21, Yv12, Y42b, Y444, Yuy2, Uyvy, P01010le, Rgbx, Bgrx, Xrgb, Xbgr, Rgba,
        Bgra, Argb, Abgr, Rgb, Bgr, Gray8, Gray16Le,
    ]
};

pub(crate) fn caps() -> gst::Caps {
    let sides = Size::MIN_SIDE as i32..=Size::MAX_SIDE as i32;
    gst_video::VideoCapsBuilder::new()
        .format_list(FORMATS)
        .width_range(sides.clone())
        .height_range(sides)
        .build()
}

/// An always-present `sink` and `src` that take [`caps`].
pub(crate) fn pad_templates() -> Vec<gst::PadTemplate> {
    let always = |(name, direction)| {
        gst::PadTemplate::new(name, direction, gst::PadPresence::Always, &caps()).ok()
    };
    [
        ("sink", gst::PadDirection::Sink),
        ("src", gst::PadDirection::Src),
    ]
    .into_iter()
    .filter_map(always)
    .collect()
}

pub(crate) fn size(info: &VideoInfo) -> Size {
    Size::new(info.width() as usize, info.height() as usize)
}

/// Bytes from the start of a row to the first sample of `component`.
pub(crate) fn component_offset(info: &VideoInfo, component: usize) -> usize {
    match (info.format(), component) {
        // GStreamer's table counts this one in samples.
        (VideoFormat::P01010le, 2) => 2,
        _ => info.format_info().poffset()[component] as usize,
    }
}

/// Where the brightness lies in the first plane.
pub(crate) fn pixel_layout(info: &VideoInfo) -> PixelLayout {
    let format = info.format_info();
    let step = format.pixel_stride()[0] as usize;
    let offset = |component: usize| format.poffset()[component] as usize;
    if format.is_rgb() {
        PixelLayout::Rgb {
            step,
            offsets: [0, 1, 2].map(offset),
        }
    } else {
        let high_byte = usize::from(format.depth()[0] > 8);
        PixelLayout::Luma {
            step,
            offset: offset(0) + high_byte,
        }
    }
}

/// A plane's bytes and its stride. A negative stride becomes 0, which an upload refuses.
pub(crate) fn plane<'a>(
    frame: &'a VideoFrameRef<&gst::BufferRef>,
    index: usize,
) -> Result<(&'a [u8], usize)> {
    let stride = usize::try_from(frame.plane_stride()[index]).unwrap_or(0);
    Ok((frame.plane_data(index as u32)?, stride))
}

/// Gives the luma of each buffer of one stream on the device.
pub(crate) struct LumaInput {
    device: Device,
    info: VideoInfo,
    uploader: Uploader,
}

impl LumaInput {
    pub fn new(device: &Device, info: &VideoInfo) -> Result<Self> {
        let uploader = Uploader::new(device, size(info), pixel_layout(info))?;
        Ok(Self {
            device: device.clone(),
            info: info.clone(),
            uploader,
        })
    }

    /// The luma that an element upstream left on the buffer, or else a fresh upload.
    pub fn luma(&mut self, buffer: &gst::BufferRef) -> Result<Image<u8>> {
        let usable = |luma: &Image<u8>| {
            luma.size() == size(&self.info) && luma.buffer().device().shares_context(&self.device)
        };
        if let Some(luma) = meta::frame::get(buffer).filter(usable) {
            return Ok(luma);
        }
        if self.is_laid_out_for_kernels(buffer.meta::<VideoMeta>().as_deref())
            && let Some(frame) = memory::seal(buffer, &self.device)
        {
            return Ok(self.uploader.adopt(&frame)?);
        }
        let frame = VideoFrameRef::from_buffer_ref_readable(buffer, &self.info)?;
        let (bytes, stride) = plane(&frame, 0)?;
        Ok(self.uploader.upload(bytes, stride)?)
    }

    /// Offers device memory for the frames where that saves the upload, unless an element
    /// downstream has offered its own.
    pub fn offer_pool(&self, query: &mut gst::query::Allocation) {
        let (_, wants_pool) = query.get();
        if wants_pool
            && self.device.info().unified_memory
            && self.is_laid_out_for_kernels(None)
            && query.allocation_pools().all(|(pool, ..)| pool.is_none())
        {
            // What downstream asked for without a pool of its own still holds.
            let (least, most) = query
                .allocation_pools()
                .next()
                .map_or((0, 0), |(.., least, most)| (least, most));
            while query.allocation_pools().len() > 0 {
                query.remove_nth_allocation_pool(0);
            }
            let bytes = u32::try_from(self.info.size()).unwrap_or(u32::MAX);
            query.add_allocation_pool(Some(&FramePool::new(&self.device)), bytes, least, most);
        }
    }

    fn is_laid_out_for_kernels(&self, meta: Option<&VideoMeta>) -> bool {
        let (offsets, strides) = meta.map_or((self.info.offset(), self.info.stride()), |meta| {
            (meta.offset(), meta.stride())
        });
        offsets.first() == Some(&0) && strides.first() == Some(&(self.uploader.stride() as i32))
    }

    /// As [`luma`](Self::luma), and leaves it on the buffer for the elements downstream.
    pub fn share_luma(&mut self, buffer: &mut gst::BufferRef) -> Result<Image<u8>> {
        let luma = self.luma(buffer)?;
        meta::frame::attach(buffer, &luma)?;
        Ok(luma)
    }
}
