//! `GstOclFlowMeta`: a dense flow field.

use flowsentry_kernels::flow::{Anchor, Flow};
use flowsentry_kernels::{Device, Size};
use gst::prelude::*;

use super::{FLOW, Fields, number};
use crate::failure::Result;
use crate::memory;

pub(crate) struct FlowMeta<'a> {
    fields: Fields<'a>,
    pub frame: Size,
    pub cells: Size,
    pub grid: usize,
    pub anchor: Anchor,
    /// Time between the two frames; zero if the stream does not tell.
    pub interval: gst::ClockTime,
    /// `[dx, dy]` per cell. Mapping it fetches it from the device.
    pub data: gst::Buffer,
}

impl<'a> FlowMeta<'a> {
    pub fn attach(
        buffer: &mut gst::BufferRef,
        flow: &Flow,
        interval: gst::ClockTime,
    ) -> Result<()> {
        let anchor = match flow.anchor() {
            Anchor::Previous => "previous",
            Anchor::Current => "current",
        };
        let data = memory::wrap_result(flow.vectors().as_bytes(), flow.clone());
        let fields = [
            ("width", number(flow.cells().width)),
            ("height", number(flow.cells().height)),
            ("grid", number(flow.grid())),
            ("anchor", anchor.to_send_value()),
            ("interval", interval.nseconds().to_send_value()),
            ("data", data.to_send_value()),
        ];
        let confidence = flow.confidence().map(|plane| {
            let plane = memory::wrap_result(plane.clone(), ());
            ("confidence", plane.to_send_value())
        });
        super::attach(
            buffer,
            FLOW,
            flow.frame_size(),
            fields.into_iter().chain(confidence),
        )
    }

    pub fn get(buffer: &'a gst::BufferRef) -> Result<Option<Self>> {
        let Some(fields) = Fields::of(buffer, FLOW) else {
            return Ok(None);
        };
        let (frame, grid) = (fields.frame_size()?, fields.number("grid")?);
        let cells = Size::new(fields.number("width")?, fields.number("height")?);
        if grid == 0 || cells.area() == 0 || cells != frame.cells(grid, grid) {
            return Err(fields.invalid("grid"));
        }
        let data = fields.get::<gst::Buffer>("data")?;
        if data.size() / size_of::<[f32; 2]>() != cells.area() {
            return Err(fields.invalid("data"));
        }
        let anchor = match fields.get::<String>("anchor")?.as_str() {
            "previous" => Anchor::Previous,
            "current" => Anchor::Current,
            _ => return Err(fields.invalid("anchor")),
        };
        let interval = fields
            .get::<Option<gst::ClockTime>>("interval")?
            .unwrap_or_default();
        Ok(Some(Self {
            fields,
            frame,
            cells,
            grid,
            anchor,
            interval,
            data,
        }))
    }

    /// The vectors on the host.
    pub fn vectors(&self) -> Result<Vec<[f32; 2]>> {
        self.fields.values("data", self.cells.area())
    }

    /// The field on `device`, without a copy if it was computed there.
    pub fn on_device(&self, device: &Device) -> Result<Flow> {
        match memory::origin::<Flow>(&self.data) {
            Some(flow) if flow.vectors().device().shares_context(device) => Ok(flow),
            _ => Ok(Flow::from_vectors(
                device,
                self.frame,
                self.grid,
                self.anchor,
                &self.vectors()?,
            )?),
        }
    }
}
