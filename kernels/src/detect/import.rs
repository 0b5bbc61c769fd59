//! From the nodes of an ONNX graph to a [`Model`].
//!
//! The nodes are evaluated on descriptions instead of numbers, and a layer is made only once a
//! convolution has its activation. So concatenation, upsampling and sums cost no launch.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use prost::Message;
use prost::bytes::Bytes;

use super::fuse::{Layers, Linear};
use super::model::{Activation, Convolution, Filter, Head, Model, Operand};
use super::model::{MAX_CHANNELS, MAX_DEPTHWISE_CHANNELS, MAX_SOURCES};
use super::onnx::{self, Node, Tensor};
use crate::Size;

type Result<T, E = String> = std::result::Result<T, E>;

/// Those that make layers, and from `Constant` on those that only name things or work out sizes.
const OPERATORS: &str = "Conv Sigmoid Mul Relu LeakyRelu Add Concat Slice MaxPool Resize Reshape \
    Transpose Constant Identity Shape Gather Unsqueeze Cast";
/// YOLOX-x has about 700.
const MAX_NODES: usize = 4096;
/// As many as the largest file holds: a weight that many nodes share counts for each.
const MAX_WEIGHTS: usize = 64 << 20;
const MAX_INPUT_PX: i64 = 2048;
/// The widest window of YOLOX is that of a pool, with 13 cells.
const MAX_WINDOW: i64 = 31;
/// YOLOX has three sizes of cell, and its variants up to five.
const MAX_HEADS: usize = 8;
/// The first layer's filters are about 0.1 long (RMS) if it takes levels up to 255, and 57 times
/// that, the spread of ImageNet's levels, if it takes normalised ones.
const MAX_STEM_NORM: f32 = 2.5;
const NO_YOLOX: &str = "only YOLOX models run, as its export_onnx.py writes them by default";

/// What an output of a node stands for.
#[derive(Clone)]
enum Value<'a> {
    Constant(&'a Tensor),
    /// The shape of a tensor, or something that was made of it.
    Shape,
    /// The picture. For y and x, the first of every second pixel, if it has been sliced so.
    Picture([Option<usize>; 2]),
    /// The slices side by side. For each of 2x2 pixels, row by row, the place of its slice.
    Focus([usize; 4]),
    Features(Vec<Operand>),
    /// A convolution before its activation, and the sigmoid of that.
    Linear(Rc<Linear>),
    Sigmoid(Rc<Linear>),
    /// It waits for the 1x1 convolution that it is launched with.
    Depthwise(Operand, Convolution),
    Head(Head),
    /// Heads with their cells in a row, and the same transposed.
    Cells(Vec<Head>),
    Output(Vec<Head>),
}

pub(super) fn import(bytes: Vec<u8>) -> Result<Model> {
    let file = onnx::Model::decode(Bytes::from(bytes)).ok();
    let graph = (file.and_then(|file| file.graph)).ok_or("it is damaged, or not an ONNX file")?;
    check_operators(&graph.nodes)?;

    let constants = graph.initializers.iter();
    let mut values: HashMap<_, _> = constants
        .map(|it| (&*it.name, Value::Constant(it)))
        .collect();
    let inputs = Vec::from_iter(
        graph
            .inputs
            .iter()
            .filter(|it| !values.contains_key(&*it.name)),
    );
    let ([input], [output]) = (&inputs[..], &graph.outputs[..]) else {
        return Err(format!("it must have one input and one output: {NO_YOLOX}"));
    };
    let mut importer = Importer {
        input: input_size(&input.dims())?,
        layers: Layers::new(),
        weights: 0,
    };
    values.insert(&input.name, Value::Picture([None; 2]));

    for node in &graph.nodes {
        let name = node.outputs.first().map_or("", String::as_str);
        // An optional input that is left out has no name.
        let given = node.inputs.iter().filter(|name| !name.is_empty());
        let inputs: Option<Vec<_>> = given.map(|name| values.get(&**name)).collect();
        let value = (inputs
            .ok_or_else(|| "an input is missing, so the file is damaged".to_owned()))
        .and_then(|inputs| importer.evaluate(node, &inputs))
        .map_err(|reason| format!("the {} that gives {name:?}: {reason}", node.operator))?;
        values.insert(name, value);
    }
    match values.remove(&*output.name) {
        Some(Value::Output(heads)) => importer.finish(heads),
        _ => Err(format!("its output has another layout: {NO_YOLOX}")),
    }
}

