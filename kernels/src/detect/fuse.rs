//! Builds the list of layers, with as few as give the same result.

use std::sync::Arc;

use super::model::{Activation, Convolution, Filter, Head, Layer, Operand, Operation, Predictor};
use super::model::{CHANNEL_MULTIPLE, MAX_CHANNELS};

/// A convolution that has no activation yet.
pub(super) struct Linear {
    /// Never empty.
    pub sources: Vec<Operand>,
    /// What the sources pass through first.
    pub depthwise: Option<Convolution>,
    pub is_depthwise: bool,
    pub filter: Arc<Filter>,
    pub side: usize,
    pub stride: usize,
}

impl Linear {
    pub fn with(&self, activation: Activation) -> Convolution {
        Convolution {
            filters: vec![self.filter.clone()],
            side: self.side,
            stride: self.stride,
            activation,
        }
    }

    fn as_predictor(&self) -> Option<Predictor> {
        let is_pointwise = (self.side, self.stride, self.is_depthwise) == (1, 1, false);
        match self.sources[..] {
            [source] if is_pointwise && self.depthwise.is_none() && source.upsampling == 0 => {
                let filter = self.filter.clone();
                Some(Predictor { source, filter })
            }
            _ => None,
        }
    }
}

pub(super) struct Layers(Vec<Layer>);

impl Layers {
    /// The first layer's result.
    pub const PICTURE: Operand = Operand {
        layer: 0,
        first_channel: 0,
        channels: 12,
        upsampling: 0,
    };

    pub fn new() -> Self {
        Self(vec![Layer {
            operation: Operation::Input,
            sources: Vec::new(),
            residual: None,
            channels: CHANNEL_MULTIPLE,
            cell_px: 2,
        }])
    }

    pub fn cell_px(&self, source: Operand) -> usize {
        self.0[source.layer].cell_px >> source.upsampling
    }

    /// A convolution that reads what an earlier one does becomes further channels of that one.
    pub fn convolve(&mut self, linear: &Linear, activation: Activation) -> Operand {
        let (own, channels) = (linear.with(activation), linear.filter.outputs());
        if let Some(depthwise) = &linear.depthwise {
            let operation = Operation::Separable(depthwise.clone(), own);
            return self.push(operation, &linear.sources, channels, depthwise.stride);
        }
        for (index, layer) in self.0.iter_mut().enumerate() {
            if let Operation::Dense(other) = &mut layer.operation
                && (&layer.sources, layer.residual) == (&linear.sources, None)
                && (other.side, other.stride, other.activation)
                    == (own.side, own.stride, activation)
                && layer.channels + channels <= MAX_CHANNELS
            {
                let first_channel = layer.channels;
                layer.channels += linear.filter.padded_outputs();
                other.filters.push(linear.filter.clone());
                return Operand {
                    first_channel,
                    ..whole(index, channels)
                };
            }
        }
        self.push(
            Operation::Dense(own),
            &linear.sources,
            channels,
            linear.stride,
        )
    }

    /// A wider pool is a pool of a narrower one's result.
    pub fn pool(&mut self, source: Operand, radius: usize) -> Operand {
        let (mut from, mut left) = (source, radius);
        for (index, layer) in self.0.iter().enumerate() {
            if let Operation::MaxPool { radius } = layer.operation
                && layer.sources == [from]
                && radius < left
            {
                (from, left) = (whole(index, source.channels), left - radius);
            }
        }
        self.push(
            Operation::MaxPool { radius: left },
            &[from],
            source.channels,
            1,
        )
    }

    /// The later of the two is made again, with the earlier as its residual.
    pub fn add(&mut self, one: &[Operand], other: &[Operand]) -> Option<Operand> {
        let (earlier, later) = match (one, other) {
            (&[one], &[other]) if one.layer < other.layer => (one, other),
            (&[one], &[other]) => (other, one),
            _ => return None,
        };
        let mut sum = self.0[later.layer].clone();
        let (Operation::Dense(last) | Operation::Separable(_, last)) = &sum.operation else {
            return None;
        };
        let fits = last.filters.len() == 1
            && sum.residual.replace(earlier).is_none()
            && (earlier.upsampling, later.upsampling) == (0, 0)
            && (earlier.channels, self.cell_px(earlier)) == (later.channels, sum.cell_px);
        fits.then(|| {
            self.0.push(sum);
            whole(self.0.len() - 1, later.channels)
        })
    }

    pub fn head(&self, boxes: &Linear, objectness: &Linear, classes: &Linear) -> Option<Head> {
        let head = Head {
            boxes: boxes.as_predictor()?,
            objectness: objectness.as_predictor()?,
            classes: classes.as_predictor()?,
        };
        let fits = [boxes, objectness].map(|it| it.filter.outputs()) == [4, 1]
            && head.boxes.source == head.objectness.source
            && self.cell_px(head.boxes.source) == self.cell_px(head.classes.source);
        fits.then_some(head)
    }

    fn push(
        &mut self,
        operation: Operation,
        sources: &[Operand],
        channels: usize,
        stride: usize,
    ) -> Operand {
        self.0.push(Layer {
            operation,
            sources: sources.to_vec(),
            residual: None,
            channels: channels.next_multiple_of(CHANNEL_MULTIPLE),
            cell_px: self.cell_px(sources[0]) * stride,
        });
        whole(self.0.len() - 1, channels)
    }
}

impl From<Layers> for Vec<Layer> {
    fn from(layers: Layers) -> Self {
        layers.0
    }
}

fn whole(layer: usize, channels: usize) -> Operand {
    Operand {
        layer,
        first_channel: 0,
        channels,
        upsampling: 0,
    }
}
