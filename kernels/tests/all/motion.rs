//! The background model, on frames whose differences are known to the pixel.

use flowsentry_kernels::flow::{Anchor, Flow};
use flowsentry_kernels::motion::{Background, Cell, CellUpdate, FrameSummary, LearningRates};
use flowsentry_kernels::{Device, Image, Size};

use crate::support::texture::{render, texture};
use crate::support::{device, shapes};

const SIZE: Size = Size::new(45, 34);
const RATES: LearningRates = LearningRates {
    mean: 0.1,
    deviation: 0.1,
};

fn yard(x: f32, y: f32) -> f32 {
    50.0 + 0.4 * texture(1, 2.0 * x, 2.0 * y)
}

fn in_crate(x: f32, y: f32) -> bool {
    (10.0..19.0).contains(&x) && (9.0..23.0).contains(&y)
}

fn yard_with_crate(x: f32, y: f32) -> f32 {
    if in_crate(x, y) { 250.0 } else { yard(x, y) }
}

struct Watcher {
    device: Device,
    background: Background,
}

impl Watcher {
    fn of_yard(device: Device) -> Self {
        let background = Background::new(&device, SIZE).unwrap();
        let mut watcher = Self { device, background };
        assert_eq!(differing(&watcher.see(yard, [0.0; 2])), []);
        watcher.learn(CellUpdate::Learn);
        watcher
    }

    fn see(&mut self, grey: impl Fn(f32, f32) -> f32, flow: [f32; 2]) -> FrameSummary {
        let frame = Image::from_pixels(&self.device, SIZE, &render(SIZE.width, SIZE.height, grey));
        let vectors = vec![flow; SIZE.cells(2, 2).area()];
        let flow = Flow::from_vectors(&self.device, SIZE, 2, Anchor::Previous, &vectors).unwrap();
        let summary = self.background.compare(&frame.unwrap(), None, &flow, 1.0);
        summary.unwrap().clone()
    }

    fn learn(&mut self, update: CellUpdate) {
        let updates = vec![update; self.background.summary().cells.len()];
        self.background.learn(&updates, RATES).unwrap();
    }
}

fn pixels(wanted: impl Fn(usize, usize) -> bool) -> Vec<(usize, usize)> {
    let all = (0..SIZE.area()).map(|at| (at % SIZE.width, at / SIZE.width));
    all.filter(|&(x, y)| wanted(x, y)).collect()
}

fn differing(summary: &FrameSummary) -> Vec<(usize, usize)> {
    let across = SIZE.width.div_ceil(Cell::SIDE);
    pixels(|x, y| summary.cells[y / 4 * across + x / 4].mask >> (y % 4 * 4 + x % 4) & 1 == 1)
}

#[test]
fn tiny_masks_are_exact_and_updates_are_obeyed() {
    let the_crate = pixels(|x, y| in_crate(x as f32, y as f32));
    for device in shapes() {
        let mut watcher = Watcher::of_yard(device);
        let arrived = watcher.see(yard_with_crate, [0.25, -0.125]);
        assert_eq!(differing(&arrived), the_crate);
        let inside = arrived.cells[3 * 12 + 3];
        assert_eq!((inside.greys, inside.changed), ([250; 4], 16));
        assert_eq!(inside.flow(), [0.25, -0.125]);

        watcher.learn(CellUpdate::Hold);
        let resting = watcher.see(yard_with_crate, [f32::NAN; 2]);
        assert_eq!(differing(&resting), the_crate);
        let is_calm = |cell: &Cell| cell.changed == 0 && cell.flow() == [0.0; 2];
        assert!(resting.cells.iter().all(is_calm));

        watcher.learn(CellUpdate::Replace);
        assert_eq!(differing(&watcher.see(yard_with_crate, [0.0; 2])), []);
    }
}

#[test]
fn tiny_shake_and_exposure_are_taken_out() {
    for device in shapes() {
        let mut watcher = Watcher::of_yard(device);
        let summary = watcher.see(|x, y| 1.3 * yard(x - 2.0, y + 1.0), [2.0, -1.0]);
        assert_eq!(summary.shift_px, [2, -1]);
        assert!((1.24..1.3).contains(&summary.gain), "{}", summary.gain);
        assert_eq!(differing(&summary), []);
        assert!(summary.cells.iter().all(|cell| cell.flow() == [0.0; 2]));
    }
}

