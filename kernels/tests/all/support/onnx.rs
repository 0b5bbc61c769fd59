//! Writes small ONNX files. Each operator is also computed, plainly and as ONNX defines it.
#![allow(dead_code, reason = "each crate's tests use a part")]

#[derive(Clone)]
pub struct Tensor {
    name: String,
    /// Channels, height and width.
    pub dims: [usize; 3],
    values: Vec<f32>,
}

impl Tensor {
    pub fn get(&self, channel: usize, y: isize, x: isize) -> Option<f32> {
        let [_, height, width] = self.dims.map(|length| length as isize);
        let is_inside = (0..height).contains(&y) && (0..width).contains(&x);
        is_inside.then(|| self.values[((channel as isize * height + y) * width + x) as usize])
    }

    pub fn at(&self, channel: usize, y: isize, x: isize) -> f32 {
        self.get(channel, y, x).unwrap_or(0.0)
    }
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 0x7f {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

fn number(tag: u64, value: i64) -> Vec<u8> {
    [varint(tag << 3), varint(value as u64)].concat()
}

fn field(tag: u64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let bytes = bytes.as_ref();
    [&varint(tag << 3 | 2), &varint(bytes.len() as u64), bytes].concat()
}

/// An attribute that is a list.
pub fn ints(name: &str, values: &[usize]) -> Vec<u8> {
    let values = values.iter().flat_map(|&value| number(8, value as i64));
    field(5, [field(1, name), values.collect()].concat())
}

fn int(name: &str, value: usize) -> Vec<u8> {
    field(5, [field(1, name), number(3, value as i64)].concat())
}

#[derive(Default)]
pub struct Graph {
    fields: Vec<u8>,
    names: usize,
}

impl Graph {
    /// A graph for inputs of `declared` width and height. It is computed for one of `size`.
    pub fn new(
        declared: [usize; 2],
        [width, height]: [usize; 2],
        level: impl Fn(usize, isize, isize) -> f32,
    ) -> (Self, Tensor) {
        let dims =
            [1, 3, declared[1], declared[0]].map(|length| field(1, number(1, length as i64)));
        let kind = field(2, field(1, field(2, dims.concat())));
        let fields = field(11, [field(1, "images"), kind].concat());
        let input = computed("images".into(), [3, height, width], level);
        (Self { fields, names: 0 }, input)
    }

    pub fn node(&mut self, operator: &str, inputs: &[&str], attributes: &[Vec<u8>]) -> String {
        let name = self.name();
        let inputs = inputs.iter().flat_map(|input| field(1, input)).collect();
        let fields = [
            inputs,
            field(2, &name),
            field(4, operator),
            attributes.concat(),
        ];
        self.fields.extend(field(1, fields.concat()));
        name
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("t{}", self.names)
    }

    fn constant(&mut self, dims: &[usize], data_type: i64, bytes: Vec<u8>) -> String {
        let name = self.name();
        let dims = dims
            .iter()
            .flat_map(|&length| number(1, length as i64))
            .collect();
        let fields = [dims, number(2, data_type), field(8, &name), field(9, bytes)];
        self.fields.extend(field(5, fields.concat()));
        name
    }

    fn floats(&mut self, dims: &[usize], values: &[f32]) -> String {
        self.constant(
            dims,
            1,
            values.iter().flat_map(|it| it.to_le_bytes()).collect(),
        )
    }

    fn indices(&mut self, values: &[i64]) -> String {
        self.constant(
            &[values.len()],
            7,
            values.iter().flat_map(|it| it.to_le_bytes()).collect(),
        )
    }

    pub fn focus(&mut self, input: &Tensor) -> Tensor {
        let slices = [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[top, left]| {
            let mut name = input.name.clone();
            for (axis, start) in [(2, top), (3, left)] {
                let bounds = [start, i64::MAX, axis, 2].map(|value| self.indices(&[value]));
                let [start, end, axis, step] = &bounds;
                name = self.node("Slice", &[&name, start, end, axis, step], &[]);
            }
            computed(
                name,
                [3, input.dims[1] / 2, input.dims[2] / 2],
                |channel, y, x| input.at(channel, 2 * y + top as isize, 2 * x + left as isize),
            )
        });
        self.concat(&slices.each_ref())
    }

    /// `weight` takes the output, the input within its group, and the tap from the window's middle.
    pub fn conv(
        &mut self,
        input: &Tensor,
        [side, stride, groups]: [usize; 3],
        biases: &[f32],
        weight: impl Fn(usize, usize, [isize; 2]) -> f32,
    ) -> Tensor {
        let (outputs, inputs, radius) = (biases.len(), input.dims[0] / groups, side as isize / 2);
        let window = (-radius..=radius).flat_map(|y| (-radius..=radius).map(move |x| [y, x]));
        let taps =
            Vec::from_iter((0..inputs).flat_map(|of| window.clone().map(move |at| (of, at))));
        let filter = |output| Vec::from_iter(taps.iter().map(|&(of, at)| weight(output, of, at)));
        let filters = Vec::from_iter((0..outputs).map(filter));
        let weights = self.floats(&[outputs, inputs, side, side], &filters.concat());
        let inputs_and_weights = [&*input.name, &weights, &self.floats(&[outputs], biases)];
        let attributes = [
            int("group", groups),
            ints("pads", &[side / 2; 4]),
            ints("strides", &[stride; 2]),
        ];
        let name = self.node("Conv", &inputs_and_weights, &attributes);
        let dims = [outputs, input.dims[1] / stride, input.dims[2] / stride];
        computed(name, dims, |output, y, x| {
            let (first, stride) = (output / (outputs / groups) * inputs, stride as isize);
            let terms = taps
                .iter()
                .zip(&filters[output])
                .map(|(&(of, [dy, dx]), weight)| {
                    weight * input.at(first + of, stride * y + dy, stride * x + dx)
                });
            biases[output] + terms.sum::<f32>()
        })
    }

    /// An operator that takes one value from each input.
    pub fn each(&mut self, operator: &str, inputs: &[&Tensor], of: fn(&[f32]) -> f32) -> Tensor {
        let name = self.node(operator, &names(inputs), &[]);
        computed(name, inputs[0].dims, |channel, y, x| {
            of(&Vec::from_iter(
                inputs.iter().map(|it| it.at(channel, y, x)),
            ))
        })
    }

    pub fn sigmoid(&mut self, input: &Tensor) -> Tensor {
        self.each("Sigmoid", &[input], |x| 1.0 / (1.0 + (-x[0]).exp()))
    }

    pub fn silu(&mut self, input: &Tensor) -> Tensor {
        let gate = self.sigmoid(input);
        self.each("Mul", &[input, &gate], |x| x[0] * x[1])
    }

    pub fn relu(&mut self, input: &Tensor) -> Tensor {
        self.each("Relu", &[input], |x| x[0].max(0.0))
    }

    pub fn concat(&mut self, inputs: &[&Tensor]) -> Tensor {
        let [_, height, width] = inputs[0].dims;
        Tensor {
            name: self.node("Concat", &names(inputs), &[int("axis", 1)]),
            dims: [inputs.iter().map(|it| it.dims[0]).sum(), height, width],
            values: inputs.iter().flat_map(|it| it.values.clone()).collect(),
        }
    }

    pub fn max_pool(&mut self, input: &Tensor, side: usize) -> Tensor {
        let attributes = [
            ints("kernel_shape", &[side; 2]),
            ints("pads", &[side / 2; 4]),
        ];
        let name = self.node("MaxPool", &[&input.name], &attributes);
        let span = |middle: isize| middle - side as isize / 2..=middle + side as isize / 2;
        computed(name, input.dims, |channel, y, x| {
            let window =
                span(y).flat_map(|y| span(x).filter_map(move |x| input.get(channel, y, x)));
            window.fold(f32::MIN, f32::max)
        })
    }

    pub fn upsample(&mut self, input: &Tensor) -> Tensor {
        let scales = self.floats(&[4], &[1.0, 1.0, 2.0, 2.0]);
        let name = self.node("Resize", &[&input.name, "", &scales], &[]);
        let [channels, height, width] = input.dims;
        computed(name, [channels, 2 * height, 2 * width], |channel, y, x| {
            input.at(channel, y / 2, x / 2)
        })
    }

    /// Takes the results of three convolutions.
    pub fn head(&mut self, boxes: &Tensor, objectness: &Tensor, classes: &Tensor) -> Tensor {
        let (objectness, classes) = (self.sigmoid(objectness), self.sigmoid(classes));
        self.concat(&[boxes, &objectness, &classes])
    }

    /// The bytes of the file.
    pub fn finish(mut self, heads: &[&Tensor]) -> Vec<u8> {
        let rows = Vec::from_iter(heads.iter().map(|head| {
            let shape = self.indices(&[1, head.dims[0] as i64, -1]);
            self.node("Reshape", &[&head.name, &shape], &[])
        }));
        let rows = Vec::from_iter(rows.iter().map(String::as_str));
        let all = self.node("Concat", &rows, &[int("axis", 2)]);
        let output = self.node("Transpose", &[&all], &[ints("perm", &[0, 2, 1])]);
        field(7, [self.fields, field(12, field(1, output))].concat())
    }
}

fn names<'a>(tensors: &[&'a Tensor]) -> Vec<&'a str> {
    tensors.iter().map(|tensor| &*tensor.name).collect()
}