fn check_operators(nodes: &[Node]) -> Result<()> {
    if nodes.len() > MAX_NODES {
        return Err(format!("it has more than {MAX_NODES} nodes"));
    }
    let operators = nodes.iter().map(|node| &*node.operator);
    let is_known = |operator: &str| OPERATORS.split(' ').any(|known| known == operator);
    let mut lacking = Vec::from_iter(operators.filter(|operator| !is_known(operator)));
    lacking.sort_unstable();
    lacking.dedup();
    match lacking[..] {
        [] => Ok(()),
        _ => Err(format!(
            "it has unsupported operators, {lacking:?}: {NO_YOLOX}"
        )),
    }
}

fn input_size(dims: &[i64]) -> Result<Size> {
    match *dims {
        [_, 3, height @ 1..=MAX_INPUT_PX, width @ 1..=MAX_INPUT_PX] => {
            Ok(Size::new(width as usize, height as usize))
        }
        _ => Err(format!(
            "its input has the layout {dims:?}; it must be [1, 3, height, width], \
            with fixed sides of at most {MAX_INPUT_PX}"
        )),
    }
}

struct Importer {
    input: Size,
    layers: Layers,
    /// How many have been read.
    weights: usize,
}

impl Importer {
    fn evaluate<'a>(&mut self, node: &'a Node, inputs: &[&Value<'a>]) -> Result<Value<'a>> {
        use Value::*;
        let is_about_shapes = inputs.iter().all(|it| matches!(it, Shape | Constant(_)));
        match (&*node.operator, inputs) {
            ("Constant", []) => {
                let tensor = node.attribute("value").and_then(|it| it.tensor.as_deref());
                Ok(tensor.map_or(Shape, Constant))
            }
            ("Identity", [value]) => Ok((*value).clone()),
            (operator, _) if operator == "Shape" || is_about_shapes => Ok(Shape),
            ("Slice", [Picture(firsts), bounds @ ..]) => self.slice(*firsts, bounds),
            ("Conv", [input, Constant(weights)]) => self.convolve(node, input, weights, None),
            ("Conv", [input, Constant(weights), Constant(biases)]) => {
                self.convolve(node, input, weights, Some(biases))
            }
            ("Sigmoid", [Linear(linear)]) => Ok(Sigmoid(linear.clone())),
            ("Mul", [Linear(one), Sigmoid(other)] | [Sigmoid(one), Linear(other)])
                if Rc::ptr_eq(one, other) =>
            {
                self.activate(one, Activation::Silu)
            }
            ("Relu", [Linear(linear)]) => self.activate(linear, Activation::Leaky(0.0)),
            ("LeakyRelu", [Linear(linear)]) => {
                match node.attribute("alpha").map_or(0.01, |alpha| alpha.float) {
                    slope @ 0.0..=1.0 => self.activate(linear, Activation::Leaky(slope)),
                    slope => Err(format!("an alpha of {slope} is not supported")),
                }
            }
            ("Add", [Features(one), Features(other)]) => {
                let sum = self.layers.add(one, other).ok_or_else(unsupported)?;
                Ok(Features(vec![sum]))
            }
            ("MaxPool", [Features(sources)]) => match (&sources[..], window(node, &[])?) {
                (&[source], (side, 1)) => Ok(Features(vec![self.layers.pool(source, side / 2)])),
                _ => Err(unsupported()),
            },
            ("Resize", [Features(sources), .., Constant(target)]) => {
                self.upsample(node, sources, target)
            }
            ("Concat", [Picture(_), ..]) if node.int("axis", 0) == 1 => focus(inputs),
            ("Concat", [Features(_), ..]) if node.int("axis", 0) == 1 => self.concatenate(inputs),
            ("Concat", [Linear(boxes), Sigmoid(objectness), Sigmoid(classes)])
                if node.int("axis", 0) == 1 =>
            {
                let head = self.layers.head(boxes, objectness, classes);
                head.map(Head).ok_or_else(unsupported)
            }
            ("Reshape", [Head(head), _]) => Ok(Cells(vec![head.clone()])),
            ("Concat", [Cells(_), ..]) if matches!(node.int("axis", 0), 2 | -1) => {
                let heads = joined(inputs, MAX_HEADS, |value| match value {
                    Cells(heads) => Some(heads),
                    _ => None,
                });
                heads.map(Cells)
            }
            ("Transpose", [Cells(heads)]) if node.ints("perm", &[]) == [0, 2, 1] => {
                Ok(Output(heads.clone()))
            }
            _ => Err(unsupported()),
        }
    }

    /// Every second row, column or both, to the end.
    fn slice<'a>(&self, mut firsts: [Option<usize>; 2], bounds: &[&Value]) -> Result<Value<'a>> {
        use Value::Constant;
        let [
            Constant(starts),
            Constant(ends),
            Constant(axes),
            Constant(steps),
        ] = bounds
        else {
            return Err(unsupported());
        };
        let (starts, ends, steps) = (starts.ints()?, ends.ints()?, steps.ints()?);
        for (index, axis) in axes.ints()?.into_iter().enumerate() {
            let (first, side) = match axis {
                2 | -2 => (&mut firsts[0], self.input.height),
                3 | -1 => (&mut firsts[1], self.input.width),
                _ => return Err(unsupported()),
            };
            match (*first, starts.get(index), ends.get(index), steps.get(index)) {
                (None, Some(&start @ 0..=1), Some(&end), Some(2)) if end >= side as i64 => {
                    *first = Some(start as usize);
                }
                _ => return Err(unsupported()),
            }
        }
        Ok(Value::Picture(firsts))
    }

    fn convolve<'a>(
        &mut self,
        node: &Node,
        input: &Value,
        weights: &Tensor,
        biases: Option<&Tensor>,
    ) -> Result<Value<'a>> {
        let (sources, depthwise) = match input {
            Value::Focus(_) => (vec![Layers::PICTURE], None),
            Value::Features(sources) => (sources.clone(), None),
            Value::Depthwise(source, first) => (vec![*source], Some(first.clone())),
            _ => return Err(unsupported()),
        };
        let [outputs @ 1..=i64::MAX, inputs, ref sides @ ..] = weights.dims[..] else {
            return Err(unsupported());
        };
        if outputs > MAX_CHANNELS as i64 {
            return Err(format!("it has more than {MAX_CHANNELS} channels"));
        }
        let (side, stride) = window(node, sides)?;
        let channels = sources.iter().map(|it| it.channels as i64).sum();
        let is_depthwise = match node.int("group", 1) {
            1 if inputs == channels => false,
            groups if [groups, outputs, inputs] == [channels, channels, 1] => true,
            _ => return Err("its groups or its channels are neither dense nor depthwise".into()),
        };
        if is_depthwise
            && (side != 3 || sources.len() > 1 || channels > MAX_DEPTHWISE_CHANNELS as i64)
        {
            return Err(format!(
                "a depthwise one must be 3x3, on one tensor of at most {MAX_DEPTHWISE_CHANNELS} channels"
            ));
        }
        if depthwise.is_some() && (is_depthwise || (side, stride) != (1, 1)) {
            return Err("after a depthwise one it must be 1x1".into());
        }

