//! The results that ride on buffers, each a `GstCustomMeta` that stock GStreamer can read.

pub(crate) mod camera;
pub(crate) mod candidates;
pub(crate) mod detections;
pub(crate) mod disparity;
pub(crate) mod events;
pub(crate) mod flow;
pub(crate) mod frame;
pub(crate) mod label;
pub(crate) mod points;
pub(crate) mod scene;
pub mod tracks;

use flowsentry_kernels::Size;
use gst::glib::value::FromValue;
use gst::meta::CustomMeta;

use crate::failure::{Failure, Result};

pub(crate) const FLOW: &str = "GstOclFlowMeta";
pub(crate) const POINTS: &str = "GstOclPointsMeta";
pub(crate) const DISPARITY: &str = "GstOclDisparityMeta";
pub(crate) const DETECTIONS: &str = "GstOclDetectionsMeta";
pub(crate) const TRACKS: &str = "GstOclTracksMeta";
pub(crate) const CANDIDATES: &str = "GstOclCandidatesMeta";
pub(crate) const CAMERA: &str = "GstOclCameraMeta";
pub(crate) const EVENTS: &str = "GstOclEventsMeta";

pub(crate) fn register() {
    for name in [
        FLOW, POINTS, DISPARITY, DETECTIONS, TRACKS, CANDIDATES, CAMERA, EVENTS,
    ] {
        register_one(name, &["gst-copy", "gst-video-scale"]);
    }
    register_one(frame::NAME, &["gst-copy"]);
}

/// The tags make a crop or a flip drop the meta; it is carried only through `transforms`.
fn register_one(name: &'static str, transforms: &'static [&str]) {
    if CustomMeta::is_registered(name) {
        return;
    }
    let tags = ["video", "size", "orientation"];
    CustomMeta::register_with_transform(name, &tags, move |destination, meta, _, transform| {
        // GStreamer 1.28's scaler offers a matrix first, and the plain scaling only after a refusal.
        if !transforms.contains(&transform.as_str().as_str()) {
            return false;
        }
        replace(
            destination,
            name,
            meta.structure()
                .iter()
                .map(|(field, value)| (field.as_str(), value.clone())),
        )
        .is_ok()
    });
}

/// Attaches a meta with `fields` and the size of the analysed frame, in place of an older one.
pub(crate) fn attach<'a>(
    buffer: &mut gst::BufferRef,
    name: &str,
    frame: Size,
    fields: impl IntoIterator<Item = (&'a str, gst::glib::SendValue)>,
) -> Result<()> {
    let size = [("frame-width", frame.width), ("frame-height", frame.height)];
    replace(
        buffer,
        name,
        size.map(|(field, side)| (field, number(side)))
            .into_iter()
            .chain(fields),
    )
}

/// Attaches a meta that is a list: `count`, `record-size` and `data`.
pub(crate) fn attach_records<T: bytemuck::Pod>(
    buffer: &mut gst::BufferRef,
    name: &str,
    frame: Size,
    records: &[T],
) -> Result<()> {
    let data = gst::Buffer::from_slice(bytemuck::cast_slice::<T, u8>(records).to_vec());
    let fields = [
        ("count", number(records.len())),
        ("record-size", number(size_of::<T>())),
        ("data", gst::prelude::ToSendValue::to_send_value(&data)),
    ];
    attach(buffer, name, frame, fields)
}

fn replace<'a>(
    buffer: &mut gst::BufferRef,
    name: &str,
    fields: impl Iterator<Item = (&'a str, gst::glib::SendValue)>,
) -> Result<()> {
    remove(buffer, name)?;
    let mut meta = CustomMeta::add(buffer, name)?;
    fields.for_each(|(field, value)| meta.mut_structure().set_value(field, value));
    Ok(())
}

pub(crate) fn remove(buffer: &mut gst::BufferRef, name: &str) -> Result<()> {
    if let Ok(meta) = CustomMeta::from_mut_buffer(buffer, name) {
        meta.remove()?;
    }
    Ok(())
}

/// Left, top, width and height as a region of interest has them.
pub(crate) fn whole_pixels([x, y, width, height]: [f32; 4]) -> [u32; 4] {
    let [left, top, right, bottom] = [x, y, x + width, y + height].map(|at| at.round() as u32);
    [
        left,
        top,
        right.saturating_sub(left),
        bottom.saturating_sub(top),
    ]
}

/// Sizes and counts are `int`, as they are in caps.
pub(crate) fn number(value: usize) -> gst::glib::SendValue {
    gst::prelude::ToSendValue::to_send_value(&(value as i32))
}

/// The fields of a meta, which an application may have attached itself.
pub(crate) struct Fields<'a> {
    meta: gst::MetaRef<'a, CustomMeta>,
}

impl<'a> Fields<'a> {
    pub fn of(buffer: &'a gst::BufferRef, name: &str) -> Option<Self> {
        CustomMeta::from_buffer(buffer, name)
            .ok()
            .map(|meta| Self { meta })
    }

    pub fn get<T: for<'b> FromValue<'b>>(&self, field: &str) -> Result<T> {
        self.meta
            .structure()
            .get(field)
            .map_err(|_| self.invalid(field))
    }

    pub fn number(&self, field: &str) -> Result<usize> {
        usize::try_from(self.get::<i32>(field)?).map_err(|_| self.invalid(field))
    }

    pub fn frame_size(&self) -> Result<Size> {
        Ok(Size::new(
            self.number("frame-width")?,
            self.number("frame-height")?,
        ))
    }

    /// The first `count` values in the buffer `field`, fetched from the device if they are there.
    pub fn values<T: bytemuck::Pod>(&self, field: &str, count: usize) -> Result<Vec<T>> {
        let data = self.get::<gst::Buffer>(field)?;
        let bytes = data.map_readable()?;
        let wanted = bytes.get(..count.saturating_mul(size_of::<T>()));
        wanted
            .map(bytemuck::pod_collect_to_vec)
            .ok_or_else(|| self.invalid(field))
    }

    /// The `count` records in `data`, each cut from `record-size` bytes to the fields of `T`.
    pub fn records<T: bytemuck::Pod>(&self) -> Result<Vec<T>> {
        self.records_of_at_least(size_of::<T>())
    }

    /// As [`records`](Self::records), for a record that has grown at its end since it had
    /// `least_bytes`. The fields that a short one lacks are zero.
    pub fn records_of_at_least<T: bytemuck::Pod>(&self, least_bytes: usize) -> Result<Vec<T>> {
        let (count, size) = (self.number("count")?, self.number("record-size")?);
        if size < least_bytes.max(1) {
            return Err(self.invalid("record-size"));
        }
        let bytes = self.values::<u8>("data", count.saturating_mul(size))?;
        let known = size.min(size_of::<T>());
        let record = |bytes: &[u8]| {
            let mut record = T::zeroed();
            bytemuck::bytes_of_mut(&mut record)[..known].copy_from_slice(&bytes[..known]);
            record
        };
        Ok(bytes.chunks_exact(size).map(record).collect())
    }

    pub fn invalid(&self, field: &str) -> Failure {
        Failure::Stream(format!(
            "{} has no valid \"{field}\"",
            self.meta.structure().name()
        ))
    }
}
