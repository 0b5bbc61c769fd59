//! The detector on small graphs with every kind of layer that YOLOX has.

use std::sync::Arc;

use flowsentry_kernels::detect::{Colours, Detection, Detector, DetectorSettings, Model, Network};
use flowsentry_kernels::{Component, Device, Format, Image, PixelLayout, Size};
use proptest::prelude::*;

use crate::support::onnx::{Graph, Tensor, dark_figure_model, ints};
use crate::support::texture::{hash, texture};
use crate::support::{device, shapes};

const CLASSES: usize = 11;
const LARGEST_CELL_PX: usize = 16;
const THRESHOLD: f32 = 0.05;
/// What halves cost.
const TOLERANCE: f32 = 0.01;

/// A graph with seeded weights that keep the values near 1.
struct Yolox {
    graph: Graph,
    seed: u32,
}

impl Yolox {
    fn linear(&mut self, input: &Tensor, window: [usize; 3], biases: &[f32], gain: f32) -> Tensor {
        self.seed += 1;
        let (seed, terms) = (self.seed, window[0].pow(2) * input.dims[0] / window[2]);
        self.graph
            .conv(input, window, biases, |output, of, [y, x]| {
                let tap = (of as isize * 64 + y * 8 + x) as i32;
                (hash(seed, output as i32, tap) - 0.5) * gain / (terms as f32).sqrt()
            })
    }

    fn layer(&mut self, input: &Tensor, window: [usize; 3], outputs: usize) -> Tensor {
        let biases = Vec::from_iter((0..outputs).map(|at| hash(self.seed, -1, at as i32) - 0.5));
        let sums = self.linear(input, window, &biases, 4.5);
        self.graph.silu(&sums)
    }

    fn pointwise(&mut self, input: &Tensor, outputs: usize) -> Tensor {
        self.layer(input, [1; 3], outputs)
    }

    fn separable(&mut self, input: &Tensor, stride: usize, outputs: usize) -> Tensor {
        let depthwise = self.layer(input, [3, stride, input.dims[0]], input.dims[0]);
        self.pointwise(&depthwise, outputs)
    }

    /// Its boxes are half a cell wide, so that none suppresses another.
    fn head(&mut self, input: &Tensor) -> Tensor {
        let (one, other) = (
            self.separable(input, 1, 12),
            self.layer(input, [3, 1, 1], 8),
        );
        let boxes = self.linear(&one, [1; 3], &[0.5, 0.5, -0.7, -0.7], 0.3);
        let objectness = self.linear(&one, [1; 3], &[0.0], 4.0);
        let classes = self.linear(&other, [1; 3], &[0.0; CLASSES], 4.0);
        self.graph.head(&boxes, &objectness, &classes)
    }
}

/// The file, and what its heads give for an input of `size`.
fn yolox(
    side: usize,
    size: [usize; 2],
    level: impl Fn(usize, isize, isize) -> f32,
) -> (Vec<u8>, [Tensor; 2]) {
    let (graph, input) = Graph::new([side; 2], size, level);
    let mut net = Yolox { graph, seed: 0 };
    let picture = net.graph.focus(&input);
    let stem = net.linear(&picture, [3, 2, 1], &[0.1; 10], 0.03);
    let stem = net
        .graph
        .each("LeakyRelu", &[&stem], |x| x[0].max(0.01 * x[0]));
    let (main, short) = (net.pointwise(&stem, 8), net.pointwise(&stem, 5));
    let inner = net.separable(&main, 1, 8);
    let sum = net.graph.each("Add", &[&inner, &main], |x| x[0] + x[1]);
    let fine = net.graph.concat(&[&sum, &short]);
    let middle = net.layer(&fine, [3, 2, 1], 24);
    let coarse = net.separable(&middle, 2, 40);
    let [small, medium, large] = [3, 5, 7].map(|side| net.graph.max_pool(&coarse, side));
    let pyramid = net.graph.concat(&[&coarse, &small, &medium, &large]);
    let coarse = net.pointwise(&pyramid, 16);
    let upsampled = net.graph.upsample(&coarse);
    let joined = net.graph.concat(&[&upsampled, &middle]);
    let middle = net.pointwise(&joined, 16);
    let heads = [net.head(&middle), net.head(&coarse)];
    (net.graph.finish(&heads.each_ref()), heads)
}

