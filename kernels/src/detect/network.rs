//! A model on a device, for any number of streams.

use std::sync::{Mutex, PoisonError};

use super::boxes::Candidate;
use super::layers::{self, LayerKernels, Memory};
use super::letterbox::{self, Letterbox, LetterboxKernels};
use super::model::Model;
use super::plan::Plan;
use super::weights::PREDICTOR_LANES;
use crate::device::{Grid, Kernel, launch};
use crate::{Buffer, Device, Image, KernelShape, Result, Size};

/// The cells of a group of `decode`.
const DECODE_ITEMS: usize = 64;

/// The weights and the working memory of a [`Model`]. Streams that share it take turns.
pub struct Network {
    pub(super) input: Size,
    pub(super) largest_cell_px: usize,
    plan: Plan,
    memory: Memory,
    /// Held while a frame's launches are enqueued, as they all work in the one arena.
    kernels: Mutex<Kernels>,
}

struct Kernels {
    letterbox: LetterboxKernels,
    layers: LayerKernels,
    decode: Kernel,
}

impl Network {
    pub fn new(device: &Device, model: &Model) -> Result<Self> {
        let (plan, weights) = Plan::new(model, layers::order(device.shape()));
        let memory = match device.shape() {
            KernelShape::Rows => memory::<f32>(device, &plan, &weights),
            KernelShape::Tiles | KernelShape::Direct => memory::<u16>(device, &plan, &weights),
        }?;
        let sources = [
            include_str!("values.cl"),
            include_str!("letterbox.cl"),
            include_str!("pool.cl"),
            include_str!("decode.cl"),
        ];
        let program = device.program(
            "detect",
            &sources,
            &[
                &letterbox::DEFINES[..],
                &[("DECODE_ITEMS", DECODE_ITEMS as i64)],
            ]
            .concat(),
        )?;
        let kernels = Kernels {
            letterbox: LetterboxKernels::new(device, &program)?,
            layers: LayerKernels::new(device, program.kernel("max_pool")?)?,
            decode: program.kernel("decode")?,
        };
        Ok(Self {
            input: model.input,
            largest_cell_px: model.largest_cell_px(),
            plan,
            memory,
            kernels: Mutex::new(kernels),
        })
    }

    pub fn device(&self) -> &Device {
        self.memory.arena.device()
    }

    /// How many classes it tells apart.
    pub fn classes(&self) -> usize {
        self.plan.classes
    }

    /// The cells of all heads.
    pub(super) fn candidates(&self, input: Size) -> usize {
        let cells = self
            .plan
            .heads
            .iter()
            .map(|head| input.cells(head.cell_px, head.cell_px));
        cells.map(Size::area).sum()
    }

    /// Enqueues everything from a frame's planes to a candidate for each cell.
    pub(super) fn run(
        &self,
        letterbox: &Letterbox,
        planes: &[Image<u8>],
        threshold: f32,
        candidates: &Buffer<Candidate>,
    ) -> Result<()> {
        let kernels = self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        let (memory, input) = (&self.memory, letterbox.input);
        letterbox.launch(&kernels.letterbox, planes, memory, self.plan.input)?;
        for step in &self.plan.steps {
            kernels.layers.launch(step, memory, input)?;
        }
        let (items, mut first_candidate) = (DECODE_ITEMS.min(kernels.decode.max_group_size()), 0);
        for head in &self.plan.heads {
            let size = input.cells(head.cell_px, head.cell_px);
            let channels = head.sources[0][2] as usize;
            let bytes = size.area() * (channels * memory.value_bytes + size_of::<Candidate>());
            // Only the first of the kernel's two products is made for every cell.
            let grid = Grid::groups([size.area().div_ceil(items), 1], [items, 1])
                .weighted((channels / PREDICTOR_LANES) as f32 / 2.0);
            launch!(kernels.decode, grid.moving(bytes),
                inputs: &memory.arena,
                box_source: head.sources[0],
                class_source: head.sources[1],
                size: size,
                cell_px: head.cell_px,
                weights: &memory.weights,
                matrices: head.matrices,
                classes: self.plan.classes,
                threshold: threshold,
                candidates: candidates,
                first_candidate: first_candidate,
            )?;
            first_candidate += size.area();
        }
        // Ends the batch, so that this stream's result does not wait for the next stream's.
        self.device().flush()
    }
}

fn memory<Value: bytemuck::Pod>(device: &Device, plan: &Plan, weights: &[f32]) -> Result<Memory> {
    Ok(Memory {
        arena: device.buffer::<Value>(plan.arena_len)?.as_bytes(),
        weights: device.upload(weights)?,
        value_bytes: size_of::<Value>(),
    })
}
