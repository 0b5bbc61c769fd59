//! The file formats. Fields go from their mapping to the file without a copy.

use std::io::{self, IoSlice, Write};

use flowsentry_kernels::{Size, points};
use flowsentry_rules::event::Event;
use serde::Serialize;

use super::{Format, ply};
use crate::element::not_ready;
use crate::failure::{Failure, Result};
use crate::meta::detections::{Detection, DetectionsMeta};
use crate::meta::disparity::DisparityMeta;
use crate::meta::events::{self, to_json};
use crate::meta::flow::FlowMeta;
use crate::meta::points::PointsMeta;
use crate::meta::tracks::{Track, TracksMeta};

const PNG_STEPS_PER_PIXEL: f32 = 256.0;
const MILLIMETRES_PER_METRE: f32 = 1e3;

pub(super) const DISPARITY_IN_PNG: &str = "256 x disparity in pixels, 0 where unknown";
const DEPTH_IN_PNG: &str = "depth in millimetres, 0 where unknown";

type Mapped = gst::MappedBuffer<gst::buffer::Readable>;

/// What one buffer adds to a file, fetched from the device.
pub(super) enum Entry {
    Flo(Size, Mapped),
    Pfm(Size, Mapped),
    /// With what its values are, in words.
    Png(Size, Vec<u16>, &'static str),
    /// Written at once, so that a reader at the end of a pipe gets whole lines.
    Bytes(Vec<u8>),
}

impl Entry {
    /// Nothing, if the buffer carries nothing for `format`.
    pub fn of(
        buffer: &gst::BufferRef,
        caps: Option<&gst::Caps>,
        index: u64,
        format: Format,
    ) -> Result<Option<Self>> {
        Ok(match format {
            Format::Flo => match FlowMeta::get(buffer)? {
                Some(flow) => Some(Self::Flo(flow.cells, map(flow.data)?)),
                None => None,
            },
            Format::Pfm | Format::Png | Format::Depth | Format::Ply => {
                let entry = |disparity| Self::of_disparity(disparity, buffer, caps, format);
                DisparityMeta::get(buffer)?.map(entry).transpose()?
            }
            Format::Jsonl => Some(Self::of_lines(&[Line {
                frame: index,
                pts: buffer.pts().map(gst::ClockTime::nseconds),
                points: PointsMeta::get(buffer)?.map_or_else(Vec::new, |meta| {
                    meta.points.into_iter().map(Point).collect()
                }),
                detections: DetectionsMeta::get(buffer)?.map(|meta| meta.detections),
                objects: TracksMeta::get(buffer)?.map_or_else(Vec::new, |meta| meta.tracks),
                events: events::events(buffer)?,
            }])),
            Format::Events => events::events(buffer)?.map(|events| Self::of_lines(&events)),
            Format::Auto => None,
        })
    }

    fn of_lines(lines: &[impl Serialize]) -> Self {
        Self::Bytes(String::from_iter(lines.iter().map(|line| to_json(line) + "\n")).into())
    }

    fn of_disparity(
        disparity: DisparityMeta,
        buffer: &gst::BufferRef,
        caps: Option<&gst::Caps>,
        format: Format,
    ) -> Result<Self> {
        let scale = || {
            let cure = "depth needs a calibrated pair: set calibration on oclstereo, or write \
                the disparity as pfm or png";
            (disparity.scale).ok_or_else(|| Failure::Settings(cure.into()))
        };
        let png = |steps: &dyn Fn(f32) -> u16, meaning| -> Result<Self> {
            let values = disparity.values()?.into_iter();
            Ok(Self::Png(
                disparity.size,
                values.map(steps).collect(),
                meaning,
            ))
        };
        match format {
            Format::Png => png(&png_steps, DISPARITY_IN_PNG),
            Format::Depth => {
                let scale = scale()?;
                png(
                    &|value| scale.depth_m(value).map_or(0, millimetres),
                    DEPTH_IN_PNG,
                )
            }
            Format::Ply => {
                let caps = caps.ok_or_else(not_ready)?;
                ply::encode(&disparity, scale()?, buffer, caps).map(Self::Bytes)
            }
            _ => Ok(Self::Pfm(disparity.size, map(disparity.data)?)),
        }
    }

    pub fn write(&self, file: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Flo(cells, vectors) => {
                let sides = [cells.width, cells.height].map(|side| (side as u32).to_le_bytes());
                write_parts(file, [b"PIEH", sides.as_flattened(), vectors])
            }
            Self::Pfm(size, values) => {
                let header = format!("Pf\n{} {}\n-1.0\n", size.width, size.height);
                let bottom_up = values.chunks(size.width * size_of::<f32>()).rev();
                write_parts(file, [header.as_bytes()].into_iter().chain(bottom_up))
            }
            Self::Bytes(bytes) => file.write_all(bytes),
            Self::Png(size, steps, meaning) => {
                let mut bytes = Vec::new();
                let mut png = png::Encoder::new(&mut bytes, size.width as u32, size.height as u32);
                png.set_depth(png::BitDepth::Sixteen);
                png.set_compression(png::Compression::Fast);
                png.add_text_chunk("Description".into(), (*meaning).into())?;
                let samples = Vec::from_iter(steps.iter().flat_map(|it| it.to_be_bytes()));
                png.write_header()?.write_image_data(&samples)?;
                file.write_all(&bytes)
            }
        }
    }
}

/// A known disparity never becomes 0, which stands for unknown.
fn png_steps(disparity: f32) -> u16 {
    match disparity.is_finite() {
        true => ((disparity * PNG_STEPS_PER_PIXEL + 0.5) as u16).max(1),
        false => 0,
    }
}

/// What is too far for 16 bits is unknown.
fn millimetres(depth_m: f32) -> u16 {
    let rounded = (depth_m * MILLIMETRES_PER_METRE + 0.5) as u32;
    u16::try_from(rounded.max(1)).unwrap_or(0)
}

fn write_parts<'a>(
    file: &mut impl Write,
    parts: impl IntoIterator<Item = &'a [u8]>,
) -> io::Result<()> {
    let mut parts: Vec<_> = parts.into_iter().map(IoSlice::new).collect();
    let mut left = &mut parts[..];
    while !left.is_empty() {
        match file.write_vectored(left) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut left, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn map(data: gst::Buffer) -> Result<Mapped> {
    let failed = |_| gst::glib::bool_error!("a result cannot be fetched from the device");
    Ok(data.into_mapped_buffer_readable().map_err(failed)?)
}

#[derive(Serialize)]
struct Line {
    frame: u64,
    pts: Option<u64>,
    points: Vec<Point>,
    /// Only for a frame that was looked at.
    #[serde(skip_serializing_if = "Option::is_none")]
    detections: Option<Vec<Detection>>,
    objects: Vec<Track>,
    /// Only after `oclrules`.
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Vec<Event>>,
}

#[derive(Serialize)]
struct Point(#[serde(with = "PointFields")] points::Point);

#[derive(Serialize)]
#[serde(remote = "points::Point")]
struct PointFields {
    id: u32,
    x: f32,
    y: f32,
    dx: f32,
    dy: f32,
    error: f32,
}