#[test]
fn tiny_large_frames_are_halved() {
    for device in shapes() {
        let background = Background::with_max_area(&device, SIZE, 500).unwrap();
        assert_eq!(
            (background.picture(), background.reduction()),
            (Size::new(23, 17), 2)
        );
        let mut watcher = Watcher { device, background };
        watcher.see(|_, _| 90.0, [0.0; 2]);
        watcher.learn(CellUpdate::Learn);
        let block = |x: f32, y: f32| if x < 20.0 && y < 20.0 { 250.0 } else { 90.0 };
        let cells = watcher.see(block, [0.0; 2]).cells;
        assert_eq!((cells[0].mask, cells[0].greys), (u16::MAX, [250; 4]));
        assert_eq!((cells[29].mask, cells[29].greys), (0, [90; 4]));
    }
}

#[test]
fn tiny_colours_differ_for_a_body_and_not_for_a_shadow_or_a_grey_picture() {
    const LAWN: [u8; 2] = [100, 108];
    for device in shapes() {
        let mut background = Background::new(&device, SIZE).unwrap();
        let size = background.chroma_size();
        let zeros = vec![[0.0; 2]; SIZE.cells(4, 4).area()];
        let flow = Flow::from_vectors(&device, SIZE, 4, Anchor::Current, &zeros).unwrap();
        // A path that is grey, a lawn, and on the lawn something that is `light` times as bright.
        let mut see = |lawn: [u8; 2], light: f32, colour: [u8; 2]| {
            let grey = |x, y| if in_crate(x, y) { light * 140.0 } else { 140.0 };
            let frame = Image::from_pixels(&device, SIZE, &render(SIZE.width, SIZE.height, grey));
            let chroma = Vec::from_iter((0..size.area()).map(|at| {
                match (
                    2.0 * (at % size.width) as f32,
                    2.0 * (at / size.width) as f32,
                ) {
                    (x, y) if in_crate(x, y) => colour,
                    (x, _) if x < 32.0 => lawn,
                    _ => [128; 2],
                }
            }));
            let summary = background.compare(&frame.unwrap(), Some(&chroma), &flow, 1.0);
            let colours = summary.unwrap().colours.clone();
            background
                .learn(&vec![CellUpdate::Hold; colours.len()], RATES)
                .unwrap();
            assert!(
                colours[0].contrast.iter().all(|&contrast| contrast < 4),
                "{:?}",
                colours[0]
            );
            colours[3 * 12 + 3]
        };
        assert_eq!(see(LAWN, 1.0, LAWN).contrast, [0; 4]);
        let coat = see(LAWN, 1.0, [110, 170]);
        assert_eq!(
            (coat.u, coat.v, coat.background_greys),
            ([110; 4], [170; 4], [140; 4])
        );
        assert!(
            coat.contrast.iter().all(|&contrast| contrast > 64),
            "{coat:?}"
        );
        let shadow = see(LAWN, 0.5, [114, 118]);
        assert!(
            shadow.contrast.iter().all(|&contrast| contrast < 8),
            "{shadow:?}"
        );
        assert_eq!(see([128; 2], 1.0, [128; 2]).contrast, [0; 4]);
    }
}

#[test]
fn the_background_shows_through_a_shadow_and_not_through_a_body() {
    let mut watcher = Watcher::of_yard(device());
    let mut showing_and_novel = |grey: fn(f32, f32) -> f32| {
        let patched = |x, y| {
            if in_crate(x, y) {
                grey(x, y)
            } else {
                yard(x, y)
            }
        };
        let cells = watcher.see(patched, [0.0; 2]).cells;
        let sum = |count: fn(&Cell) -> u8| cells.iter().map(count).map(u32::from).sum::<u32>();
        (sum(|cell| cell.showing), sum(|cell| cell.novel))
    };
    let (showing, novel) = showing_and_novel(|x, y| 0.6 * yard(x, y));
    assert!(showing > novel, "{showing} {novel}");
    let (showing, novel) = showing_and_novel(|x, y| 0.25 * texture(2, 3.0 * x, 3.0 * y));
    assert!(novel > 3 * showing, "{showing} {novel}");
}

#[test]
fn fifty_switches_of_exposure_leave_no_trace() {
    let mut watcher = Watcher::of_yard(device());
    for switch in 0..50 {
        let gain = [1.5, 1.0][switch % 2];
        let summary = watcher.see(|x, y| gain * yard(x, y), [0.0; 2]);
        assert_eq!(differing(&summary), [], "switch {switch}");
        watcher.learn(CellUpdate::Learn);
    }
}
