//! A model as the arguments of its launches, for any size of input.

use super::arena::Arena;
use super::model::{Activation, Convolution, MAX_SOURCES, Model, Operand, Operation};
use super::weights::{Order, PREDICTOR_LANES, Weights};
use crate::Size;

pub(super) struct Plan {
    pub input: Tensor,
    pub steps: Vec<Step>,
    pub heads: Vec<HeadStep>,
    pub classes: usize,
    /// The values that all tensors need together.
    pub arena_len: usize,
}

/// A layer's result.
#[derive(Clone, Copy)]
pub(super) struct Tensor {
    first: usize,
    pub channels: usize,
    cell_px: usize,
}

/// `values.cl` describes the four numbers.
pub(super) type SourceArg = [i32; 4];

pub(super) struct Step {
    pub kernel: StepKernel,
    /// Those that are not used have no channels.
    pub sources: [SourceArg; MAX_SOURCES],
    /// Its first value and its pitch; zeros for none.
    pub residual: [i32; 2],
    pub result: Tensor,
}

pub(super) enum StepKernel {
    MaxPool { radius: usize },
    Dense(Matrix),
    Separable(Matrix, Matrix),
}

#[derive(Clone, Copy)]
pub(super) struct Matrix {
    /// Its first weight.
    pub first: i32,
    /// Side and stride.
    pub window: [i32; 2],
    /// As `activate` takes it.
    pub slope: f32,
}

pub(super) struct HeadStep {
    /// For box and objectness, and for the classes.
    pub sources: [SourceArg; 2],
    pub matrices: [i32; 2],
    pub cell_px: usize,
}

impl Plan {
    /// Also gives the weights. An index that overflows here is past what a buffer may hold, so the
    /// device refuses the arena or the weights before any is used.
    pub fn new(model: &Model, order: Order) -> (Self, Vec<f32>) {
        let (arena, mut weights) = (Arena::plan(model), Weights::default());
        let tensor = |layer: usize| Tensor {
            first: arena.firsts[layer].unwrap_or(0),
            channels: model.layers[layer].channels,
            cell_px: model.layers[layer].cell_px,
        };
        let argument = |source: &Operand, depth: usize| {
            let whole = tensor(source.layer);
            let first = whole.first + source.first_channel;
            let channels = source.channels.next_multiple_of(depth);
            [first, whole.channels, channels, source.upsampling].map(|number| number as i32)
        };

        let layers = model.layers.iter().enumerate();
        let steps = layers.filter_map(|(index, layer)| {
            arena.firsts[index]?;
            let dense = |weights: &mut Weights, of: &Convolution| {
                Matrix::new(weights.add_dense(of, &layer.sources, order), of)
            };
            let kernel = match &layer.operation {
                Operation::Input => return None,
                &Operation::MaxPool { radius } => StepKernel::MaxPool { radius },
                Operation::Dense(only) => StepKernel::Dense(dense(&mut weights, only)),
                Operation::Separable(first, second) => StepKernel::Separable(
                    Matrix::new(weights.add_depthwise(first, order), first),
                    dense(&mut weights, second),
                ),
            };
            let or_none =
                |source: Option<&Operand>| source.map_or([0; 4], |it| argument(it, order.depth));
            let [first, pitch, ..] = or_none(layer.residual.as_ref());
            Some(Step {
                kernel,
                sources: std::array::from_fn(|number| or_none(layer.sources.get(number))),
                residual: [first, pitch],
                result: tensor(index),
            })
        });
        let steps = steps.collect();
        let heads = model.heads.iter().map(|head| HeadStep {
            sources: [&head.boxes, &head.classes].map(|it| argument(&it.source, PREDICTOR_LANES)),
            matrices: weights.add_head(head).map(|first| first as i32),
            cell_px: tensor(head.boxes.source.layer).cell_px,
        });
        let plan = Self {
            input: tensor(0),
            steps,
            heads: heads.collect(),
            classes: model.classes(),
            arena_len: arena.len,
        };
        (plan, weights.0)
    }
}

impl Tensor {
    pub fn size(self, input: Size) -> Size {
        input.cells(self.cell_px, self.cell_px)
    }

    /// A kernel's `result`.
    pub fn argument(self, input: Size) -> [i32; 4] {
        let Size { width, height } = self.size(input);
        [self.first, self.channels, width, height].map(|number| number as i32)
    }
}

impl Matrix {
    fn new(first: usize, of: &Convolution) -> Self {
        Self {
            first: first as i32,
            window: [of.side as i32, of.stride as i32],
            slope: match of.activation {
                Activation::Silu => -1.0,
                Activation::Leaky(slope) => slope,
            },
        }
    }

    pub fn taps(self) -> usize {
        self.window[0].pow(2) as usize
    }
}