fn computed(name: String, dims: [usize; 3], value: impl Fn(usize, isize, isize) -> f32) -> Tensor {
    let [channels, height, width] = dims;
    let at = |index| {
        value(
            index / width / height,
            (index / width % height) as isize,
            (index % width) as isize,
        )
    };
    let values = (0..channels * height * width).map(at).collect();
    Tensor { name, dims, values }
}

/// A model with COCO's 80 classes, for frames of up to 320x320. It calls a patch of 24x60 pixels
/// that is darker than 90 a `person`, where the rest is brighter than 95.
pub fn dark_figure_model() -> Vec<u8> {
    let (mut graph, input) = Graph::new([320; 2], [0; 2], |_, _, _| 0.0);
    let picture = graph.focus(&input);
    // The difference of these two is 1 up to a level of 90, and 0 from 95 on.
    let ramps = graph.conv(&picture, [1, 2, 1], &[19.0, 18.0], |_, _, _| -0.2 / 12.0);
    let ramps = graph.relu(&ramps);
    let mean = graph.conv(&ramps, [15, 1, 1], &[0.0], |_, ramp, [_, x]| {
        match x.abs() {
            ..=3 => [1.0, -1.0][ramp] / (7.0 * 15.0),
            _ => 0.0,
        }
    });
    let mean = graph.relu(&mean);
    let mut predict = |biases: &[f32], weight| graph.conv(&mean, [1; 3], biases, |_, _, _| weight);
    let boxes = predict(&[0.25, 0.25, 6_f32.ln(), 15_f32.ln()], 0.0);
    let objectness = predict(&[-61.0], 80.0);
    let classes = predict(&[&[4.0][..], &[-4.0; 79]].concat(), 0.0);
    let head = graph.head(&boxes, &objectness, &classes);
    graph.finish(&[&head])
}