        let mut filter = Filter {
            weights: weights.floats()?,
            biases: biases.map_or(Ok(vec![0.0; outputs as usize]), Tensor::floats)?,
        };
        if filter.outputs() != outputs as usize {
            return Err("its biases do not fit its weights, so the file is damaged".into());
        }
        self.weights += filter.weights.len();
        if self.weights > MAX_WEIGHTS {
            return Err(format!("the model has more than {MAX_WEIGHTS} weights"));
        }
        if let Value::Focus(places) = input {
            if is_depthwise {
                return Err(unsupported());
            }
            adapt_stem(&mut filter, *places)?;
        }
        Ok(Value::Linear(Rc::new(Linear {
            sources,
            depthwise,
            is_depthwise,
            filter: Arc::new(filter),
            side,
            stride,
        })))
    }

    fn activate<'a>(&mut self, linear: &Linear, activation: Activation) -> Result<Value<'a>> {
        if linear.is_depthwise {
            return Ok(Value::Depthwise(linear.sources[0], linear.with(activation)));
        }
        let result = self.layers.convolve(linear, activation);
        match self.layers.cell_px(result) > MAX_INPUT_PX as usize {
            true => Err("its cells are larger than the input".into()),
            false => Ok(Value::Features(vec![result])),
        }
    }

    /// `target` has the scales, or the sizes.
    fn upsample<'a>(&self, node: &Node, sources: &[Operand], target: &Tensor) -> Result<Value<'a>> {
        let cell_px = self.layers.cell_px(sources[0]);
        let sides = [self.input.height, self.input.width].map(|side| (2 * side / cell_px) as i64);
        let doubles = target.floats().is_ok_and(|it| it == [1.0, 1.0, 2.0, 2.0])
            || target.ints().is_ok_and(|sizes| sizes.ends_with(&sides));
        let repeats_each_cell = matches!(
            (
                node.text("mode", b"nearest"),
                node.text("coordinate_transformation_mode", b"half_pixel"),
                node.text("nearest_mode", b"round_prefer_floor"),
            ),
            (b"nearest", b"asymmetric", b"floor")
                | (
                    b"nearest",
                    b"asymmetric" | b"half_pixel",
                    b"round_prefer_floor"
                )
        );
        if !doubles || !repeats_each_cell || cell_px < 2 {
            return Err("it must double width and height, in the mode \"nearest\"".into());
        }
        let doubled = sources.iter().map(|&source| Operand {
            upsampling: source.upsampling + 1,
            ..source
        });
        Ok(Value::Features(doubled.collect()))
    }

    fn concatenate<'a>(&self, inputs: &[&Value]) -> Result<Value<'a>> {
        let sources = joined(inputs, MAX_SOURCES, |value| match value {
            Value::Features(sources) => Some(sources),
            _ => None,
        })?;
        let cell_px = self.layers.cell_px(sources[0]);
        match sources.iter().all(|&it| self.layers.cell_px(it) == cell_px) {
            true => Ok(Value::Features(sources)),
            false => Err("its inputs differ in size".into()),
        }
    }

    fn finish(self, heads: Vec<Head>) -> Result<Model> {
        let model = Model {
            input: self.input,
            layers: self.layers.into(),
            heads,
        };
        let (input, cell_px) = (model.input, model.largest_cell_px());
        if input.width % cell_px != 0 || input.height % cell_px != 0 {
            return Err(format!("its input of {input} is no multiple of {cell_px}"));
        }
        let classes = model.classes();
        if model
            .heads
            .iter()
            .any(|it| it.classes.filter.outputs() != classes)
        {
            return Err("its heads differ in their classes".into());
        }
        Ok(model)
    }
}