fn colour(channel: usize, x: usize, y: usize) -> u8 {
    texture(channel as u32, 3.0 * x as f32, 3.0 * y as f32) as u8
}

/// Blue, green and red in one plane.
fn detector(network: Arc<Network>, size: Size) -> (Detector, Image<u8>) {
    let components = [2, 1, 0].map(|offset| Component {
        plane: 0,
        offset,
        step: 3,
        halved: [false; 2],
        bits: 8,
    });
    let (step, offsets) = (3, [2, 1, 0]);
    let format = Format::new(&components, PixelLayout::Rgb { step, offsets }).unwrap();
    let byte = |at: usize| colour(at % 3, at / 3 % size.width, at / 3 / size.width);
    let bytes = Vec::from_iter((0..3 * size.area()).map(byte));
    let plane = Image::from_pixels(
        network.device(),
        Size::new(3 * size.width, size.height),
        &bytes,
    );
    let settings = DetectorSettings {
        threshold: THRESHOLD,
        ..DetectorSettings::default()
    };
    let detector = Detector::new(network, size, &format, Colours::Rgb, settings);
    (detector.unwrap(), plane.unwrap())
}

fn network(device: &Device, file: Vec<u8>) -> Arc<Network> {
    Arc::new(Network::new(device, &Model::from_onnx(file).unwrap()).unwrap())
}

/// The mean of the frame under a square of at least a pixel.
fn resampled(frame: Size, step: f32, channel: usize, at: [isize; 2]) -> f32 {
    let shares = |at: isize, length: usize| {
        let (middle, reach) = ((at as f32 + 0.5) * step, step.max(1.0) / 2.0);
        let share = move |pixel: usize| {
            let pixel = pixel as f32;
            (middle + reach).min(pixel + 1.0) - (middle - reach).max(pixel)
        };
        (0..length)
            .map(share)
            .enumerate()
            .filter(|&(_, share)| share > 0.0)
    };
    let (mut sum, mut area) = (0.0, 0.0);
    for (y, down) in shares(at[1], frame.height) {
        for (x, across) in shares(at[0], frame.width) {
            sum += f32::from(colour(channel, x, y)) * across * down;
            area += across * down;
        }
    }
    sum / area
}

/// Compares every cell's box with the scalar version's.
fn assert_matches_scalar(side: usize, frame: Size) {
    let step = frame.width.max(frame.height) as f32 / side as f32;
    let picture = [frame.width, frame.height].map(|length| (length as f32 / step).round() as usize);
    let input = picture.map(|length| length.next_multiple_of(LARGEST_CELL_PX));
    let (file, heads) = yolox(side, input, |channel, y, x| {
        match (x as usize) < picture[0] && (y as usize) < picture[1] {
            true => resampled(frame, step, channel, [x, y]),
            false => 114.0,
        }
    });
    for device in shapes() {
        let (detector, plane) = detector(network(&device, file.clone()), frame);
        let mut found = detector.detect(&[plane]).unwrap();
        assert!(found.is_sorted_by(|one, other| one.score >= other.score));
        assert!(found.len() >= 4, "{device:?}: {found:?}");
        for head in &heads {
            let [_, height, width] = head.dims;
            for cell in 0..width * height {
                let (x, y) = ((cell % width) as isize, (cell / width) as isize);
                let values = Vec::from_iter((0..5 + CLASSES).map(|at| head.at(at, y, x)));
                let cell_px = step * (input[0] / width) as f32;
                take_match(&mut found, &values, [x, y], cell_px, frame);
            }
        }
        assert!(found.is_empty(), "{device:?} has boxes too many: {found:?}");
    }
}

