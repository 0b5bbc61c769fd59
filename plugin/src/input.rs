//! A frame's layout, and its way to the device.

use std::os::fd::BorrowedFd;

use flowsentry_kernels::{
    Component, Device, DmaBufPlane, Format, Image, PixelLayout, Size, Uploader,
};
use gst_allocators::DmaBufMemory;
use gst_video::prelude::*;
use gst_video::{VideoFormat, VideoFrameRef, VideoInfo, VideoMeta};

use crate::failure::Result;
use crate::frame_pool::FramePool;
use crate::{memory, meta};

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

/// How far a sample's word is shifted to leave its eight highest bits. None for a format of bytes.
pub(crate) fn word_shift(info: &VideoInfo) -> Option<u32> {
    let format = info.format_info();
    (format.depth()[0] > 8).then(|| format.shift()[0] + format.depth()[0] - 8)
}

/// The eight highest bits of the sample with which `bytes` begin.
pub(crate) fn level(bytes: &[u8], word_shift: Option<u32>) -> u8 {
    match word_shift {
        Some(shift) => (u16::from_le_bytes([bytes[0], bytes[1]]) >> shift) as u8,
        None => bytes[0],
    }
}

/// Whether samples leave the high bits of their words unused.
pub(crate) fn is_in_low_bits(info: &VideoInfo) -> bool {
    word_shift(info).is_some_and(|shift| shift < 8)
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
    } else if is_in_low_bits(info) {
        let bits = format.depth()[0] as usize;
        PixelLayout::LowBits { bits }
    } else {
        let high_byte = usize::from(format.depth()[0] > 8);
        PixelLayout::Luma {
            step,
            offset: offset(0) + high_byte,
        }
    }
}

/// Where each component lies.
pub(crate) fn format(info: &VideoInfo) -> Result<Format> {
    let format = info.format_info();
    let component = |index: usize| Component {
        plane: format.plane()[index] as usize,
        offset: component_offset(info, index),
        step: format.pixel_stride()[index] as usize,
        halved: [format.w_sub()[index] > 0, format.h_sub()[index] > 0],
        bits: format.depth()[index] as usize,
    };
    let components: Vec<_> = (0..format.n_components() as usize).map(component).collect();
    Ok(Format::new(&components, pixel_layout(info))?)
}

/// A plane's bytes and its stride. A negative stride becomes 0, which an upload refuses.
pub(crate) fn plane<'a>(
    frame: &'a VideoFrameRef<&gst::BufferRef>,
    index: usize,
) -> Result<(&'a [u8], usize)> {
    let stride = usize::try_from(frame.plane_stride()[index]).unwrap_or(0);
    Ok((frame.plane_data(index as u32)?, stride))
}

/// A plane's offset and its stride, in bytes. A negative stride becomes 0.
fn plane_layout(buffer: &gst::BufferRef, info: &VideoInfo, index: usize) -> (usize, usize) {
    let meta = buffer.meta::<VideoMeta>();
    let (offset, stride) = meta
        .filter(|meta| meta.n_planes() as usize > index)
        .map_or((info.offset()[index], info.stride()[index]), |meta| {
            (meta.offset()[index], meta.stride()[index])
        });
    (offset, usize::try_from(stride).unwrap_or(0))
}

/// A plane that lies whole in one DMA-BUF.
pub(crate) fn dma_buf_plane<'a>(
    buffer: &'a gst::BufferRef,
    info: &VideoInfo,
    index: usize,
) -> Option<DmaBufPlane<'a>> {
    let (offset, stride) = plane_layout(buffer, info, index);
    let (memories, skip) = buffer.find_memory(offset..offset.saturating_add(1))?;
    let memory = buffer.peek_memory(memories.start);
    let bytes = stride.saturating_mul(info.comp_height(index as u8) as usize);
    let dma_buf = memory.downcast_memory_ref::<DmaBufMemory>()?;
    (1..=memory.size() - skip)
        .contains(&bytes)
        .then(|| DmaBufPlane {
            // SAFETY: the memory keeps its descriptor open, and the buffer keeps the memory.
            dma_buf: unsafe { BorrowedFd::borrow_raw(dma_buf.fd()) },
            offset: memory.offset() + skip,
            stride,
        })
}