fn focus<'a>(slices: &[&Value]) -> Result<Value<'a>> {
    let mut places = [0; 4];
    for (pixel, place) in places.iter_mut().enumerate() {
        let wanted = [Some(pixel / 2), Some(pixel % 2)];
        let is_wanted = |it: &&Value| matches!(it, Value::Picture(firsts) if *firsts == wanted);
        *place = slices.iter().position(is_wanted).ok_or_else(unsupported)?;
    }
    (slices.len() == 4)
        .then_some(Value::Focus(places))
        .ok_or_else(unsupported)
}

/// Puts the inputs of the first convolution in the order of our own first layer.
fn adapt_stem(stem: &mut Filter, places: [usize; 4]) -> Result<()> {
    let energy: f32 = stem.weights.iter().map(|weight| weight * weight).sum();
    if energy > MAX_STEM_NORM.powi(2) * stem.outputs() as f32 {
        return Err("it wants normalised RGB, as YOLOX did before August 2021: \
            use weights of its release 0.1.1 or later"
            .into());
    }
    let channels = Layers::PICTURE.channels;
    let taps = stem.weights.len() / stem.outputs() / channels;
    let reordered = stem.weights.chunks(channels * taps).flat_map(|theirs| {
        let own = (0..channels).map(|channel| 3 * places[channel % 4] + channel / 4);
        own.flat_map(|channel| &theirs[channel * taps..][..taps])
    });
    stem.weights = reordered.copied().collect();
    Ok(())
}

/// The side and the stride of a square window that is padded by half its side.
fn window(node: &Node, default_sides: &[i64]) -> Result<(usize, usize)> {
    let (sides, strides) = (
        node.ints("kernel_shape", default_sides),
        node.ints("strides", &[1, 1]),
    );
    let (pads, dilations) = (node.ints("pads", &[0; 4]), node.ints("dilations", &[1, 1]));
    match (sides, strides) {
        (&[side @ 1..=MAX_WINDOW, _], &[stride @ 1..=2, _])
            if side % 2 == 1
                && (sides, strides) == (&[side; 2], &[stride; 2])
                && (pads, dilations) == (&[side / 2; 4], &[1, 1])
                && (default_sides.is_empty() || default_sides == sides)
                && node.text("auto_pad", b"NOTSET") == b"NOTSET" =>
        {
            Ok((side as usize, stride as usize))
        }
        _ => Err(format!(
            "kernel_shape {sides:?}, strides {strides:?}, pads {pads:?} and dilations \
            {dilations:?} are not supported together: {NO_YOLOX}"
        )),
    }
}

/// The lists that `parts` finds in `inputs`, one after another.
fn joined<'a, 'b, T: Clone + 'a>(
    inputs: &[&'a Value<'b>],
    limit: usize,
    parts: impl Fn(&'a Value<'b>) -> Option<&'a Vec<T>>,
) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for &input in inputs {
        all.extend_from_slice(parts(input).ok_or_else(unsupported)?);
        if all.len() > limit {
            return Err(format!("it joins more than {limit} tensors"));
        }
    }
    Ok(all)
}

fn unsupported() -> String {
    format!("it is not supported in this layout: {NO_YOLOX}")
}