#[track_caller]
fn take_match(
    found: &mut Vec<Detection>,
    values: &[f32],
    cell: [isize; 2],
    cell_px: f32,
    frame: Size,
) {
    let [[left, right], [top, bottom]] =
        [(0, frame.width), (1, frame.height)].map(|(axis, end)| {
            let (middle, size) = (cell[axis] as f32 + values[axis], values[2 + axis].exp());
            [-0.5, 0.5].map(|side| ((middle + side * size) * cell_px).clamp(0.0, end as f32))
        });
    let bounds = [left, top, right - left, bottom - top];
    let score = values[4] * values[5..].iter().fold(0.0, |most, &it| it.max(most));
    let is_same = |it: &Detection| {
        (0..4).all(|index| (it.bounds[index] - bounds[index]).abs() < TOLERANCE * cell_px)
            && (it.score - score).abs() < TOLERANCE
            && (values[4] * values[5 + it.class] - score).abs() < TOLERANCE
    };
    match found.iter().position(is_same) {
        Some(index) => _ = found.remove(index),
        None => assert!(
            score < THRESHOLD + TOLERANCE || bounds[2].min(bounds[3]) < TOLERANCE * cell_px,
            "{bounds:?} with {score} is not among {found:?}"
        ),
    }
}

#[test]
fn tiny_wide_frames_give_the_scalar_boxes() {
    assert_matches_scalar(32, Size::new(45, 21));
}

#[test]
fn frames_that_fit_shrink_or_grow_give_the_scalar_boxes() {
    for (side, width, height) in [(96, 96, 96), (112, 301, 170), (80, 23, 57)] {
        assert_matches_scalar(side, Size::new(width, height));
    }
}

#[test]
fn streams_of_any_size_share_one_network_from_several_threads() {
    let network = network(&device(), yolox(64, [0; 2], |_, _, _| 0.0).0);
    let streams = [(64, 64), (90, 30), (20, 70)].map(|(width, height)| {
        let (detector, plane) = detector(network.clone(), Size::new(width, height));
        let alone = detector.detect(std::slice::from_ref(&plane)).unwrap();
        assert!(!alone.is_empty());
        (detector, [plane], alone)
    });
    std::thread::scope(|scope| {
        for (detector, planes, alone) in &streams {
            scope.spawn(move || {
                (0..20).for_each(|_| assert_eq!(&detector.detect(planes).unwrap(), alone))
            });
        }
    });
}

#[test]
fn an_object_gets_one_box_and_a_dark_picture_is_brightened() {
    let (network, size) = (network(&device(), dark_figure_model()), Size::new(320, 100));
    let boxes = |divisor: u8, settings: DetectorSettings| {
        let level = |at: usize| match (at % 320, at / 320) {
            (100..124, 20..80) => 55 / divisor,
            _ => 180 / divisor,
        };
        let pixels = Vec::from_iter((0..size.area()).map(level));
        let plane = Image::from_pixels(network.device(), size, &pixels).unwrap();
        let detector = Detector::new(
            network.clone(),
            size,
            &Format::grey(),
            Colours::Rgb,
            settings,
        );
        detector.unwrap().detect(&[plane]).unwrap()
    };
    let default = DetectorSettings::default;
    for divisor in [1, 5] {
        let [found] = boxes(divisor, default())[..] else {
            panic!("{divisor}: {:?}", boxes(divisor, default()))
        };
        let mut errors = found.bounds.iter().zip([100.0, 20.0, 24.0, 60.0]);
        assert!(
            errors.all(|(found, truth)| (found - truth).abs() <= 8.0),
            "{found:?}"
        );
    }
    let as_it_is = DetectorSettings {
        brightens: false,
        ..default()
    };
    assert!(boxes(5, as_it_is).len() > 5);
    let only_cats = DetectorSettings {
        classes: vec![15],
        ..default()
    };
    assert!(boxes(1, only_cats).is_empty());
}

