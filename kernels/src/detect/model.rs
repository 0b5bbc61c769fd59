//! A YOLOX model as the layers that are launched, apart from any device or file format.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::{Error, Result, Size};

/// A layer's channels are padded to this, so that every vector of them is whole and aligned.
pub(super) const CHANNEL_MULTIPLE: usize = 16;
/// The most channels of a layer; YOLOX-l has 2,048.
pub(super) const MAX_CHANNELS: usize = 4096;
/// The most channels of a depthwise convolution, whose results for a tile stay in local memory.
pub(super) const MAX_DEPTHWISE_CHANNELS: usize = 512;
/// The most tensors that are concatenated: the pooling pyramid has four.
pub(super) const MAX_SOURCES: usize = 4;

/// A model that has been read and checked. [`Network`](super::Network) puts it on a device.
pub struct Model {
    /// The size that frames are fitted into.
    pub(super) input: Size,
    /// Each comes after those that it reads. Some may be read by none.
    pub(super) layers: Vec<Layer>,
    pub(super) heads: Vec<Head>,
}

#[derive(Clone)]
pub(super) struct Layer {
    pub operation: Operation,
    /// What it reads, concatenated.
    pub sources: Vec<Operand>,
    /// What is added to its result.
    pub residual: Option<Operand>,
    /// Of its result, with the padding.
    pub channels: usize,
    /// Pixels of the input along a side of one of its result's cells.
    pub cell_px: usize,
}

#[derive(Clone)]
pub(super) enum Operation {
    /// The picture, with each 2x2 pixels as one cell: their blue row by row, their green, their red.
    /// This is the first layer, and no other.
    Input,
    MaxPool {
        radius: usize,
    },
    Dense(Convolution),
    /// A depthwise convolution, and a 1x1 one on its result.
    Separable(Convolution, Convolution),
}

/// Some channels of a layer's result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Operand {
    pub layer: usize,
    pub first_channel: usize,
    pub channels: usize,
    /// How often its width and height are doubled.
    pub upsampling: usize,
}

/// It is padded with zeros, so that only the stride changes the size.
#[derive(Clone)]
pub(super) struct Convolution {
    /// Several where the model runs several on one input. Each one's results are padded.
    pub filters: Vec<Arc<Filter>>,
    pub side: usize,
    pub stride: usize,
    pub activation: Activation,
}

pub(super) struct Filter {
    /// By output, input, row and column.
    pub weights: Vec<f32>,
    /// One for each output.
    pub biases: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Activation {
    Silu,
    /// What is below zero is multiplied by this: 0 for a plain ReLU.
    Leaky(f32),
}

/// The predictions for the cells of one size.
#[derive(Clone)]
pub(super) struct Head {
    pub boxes: Predictor,
    pub objectness: Predictor,
    pub classes: Predictor,
}

/// A 1x1 convolution with no activation.
#[derive(Clone)]
pub(super) struct Predictor {
    pub source: Operand,
    pub filter: Arc<Filter>,
}

impl Model {
    /// YOLOX-l is 207 MiB, and far too slow for an edge box.
    pub const MAX_FILE_MIB: u64 = 256;

    /// Reads an ONNX file. An error names the file, and what is wrong with it.
    pub fn read(path: &Path) -> Result<Self> {
        let model = read_file(path).and_then(super::import::import);
        model.map_err(|reason| Error::Invalid(format!("the model {}: {reason}", path.display())))
    }

    /// As [`read`](Self::read), from the bytes of such a file.
    pub fn from_onnx(bytes: Vec<u8>) -> Result<Self> {
        super::import::import(bytes).map_err(Error::Invalid)
    }

    /// How many classes it tells apart.
    pub fn classes(&self) -> usize {
        (self.heads.first()).map_or(0, |head| head.classes.filter.outputs())
    }

    /// The size of the largest cells, of which the input must be a multiple.
    pub(super) fn largest_cell_px(&self) -> usize {
        let sides = self.layers.iter().map(|layer| layer.cell_px);
        sides.max().unwrap_or(1)
    }
}

impl Filter {
    pub fn outputs(&self) -> usize {
        self.biases.len()
    }

    pub fn padded_outputs(&self) -> usize {
        self.outputs().next_multiple_of(CHANNEL_MULTIPLE)
    }
}

impl Layer {
    pub fn reads(&self) -> impl Iterator<Item = usize> {
        (self.sources.iter().chain(&self.residual)).map(|source| source.layer)
    }
}

impl Head {
    pub fn reads(&self) -> [usize; 2] {
        [self.boxes.source.layer, self.classes.source.layer]
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |cause| format!("cannot read it: {cause}");
    // Asked before it is opened, which for a pipe would wait.
    let found = path.metadata().map_err(unreadable)?;
    if !found.is_file() {
        return Err("it is not a file".into());
    }
    if found.len() > Model::MAX_FILE_MIB << 20 {
        return Err(format!(
            "it is over the limit of {} MiB",
            Model::MAX_FILE_MIB
        ));
    }
    let mut bytes = Vec::with_capacity(found.len() as usize);
    let read = File::open(path).and_then(|file| file.take(found.len()).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(unreadable)
}