/// Gives other `pixels` a frame's times and flags, and the metas that pixels do not affect.
pub(crate) fn with_metadata_of(
    frame: &gst::BufferRef,
    mut pixels: gst::Buffer,
) -> Result<gst::Buffer> {
    let into = pixels.make_mut();
    frame.copy_into(
        into,
        gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS,
        ..,
    )?;
    let whole = gst::meta::MetaTransformCopy::new(..);
    for meta in frame
        .iter_meta::<gst::Meta>()
        .filter(|meta| meta.tags().is_empty())
    {
        // Some metas cannot be copied, and are then left behind as in any filter.
        let _ = meta.transform(into, &whole);
    }
    Ok(pixels)
}

fn import_or_upload(
    uploader: &mut Uploader,
    buffer: &gst::BufferRef,
    info: &VideoInfo,
    index: usize,
) -> Result<Image<u8>> {
    if let Some(plane) = dma_buf_plane(buffer, info, index)
        && let Some(image) = uploader.import(plane)?
    {
        return Ok(image);
    }
    let frame = VideoFrameRef::from_buffer_ref_readable(buffer, info)?;
    let (bytes, stride) = plane(&frame, index)?;
    Ok(uploader.upload(bytes, stride)?)
}

/// Gives the bytes of all planes of each buffer of one stream on the device.
pub(crate) struct PlanesInput {
    info: VideoInfo,
    /// Where the first plane is the luma, which other elements need too.
    luma: Option<LumaInput>,
    uploaders: Vec<Uploader>,
}

impl PlanesInput {
    pub fn new(device: &Device, info: &VideoInfo) -> Result<Self> {
        let is_planar = pixel_layout(info) == PixelLayout::GREY;
        Ok(Self {
            info: info.clone(),
            luma: (is_planar.then(|| LumaInput::new(device, info))).transpose()?,
            uploaders: format(info)?.uploaders(device, size(info))?,
        })
    }

    pub fn planes(&mut self, buffer: &mut gst::BufferRef) -> Result<Vec<Image<u8>>> {
        let uploaders = self.uploaders.iter_mut().enumerate();
        let planes = uploaders.map(|(index, uploader)| match &mut self.luma {
            Some(luma) if index == 0 => luma.share_luma(buffer),
            _ => import_or_upload(uploader, buffer, &self.info, index),
        });
        planes.collect()
    }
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

    /// The luma that an element upstream left on the buffer, or else an import or an upload.
    pub fn luma(&mut self, buffer: &gst::BufferRef) -> Result<Image<u8>> {
        let usable = |luma: &Image<u8>| {
            luma.size() == size(&self.info) && luma.buffer().device().shares_context(&self.device)
        };
        if let Some(luma) = meta::frame::get(buffer).filter(usable) {
            return Ok(luma);
        }
        if plane_layout(buffer, &self.info, 0) == (0, self.uploader.stride())
            && let Some(frame) = memory::seal(buffer, &self.device)
        {
            return Ok(self.uploader.adopt(&frame)?);
        }
        import_or_upload(&mut self.uploader, buffer, &self.info, 0)
    }

    /// Offers device memory for the frames where that saves the upload, unless an element
    /// downstream has offered its own.
    pub fn offer_pool(&self, query: &mut gst::query::Allocation) {
        let (_, wants_pool) = query.get();
        if wants_pool
            && self.device.info().maps_in_place
            && self.info.stride()[0] as usize == self.uploader.stride()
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

    /// As [`luma`](Self::luma), and leaves it on the buffer for the elements downstream.
    pub fn share_luma(&mut self, buffer: &mut gst::BufferRef) -> Result<Image<u8>> {
        let luma = self.luma(buffer)?;
        meta::frame::attach(buffer, &luma)?;
        Ok(luma)
    }
}