#[test]
fn what_cannot_run_is_refused_by_name() {
    let refusal = |declared, change: fn(&mut Graph, &Tensor, &Tensor) -> Tensor| {
        let (mut graph, input) = Graph::new(declared, [0; 2], |_, _, _| 0.0);
        let picture = graph.focus(&input);
        let features = change(&mut graph, &input, &picture);
        let [boxes, objectness, classes] = [4, 1, 2]
            .map(|outputs| graph.conv(&features, [1; 3], &vec![0.0; outputs], |_, _, _| 0.1));
        let head = graph.head(&boxes, &objectness, &classes);
        let model = Model::from_onnx(graph.finish(&[&head]));
        model
            .map(|model| model.classes())
            .map_err(|it| it.to_string())
    };
    fn stem(graph: &mut Graph, input: &Tensor, weight: f32) -> Tensor {
        let sums = graph.conv(input, [3, 2, 1], &[0.0; 4], |_, _, _| weight);
        graph.silu(&sums)
    }
    let plain = |graph: &mut Graph, _: &Tensor, picture: &Tensor| stem(graph, picture, 0.01);
    assert_eq!(refusal([32; 2], plain), Ok(2));

    let cases = [
        (refusal([0; 2], plain), "[1, 3, 0, 0]"),
        (refusal([30, 32], plain), "30x32 is no multiple of 4"),
        (
            refusal([32; 2], |graph, _, it| graph.each("Erf", &[it], |_| 0.0)),
            "\"Erf\"",
        ),
        (
            refusal([32; 2], |graph, input, _| stem(graph, input, 0.01)),
            "the Conv that gives",
        ),
        (
            refusal([32; 2], |graph, _, it| stem(graph, it, 0.6)),
            "normalised RGB",
        ),
        (
            refusal([32; 2], |graph, _, it| stem(graph, it, f32::NAN)),
            "damaged",
        ),
        (
            refusal([32; 2], |graph, _, it| {
                graph.conv(it, [3, 1, 2], &[0.0; 4], |_, _, _| 0.0)
            }),
            "groups",
        ),
        (
            refusal([32; 2], |graph, _, it| {
                graph.conv(it, [3, 4, 1], &[0.0; 4], |_, _, _| 0.0)
            }),
            "strides [4, 4]",
        ),
        (
            refusal([32; 2], |graph, _, picture| {
                graph.node("Transpose", &["images"], &[ints("perm", &[0, 2, 3, 1])]);
                picture.clone()
            }),
            "the Transpose that gives",
        ),
    ];
    for (outcome, words) in cases {
        assert!(
            outcome.as_ref().is_err_and(|it| it.contains(words)),
            "{outcome:?} lacks {words}"
        );
    }

    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len((256 << 20) + 1).unwrap();
    for (path, words) in [
        (huge.path(), "256 MiB"),
        ("/dev/zero".as_ref(), "not a file"),
    ] {
        let refusal = Model::read(path).err().unwrap().to_string();
        assert!(
            refusal.contains(words) && refusal.contains(path.to_str().unwrap()),
            "{refusal}"
        );
    }
}

#[test]
fn a_damaged_file_is_refused_or_runs() {
    let (file, device) = (yolox(32, [0; 2], |_, _, _| 0.0).0, device());
    // Most of a file is weights, which can be anything. Small numbers and letters are structure.
    let places = (1..file.len()).filter(|&at| file[at - 1..].iter().take(4).all(u8::is_ascii));
    let places = Vec::from_iter(places);
    let config = ProptestConfig {
        cases: 600,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(config, |(at in proptest::sample::select(places), byte in prop_oneof![0..8_u8, any::<u8>()])| {
        prop_assert!(Model::from_onnx(file[..at].to_vec()).is_err());
        let mut damaged = file.clone();
        damaged[at] = byte;
        if let Ok(model) = Model::from_onnx(damaged) {
            let network = Network::new(&device, &model).unwrap();
            let (detector, plane) = detector(network.into(), Size::new(16, 16));
            detector.detect(&[plane]).unwrap();
        }
    });
}
