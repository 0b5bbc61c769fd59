//! Frames that hold both views.

use gst::glib;
use gst_video::{VideoFrameRef, VideoInfo};

use super::pairing::TimedView;
use crate::failure::{Failure, Result};
use crate::{formats, input};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOclStereoLayout")]
pub(crate) enum Layout {
    #[default]
    #[enum_value(name = "A stream for each view", nick = "separate")]
    Separate,
    #[enum_value(
        name = "One frame, with the left view on the left",
        nick = "side-by-side"
    )]
    SideBySide,
    #[enum_value(name = "One frame, with the left view on top", nick = "top-bottom")]
    TopBottom,
}

impl Layout {
    /// The field of the caps that the two views share between them.
    fn shared_side(self) -> Option<&'static str> {
        match self {
            Self::Separate => None,
            Self::SideBySide => Some("width"),
            Self::TopBottom => Some("height"),
        }
    }

    /// The caps of one view of a frame.
    pub fn view_caps(self, frame: &gst::CapsRef) -> Result<gst::Caps> {
        let mut caps = frame.to_owned();
        if let Some((side, fields)) = self.shared_side().zip(caps.make_mut().structure_mut(0)) {
            let both = fields.get::<i32>(side).unwrap_or_default();
            if both % 2 != 0 {
                return Err(Failure::Stream(format!(
                    "a {side} of {both} does not hold two equal views: crop or scale it to an even number"
                )));
            }
            fields.set(side, both / 2);
            fields.remove_fields(["multiview-mode", "multiview-flags"]);
        }
        Ok(caps)
    }

    /// What a frame may be like, if `views` is what is accepted of its views.
    pub fn frame_caps(self, mut views: gst::Caps) -> gst::Caps {
        if let Some(side) = self.shared_side() {
            for fields in views.make_mut().iter_mut() {
                match fields.get::<i32>(side) {
                    Ok(one) => fields.set(side, one.saturating_mul(2)),
                    Err(_) => fields.remove_field(side),
                }
            }
        }
        formats::with_dma_buf(&formats::caps()).intersect(&views)
    }

    /// Copies the left (0) or the right (1) view out of a packed frame.
    pub(super) fn view(
        self,
        packed: &TimedView,
        side: usize,
        view: &VideoInfo,
    ) -> Result<TimedView> {
        let source = VideoFrameRef::from_buffer_ref_readable(&packed.buffer, &packed.info)?;
        let (size, format) = (input::size(view), view.format_info());
        let [x, y] = match self {
            Self::TopBottom => [0, side * size.height],
            _ => [side * size.width, 0],
        };
        let mut bytes = vec![0; view.size()];
        // In every format that is taken, plane n begins with a component of the size of the nth.
        for plane in 0..view.n_planes() as usize {
            let (from, from_stride) = input::plane(&source, plane)?;
            let column = (x >> format.w_sub()[plane]) * format.pixel_stride()[plane] as usize;
            let from = from
                .chunks(from_stride.max(1))
                .skip(y >> format.h_sub()[plane]);
            let to = bytes[view.offset()[plane]..].chunks_mut(view.stride()[plane] as usize);
            for (from, to) in from.zip(to).take(view.comp_height(plane as u8) as usize) {
                let from = from.get(column..).unwrap_or_default();
                let len = from.len().min(to.len());
                to[..len].copy_from_slice(&from[..len]);
            }
        }
        Ok(TimedView {
            buffer: input::with_metadata_of(&packed.buffer, gst::Buffer::from_mut_slice(bytes))?,
            info: view.clone(),
            time: packed.time,
        })
    }
}
